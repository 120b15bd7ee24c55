//! Folded stacks and the flame graph.

use std::collections::BTreeMap;
use std::fs;

use super::{dump, export, recording_with_a_gap, times};
use crate::support::{Sandbox, number};

fn folded(sandbox: &Sandbox, args: &[&str]) -> BTreeMap<String, u64> {
    let text = fs::read_to_string(export(sandbox, "stacks.folded", args)).unwrap();
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(stack, ns)| (stack.into(), ns.parse().unwrap())).collect()
}

#[test]
fn self_time_by_name_matches_stats() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K");
    let files = ["recursion 5", "phases", "deep-wrap 3"].map(|scenario| sandbox.record(scenario));
    for input in files.iter().map(String::as_str).chain([recording_with_a_gap(&sandbox)]) {
        let stacks = folded(&sandbox, &[input]);
        let stats = sandbox.rte(&["stats", "--json", input]).json();
        let mut remaining_ns: u64 = stacks.values().sum();
        assert!(remaining_ns > 0, "{input}");
        for span in stats["spans"].as_array().unwrap() {
            let suffix = format!(";{}", span["name"].as_str().unwrap());
            let own = stacks.iter().filter(|(stack, _)| stack.ends_with(&suffix));
            assert_eq!(own.map(|(_, ns)| ns).sum::<u64>(), number(&span["self_ns"]), "{suffix}");
            remaining_ns -= number(&span["self_ns"]);
        }
        assert_eq!(remaining_ns, 0);
    }
}

#[test]
fn polls_stack_like_spans_and_threads_add_up() {
    let sandbox = Sandbox::new();
    let stacks = folded(&sandbox, &[&sandbox.record("futures")]);
    let expected = ["scenario;fallible", "scenario;task", "scenario;task;inside"];
    assert_eq!(stacks.keys().collect::<Vec<_>>(), expected);
}

#[test]
fn a_window_counts_only_the_time_in_it() {
    let sandbox = Sandbox::new();
    let file = sandbox.record("kinds");
    let records = dump(&sandbox, &[&file]);
    let begin_ns = times(&records, "begin", "db.query")[0] - number(&records[0]["time_ns"]);
    let [from, to] = [begin_ns - 1, begin_ns + 1].map(|ns| format!("{ns}ns"));
    let stacks = folded(&sandbox, &[&file, "--from", &from, "--to", &to]);
    let expected = [("scenario;request".into(), 1), ("scenario;request;db.query".into(), 1)];
    assert_eq!(stacks, expected.into());
}

#[test]
fn time_in_a_span_that_is_still_open_counts() {
    let sandbox = Sandbox::new();
    let live = sandbox.start("stepper");
    let records = dump(&sandbox, &[&live.pid()]);
    let recorded_ns =
        times(&records, "unit", "cache.miss")[0] - times(&records, "begin", "session")[0];
    assert!(folded(&sandbox, &[&live.pid()])["scenario;session"] > recorded_ns);
}

#[test]
fn deep_stacks_are_truncated_with_a_warning() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(&["export", "--format", "folded", "-o", "-"], "recursion 300");
    assert_eq!(run.text().lines().map(|line| line.matches(';').count()).max(), Some(256));
    assert!(run.stderr.contains("too deep"), "{run:?}");
}

#[test]
fn names_cannot_break_out_of_the_svg() {
    // With the real clock, one delay could make the other span too narrow to be drawn.
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("markup-names");
    let svg = fs::read_to_string(export(&sandbox, "flame.svg", &[&file])).unwrap();
    assert!(svg.contains(r"<title>&lt;/title&gt;&lt;script&gt;&amp;;\n ("), "{svg}");
    assert!(svg.contains("<title>retry 3 ("));
    assert_eq!(svg.matches("<title>").count(), 4, "all, the program and two spans");
}

//! Timeline exports. Each case checks the Chrome JSON directly, and both formats through Perfetto's
//! trace processor.

use serde_json::{Value, json};

use super::trace::{Trace, Viewer};
use super::{HOUR_NS, dump, from_another_host, recording_with_a_gap, times};
use crate::ocaml::compiler;
use crate::support::{OcamlFixture, Sandbox, number};

in_every_viewer!(
    normal_run,
    wrapped_run,
    killed_run,
    async_run,
    gap_in_the_middle,
    guards_out_of_order,
    rust_and_ocaml,
    two_hosts_with_one_pid,
    window,
    hostile_names,
);

fn small_rings(viewer: Viewer) -> Sandbox {
    viewer.sandbox().with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

/// Loads the inputs, and asserts that the ended spans are exactly those of `rte dump`.
#[track_caller]
fn load_and_check(viewer: Viewer, sandbox: &Sandbox, inputs: &[&str]) -> (Trace, Vec<Value>) {
    let (trace, records) = (viewer.load(sandbox, inputs), dump(sandbox, inputs));
    let ends = records.iter().filter(|record| record["kind"] == "end");
    let mut expected: Vec<_> = ends
        .map(|end| (number(&end["time_ns"]), number(&end["duration_ns"]), end["name"].as_str()))
        .collect();
    let spans = trace.slices.iter().filter(|slice| match &*slice.category {
        _ if slice.args["rte_kept"] == true => false,
        "span" | "async" | "runtime" => slice.duration_ns > 0 && !slice.name.ends_with(')'),
        _ => false,
    });
    let mut found: Vec<_> =
        spans.map(|slice| (slice.end_ns(), slice.duration_ns, Some(&*slice.name))).collect();
    expected.sort();
    found.sort();
    assert_eq!(found, expected);
    (trace, records)
}

fn normal_run(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let (trace, records) = load_and_check(viewer, &sandbox, &[&sandbox.record("kinds")]);
    assert_eq!(trace.slices.iter().filter(|slice| slice.category != "lifecycle").count(), 4);
    let query = trace.only("span", "db.query");
    assert_eq!(query.thread, Some(("scenario".into(), 1)));
    assert_eq!((&*query.process, &query.args), ("scenario", &json!({"table": "users"})));
    let miss = trace.only("event", "cache.miss");
    assert_eq!((miss.begin_ns, miss.duration_ns), (times(&records, "unit", "cache.miss")[0], 0));
    assert_eq!(trace.only("event", "http.done").args, json!({"status": 200, "path": "/"}));
    assert_eq!(trace.counters, [("http.status".into(), -404.0)]);
}

fn wrapped_run(viewer: Viewer) {
    let sandbox = small_rings(viewer);
    let (trace, records) = load_and_check(viewer, &sandbox, &[&sandbox.record("deep-wrap 80")]);
    let depths: Vec<_> = trace.named("span", "level").iter().map(|slice| slice.depth()).collect();
    assert_eq!(depths, (0..80).map(Some).collect::<Vec<_>>());
    assert_eq!(trace.only("span", "after").depth(), Some(80));
    let lost = &trace.only("lost", "lost records").args;
    assert_eq!(lost["rte_cause"], "before_attach");
    assert_eq!(trace.counters.len(), times(&records, "int", "step").len());
    assert_eq!(number(&lost["rte_lost"]) + trace.counters.len() as u64, 80 + 50_000);
}

fn killed_run(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let mut live = sandbox.start("stepper");
    live.step();
    live.kill();
    let (trace, records) = load_and_check(viewer, &sandbox, &[&sandbox.ring_file(&live)]);
    let session = trace.only("span", "session (unfinished)");
    assert_eq!(session.args["rte_outcome"], "unfinished");
    assert_eq!(session.begin_ns, times(&records, "begin", "session")[0]);
    assert_eq!(session.end_ns(), times(&records, "unit", "cache.miss")[1]);
    assert_eq!((trace.named("event", "cache.miss").len(), trace.counters.len()), (2, 4));
}

fn async_run(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let (trace, _) = load_and_check(viewer, &sandbox, &[&sandbox.record("futures")]);
    let [moving, cancelled] = trace.named("async", "task")[..] else { panic!("two tasks ended") };
    assert_eq!((&moving.thread, &moving.args["yields"]), (&None, &json!(2)));
    assert_eq!(cancelled.args["rte_outcome"], "cancelled");
    assert_eq!(trace.only("async", "task (unfinished)").args["yields"], 9);

    let mut polls = trace.named("poll", "task");
    assert_eq!(polls.len(), 5);
    polls.retain(|poll| poll.args["rte_instance"] == moving.args["rte_instance"]);
    assert_eq!(moving.args["rte_polls"], polls.len());
    assert_eq!(moving.args["rte_busy_ns"], polls.iter().map(|poll| poll.duration_ns).sum::<u64>());
    let depths: Vec<_> = trace.named("span", "inside").iter().map(|slice| slice.depth()).collect();
    assert_eq!(depths, [Some(1); 4]);
    assert_eq!(trace.named("span", "fallible")[0].args["rte_outcome"], "failed");
}

fn gap_in_the_middle(viewer: Viewer) {
    let sandbox = small_rings(viewer).with_env("RUNTIME_EVENTS_HISTORY_SIZE", "0");
    let (trace, _) = load_and_check(viewer, &sandbox, &[recording_with_a_gap(&sandbox)]);
    let (gap, after) = (trace.only("lost", "lost records"), trace.only("span", "after"));
    assert_eq!(gap.args["rte_cause"], "fell_behind");
    assert_eq!(number(&gap.args["rte_lost"]) + trace.counters.len() as u64, 2 + 30_000);
    assert_eq!(trace.only("span", "before (end lost)").end_ns(), gap.begin_ns);
    assert!((gap.begin_ns..gap.end_ns()).contains(&after.begin_ns));
    assert_eq!(after.depth(), Some(1));
}

fn guards_out_of_order(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let (trace, _) = load_and_check(viewer, &sandbox, &[&sandbox.record("phases")]);
    let depths: Vec<_> = trace.named("span", "phase").iter().map(|slice| slice.depth()).collect();
    assert_eq!(depths, [None, None, None, Some(1)]);
    assert_eq!(trace.named("span", "work").len(), 3);
}

fn assert_both_languages(trace: &Trace) {
    let (rust, ocaml) = (trace.only("span", "request"), trace.only("span", "ml.work"));
    assert_eq!(ocaml.thread, Some(("domain 0".into(), 0)));
    assert_ne!(rust.process, ocaml.process);
    let mut threads = trace.named("runtime", "minor").into_iter().flat_map(|slice| &slice.thread);
    assert!(threads.any(|(name, _)| name == "domain 1"));
    assert!(trace.counters.contains(&("ml.number".into(), -7.0)));
}

fn rust_and_ocaml(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let inputs = [&*sandbox.record("kinds"), &OcamlFixture::load().save(&sandbox)];
    assert_both_languages(&load_and_check(viewer, &sandbox, &inputs).0);
}

#[test]
#[ignore = "needs OCaml 5.3 and Perfetto's trace processor"]
fn a_rust_run_lies_inside_the_ocaml_span_that_waited_for_it() {
    let sandbox = Sandbox::new();
    let mut ocaml = compiler::start_producer(&sandbox, 0);
    let inputs = [&*format!("{}.events", ocaml.pid()), &sandbox.record("kinds")];
    ocaml.finish().text();
    // OCaml's timestamps come from the real clock, and may be too large for Perfetto to read
    // exactly from JSON.
    let (exact, _) = load_and_check(Viewer::Perfetto("pftrace"), &sandbox, &inputs);
    for trace in [exact, Viewer::Perfetto("json").load(&sandbox, &inputs)] {
        assert_both_languages(&trace);
        let (rust, ocaml) = (trace.only("span", "request"), trace.only("span", "ml.work"));
        assert!(ocaml.begin_ns < rust.begin_ns && rust.end_ns() < ocaml.end_ns());
    }
}

fn two_hosts_with_one_pid(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let near = sandbox.record("kinds");
    let trace = viewer.load(&sandbox, &[&near, &from_another_host(&sandbox, &near)]);
    let [first, second] = trace.named("span", "request")[..] else { panic!("one for each host") };
    assert_eq!(
        (first.end_ns() + HOUR_NS, first.duration_ns),
        (second.end_ns(), second.duration_ns)
    );
    assert_eq!(first.process, "scenario");
    assert!(second.process.ends_with(" on far)"), "{second:?}");
}

/// The window's start clips five spans to the same begin time. They must keep their names and
/// depths.
fn window(viewer: Viewer) {
    let sandbox = viewer.sandbox();
    let file = sandbox.record("recursion 6");
    let records = dump(&sandbox, &[&file]);
    let (begins, ends) = (times(&records, "begin", "leaf"), times(&records, "end", "leaf"));
    let (from_ns, to_ns) = (begins[3] + 1, ends[4] - 1);
    let from = format!("{}ns", from_ns - number(&records[0]["time_ns"]));
    let to = format!("-{}ns", number(&records.last().unwrap()["time_ns"]) - to_ns);
    let trace = viewer.load(&sandbox, &[&file, "--from", &from, "--to", &to]);

    let found = trace
        .slices
        .iter()
        .map(|slice| (&*slice.name, slice.depth(), slice.begin_ns, slice.end_ns()));
    let around = (0..4).map(|depth| ("recurse", Some(depth), from_ns, to_ns));
    let inside = [
        ("leaf", Some(4), from_ns, ends[3]),
        ("recurse", Some(4), times(&records, "begin", "recurse")[4], to_ns),
        ("leaf", Some(5), begins[4], to_ns),
    ];
    assert_eq!(found.collect::<Vec<_>>(), around.chain(inside).collect::<Vec<_>>());
    assert_eq!(trace.slices[4].args["rte_duration_ns"], ends[3] - begins[3]);
    let whole: Vec<_> =
        trace.slices[..4].iter().map(|slice| &slice.args["rte_duration_ns"]).collect();
    assert!(whole.is_sorted_by(|outer, inner| number(outer) > number(inner)), "{whole:?}");
}

fn hostile_names(viewer: Viewer) {
    const SPAN: &str = r"span\u{1b}[31m";
    const EVENT: &str = r#"bad\u{1b}[2J\n"name\u{9b}\u{202e}"#;
    let sandbox = viewer.sandbox();
    let trace = viewer.load(&sandbox, &[&sandbox.record("hostile-text")]);
    if matches!(viewer, Viewer::Perfetto("json")) {
        // Perfetto's JSON parser does not unescape a string that contains no quote.
        let names = trace
            .slices
            .iter()
            .filter(|slice| slice.category != "lifecycle")
            .map(|slice| &slice.name);
        let names: Vec<_> = names.map(|name| name.replace(r"\\", r"\")).collect();
        return assert_eq!(names, [SPAN, EVENT]);
    }
    let span = trace.only("span", SPAN);
    assert_eq!(span.thread, Some((r"\u{1b}]0;title\u{7}".into(), 0)));
    let event = trace.only("event", EVENT);
    assert_eq!(event.args["text"], "\x1b[1m\r\u{9b}");
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn fields_keep_their_types_in_protobuf() {
    let sandbox = Sandbox::new();
    let trace = Viewer::Perfetto("pftrace").load(&sandbox, &[&sandbox.record("field-types")]);
    let expected = json!({
        "at.x": -1, "at.y": 0.5, "list[0]": 7, "list[1]": 8, "empty": "[]", "yes": 1,
        "wait": "3ms", "long": "x".repeat(200),
    });
    assert_eq!(trace.only("span", "typed").args, expected);
    assert!((trace.counters[0].1 / u64::MAX as f64 - 1.0).abs() < 1e-9);
}

//! Trees that only the history still has.

use serde_json::json;

use super::commands::only_finding;
use super::{MS, run, simulated};
use crate::support::{Sandbox, number};

fn small_rings() -> Sandbox {
    simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

#[test]
fn a_kept_incident_is_found_and_compared_with_the_totals() {
    let sandbox = small_rings().with_env(runtime_events_tests::AN_HOUR_LATER, "1");
    let file = sandbox.record("pick-jobs");
    for follows in [&[][..], &["--follow"]] {
        let report = run(
            &sandbox,
            &[&["explain", "--json", &file], follows].concat(),
            "status=200;user=alice",
        )
        .json();
        let finding = &report["findings"][0];
        assert_eq!(
            json!([finding["name"], finding["kept"], finding["count"]]),
            json!(["job", true, 20])
        );
        assert_eq!(number(&finding["duration_ns"]) / MS, 200);
    }
    let missed = run(&sandbox, &["explain", &file], "user=carol");
    missed.assert_error(1, &["records lost", "only slow, failed and open spans"]);
}

#[test]
fn a_recording_keeps_only_the_picked_incidents_and_open_spans() {
    let sandbox = small_rings();
    let live = sandbox.start("history slow=300 fail=200 connections=5 transfer wrap checkpoint");
    for (name, follows) in [("now.rte", &[][..]), ("followed.rte", &["--for", "10ms"])] {
        let save = [&["snapshot", &live.pid()[..], "-o", name], follows].concat().join(" ");
        let save = Vec::from_iter(save.split(' '));
        run(&sandbox, &save, "route=/slow").text();
        let report = sandbox.rte(&["explain", "--json", "--span", "*", "--top", "9", name]).json();
        assert_eq!(only_finding(&report)["fields"]["route"], "/slow");
        assert_eq!(
            sandbox.rte(&["stack", "--json", name]).json()["processes"][0]["async_spans"],
            json!([])
        );
        assert!(!sandbox.rte(&["stats", "--lifetime", name]).stdout.contains("/fail"));

        run(&sandbox, &save, "peer=3").text();
        let stack = sandbox.rte(&["stack", name]);
        assert!(stack.text().contains("peer: 3") && !stack.text().contains("ann"), "{stack:#?}");
    }
}

#[test]
fn stack_shows_only_the_picked_open_spans() {
    let sandbox = small_rings();
    let live = sandbox.start("history connections=5 transfer wrap interrupted");
    let shown = |conditions| {
        let report = run(&sandbox, &["stack", "--json", &live.pid()], conditions).json();
        let process = &report["processes"][0];
        let threads = process["threads"].as_array().unwrap().iter();
        let spans = threads.map(|thread| &thread["spans"]).chain([&process["async_spans"]]);
        let spans = spans.flat_map(|spans| spans.as_array().unwrap());
        Vec::from_iter(spans.map(|span| span["name"].as_str().unwrap())).join(" ")
    };
    assert_eq!(shown("peer=3"), "connection read");
    assert_eq!(shown("name=ledger"), "transfer lock");
    assert_eq!(shown("file=a.csv"), "import store");
}

#[test]
fn a_report_says_what_the_history_has_of_the_match() {
    let sandbox = small_rings();
    let live = sandbox.start("history slow=300 connections=5 wrap checkpoint");
    let stack = run(&sandbox, &["stack", &live.pid()], "peer=3");
    assert!(stack.text().contains("no kept incident matches `--where`"), "{stack:#?}");
    let stats = run(&sandbox, &["stats", &live.pid()], "route=/slow");
    assert!(stats.stderr.contains("matched only in the history"), "{stats:#?}");
}

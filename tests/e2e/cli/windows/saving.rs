//! Recordings of a window, and triggers in one.

use std::fs;

use super::{ages, recorded, seconds, ticks};
use crate::support::{Sandbox, named, number};

#[test]
fn a_recording_has_the_window_and_the_spans_open_at_each_end() {
    let (sandbox, file) = recorded();
    let written = number(&sandbox.rte(&["stats", "--json", &file, "--to", "6s"]).json()["records"]);
    for command in ["snapshot", "record"] {
        let saved = sandbox.rte(&[command, &file, "-o", "a.rte", "--from", "4.5s", "--to", "6s"]);
        assert!(saved.stderr.contains("saved 2 records"), "{saved:#?}");
        assert_eq!(ticks(&sandbox, &["a.rte"]), [3]);
        let stats = sandbox.rte(&["stats", "--json", "a.rte"]).json();
        assert_eq!(number(&stats["records"]) + number(&stats["lost"]), written);
        assert_eq!(seconds(&named(&stats["spans"], "db.query")["total_ns"]), 1.0);
        let process = &sandbox.rte(&["stack", "--json", "a.rte"]).json()["processes"][0];
        assert_eq!(process["state"], "running");
        assert_eq!(ages(&process["threads"][0]["spans"]), [("lock.wait", 3.0)]);
        assert_eq!(ages(&process["async_spans"]), [("task.stalled", 6.0)]);
    }
}

#[test]
fn a_window_without_records_still_saves_the_open_spans() {
    let (sandbox, file) = recorded();
    sandbox.rte(&["snapshot", &file, "-o", "a.rte", "--from", "5.5s", "--to", "6s"]).text();
    let process = &sandbox.rte(&["stack", "--json", "a.rte"]).json()["processes"][0];
    assert_eq!(ages(&process["threads"][0]["spans"]), [("lock.wait", 3.0)]);
    assert_eq!(ticks(&sandbox, &["a.rte"]), [0; 0]);
}

#[test]
fn a_process_that_hangs_past_the_window_is_saved_as_it_was_at_the_end() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let live = sandbox.start("scripted hang checkpoint");
    sandbox.rte(&["snapshot", &live.pid(), "-o", "a.rte", "--to", "2s"]).text();
    for args in [&["a.rte"][..], &[&live.pid(), "--to", "2s"]] {
        let report = sandbox.rte(&[&["stack", "--json"], args].concat()).json();
        assert_eq!(ages(&report["processes"][0]["threads"][0]["spans"]), [("lock.wait", 2.0)]);
    }
}

#[test]
fn a_window_of_a_window_keeps_the_count_and_the_real_end() {
    let (sandbox, file) = recorded();
    sandbox.rte(&["snapshot", &file, "-o", "a.rte", "--from", "3.5s"]).text();
    sandbox.rte(&["snapshot", "a.rte", "-o", "b.rte", "--since", "4s"]).text();
    let [all, part] =
        [&*file, "b.rte"].map(|input| sandbox.rte(&["stats", "--json", input]).json());
    assert_eq!(number(&part["records"]) + number(&part["lost"]), number(&all["records"]));
    assert_eq!(seconds(&named(&part["spans"], "lock.wait")["total_ns"]), 4.0);
    assert_eq!(
        sandbox.rte(&["stack", "--json", "b.rte"]).json()["processes"][0]["state"],
        "exited"
    );
}

#[test]
fn rotated_parts_hold_the_window_and_nothing_else() {
    let sandbox = Sandbox::new().with_simulated_clock().with_env("RUNTIME_EVENTS_RING_SIZE", "8M");
    let burst = "ticks=1 noise=30000 sleep=10000";
    let file = sandbox.record(&format!("scripted hang {burst} {burst} {burst}"));
    let window = ["--from", "5s", "--to", "15s"];
    sandbox
        .rte(&[&["record", &file, "-o", "a.rte", "--max-size", "1M"], &window[..]].concat())
        .text();
    assert!(fs::read_dir(sandbox.path(".")).unwrap().count() > 1);
    assert_eq!(ticks(&sandbox, &["."]), [1]);
    let stats = sandbox.rte(&["stats", "--json", "."]).json();
    assert_eq!(stats["records"], 30_001);
    assert_eq!(seconds(&named(&stats["spans"], "lock.wait")["oldest_unfinished_ns"]), 15.0);
}

#[test]
fn watch_triggers_only_in_the_window() {
    let (sandbox, file) = recorded();
    let mut runs = 0..;
    let mut saves = |condition: &str, window: &[&str]| {
        let folder = format!("saved-{}", runs.next().unwrap());
        let args = ["watch", "--json", &file, "-o", &folder, "--when", condition];
        !sandbox.rte(&[&args, window].concat()).json_lines().is_empty()
    };
    for (condition, inside, outside) in [
        ("db.query > 1.5s", ["--from", "1.9s"], ["--from", "2.1s"]),
        ("lock.wait open > 2s", ["--to", "5.5s"], ["--to", "4.5s"]),
        ("tick fires", ["--since", "2.5s"], ["--since", "1.5s"]),
        ("exits", ["--since", "1s"], ["--to", "9s"]),
    ] {
        assert!(saves(condition, &inside) && !saves(condition, &outside), "{condition}");
    }
}

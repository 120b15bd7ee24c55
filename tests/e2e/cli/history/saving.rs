//! Recordings that have only part of a history say so.

use std::fs;

use serde_json::Value;

use super::{list, simulated};
use crate::cli::export::trace::Viewer;
use crate::support::{Sandbox, named, number, wait_until};

const STEPS: &str =
    "history transfer slow=500 sleep=60000 job=300 sleep=60000 upload traced=200 wrap";

/// The names of the outermost spans of the incidents in a file.
fn incidents(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let slices = Viewer::Plain.load(sandbox, &[file]).slices.into_iter();
    let names = slices.filter(|slice| slice.args["rte_kept"] == true).map(|slice| slice.name);
    names.filter(|name| !["db.query", "fetch"].contains(&&**name)).collect()
}

fn open_spans(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let report = sandbox.rte(&["stack", "--json", file]).json();
    list(&report["processes"][0]["async_spans"]).iter().map(|span| span["name"].clone()).collect()
}

#[test]
fn a_snapshot_of_the_last_seconds_claims_no_earlier_incidents() {
    let sandbox = simulated();
    let file = sandbox.record(STEPS);
    let saved = sandbox.rte(&["snapshot", "-o", "late.rte", "--since", "30s", &file]);
    assert!(saved.stderr.contains(" records and the history to `late.rte`"), "{saved:#?}");
    assert_eq!(incidents(&sandbox, "late.rte"), ["render"]);
    assert_eq!(open_spans(&sandbox, "late.rte"), ["transfer", "lock", "upload", "part"]);
    let coverage = &sandbox.rte(&["stats", "--json", "late.rte"]).json()["coverage"];
    assert!(number(&coverage["to_ns"]) - number(&coverage["kept_from_ns"]) < 30_000_000_000);
}

#[test]
fn a_snapshot_of_a_time_that_the_rings_have_lost_covers_nothing_in_full() {
    let sandbox = simulated();
    let file = sandbox.record(STEPS);
    sandbox.rte(&["snapshot", "-o", "early.rte", "--from", "-90s", "--to", "-30s", &file]).text();
    assert_eq!(incidents(&sandbox, "early.rte"), ["job"]);
    assert_eq!(open_spans(&sandbox, "early.rte"), ["transfer", "lock"]);
    let stats = sandbox.rte(&["stats", "early.rte"]);
    assert!(stats.text().contains("No time up to "), "{stats:#?}");
    // The file ends with its window, and not with the process.
    let stack = sandbox.rte(&["stack", "early.rte"]);
    assert!(stack.text().lines().next().unwrap().contains("was running"), "{stack:#?}");
}

#[test]
fn totals_that_go_beyond_a_saved_window_are_not_given_its_end() {
    let sandbox = simulated();
    let file = sandbox.record("history wrap sleep=60000 traced=200");
    sandbox.rte(&["snapshot", "-o", "early.rte", "--to", "-30s", &file]).text();
    let lifetime = sandbox.rte(&["stats", "--lifetime", "--json", "early.rte"]).json();
    assert_eq!(named(&lifetime["spans"], "render")["count"], 1);
    assert!(lifetime["to_utc_ns"].is_null() && lifetime["from_utc_ns"].is_u64(), "{lifetime:#}");
}

#[test]
fn a_recording_whose_recorder_was_killed_has_the_incidents_from_before_it() {
    let sandbox = simulated();
    let live = sandbox.start(&format!("{STEPS} checkpoint"));
    let mut recorder = sandbox.start_rte(&["record", "-o", "cut.rte", &live.pid()]);
    wait_until("the records are saved", || {
        sandbox.rte(&["dump", "cut.rte"]).stdout.contains(" 9999\n")
    });
    recorder.kill();
    assert_eq!(incidents(&sandbox, "cut.rte"), ["request", "job", "render"]);
    let run = sandbox.rte(&["stats", "--lifetime", "--json", "cut.rte"]);
    assert!(run.json()["to_utc_ns"].is_null() && run.stderr.starts_with("warning: "), "{run:#?}");
    let stack = sandbox.rte(&["stack", "cut.rte"]);
    assert!(stack.text().contains("Open async spans from then may be missing"), "{stack:#?}");
}

#[test]
fn a_snapshot_that_is_cut_inside_its_history_has_its_records_and_claims_no_more() {
    let sandbox = simulated();
    let file = sandbox.record(STEPS);
    sandbox.rte(&["snapshot", "-o", "whole.rte", &file]).text();
    let bytes = fs::read(sandbox.path("whole.rte")).unwrap();
    fs::write(sandbox.path("cut.rte"), &bytes[..bytes.len() - 400]).unwrap();
    let [whole, cut] = ["whole.rte", "cut.rte"].map(|file| sandbox.rte(&["stats", "--json", file]));
    assert_eq!(cut.json()["records"], whole.json()["records"]);
    assert!(
        cut.json()["coverage"]["kept_from_ns"].is_null() && cut.stderr.starts_with("warning: "),
        "{cut:#?}"
    );
    let lifetime = sandbox.rte(&["stats", "--lifetime", "cut.rte"]);
    assert!(lifetime.status == Some(1) && lifetime.stderr.contains("cut short"), "{lifetime:#?}");
}

#[test]
fn a_file_of_watch_has_the_old_open_spans_and_claims_no_incidents() {
    let sandbox = simulated();
    let file = sandbox.record(&format!("{STEPS} slow=900"));
    let saved =
        sandbox.rte(&["watch", &file, "--when", "request > 800ms", "-o", "kept", "--json"]).json();
    let path = saved["path"].as_str().unwrap();
    assert_eq!(open_spans(&sandbox, path), ["transfer", "lock", "upload", "part"]);
    let stats = sandbox.rte(&["stats", path]);
    assert!(stats.text().contains("no history of the time before"), "{stats:#?}");
    sandbox.rte(&["stats", "--lifetime", path]).assert_error(1, &["`rte watch`"]);
}

#[test]
fn a_snapshot_of_a_snapshot_loses_nothing_and_the_two_count_once() {
    let sandbox = simulated();
    sandbox.rte(&["snapshot", "-o", "first.rte", &sandbox.record(STEPS)]).text();
    sandbox.rte(&["snapshot", "-o", "second.rte", "first.rte"]).text();
    assert_eq!(incidents(&sandbox, "second.rte"), ["request", "job", "render"]);
    assert_eq!(open_spans(&sandbox, "second.rte").len(), 4);
    let [first, second] = ["first.rte", "second.rte"]
        .map(|file| sandbox.rte(&["stats", "--lifetime", "--json", file]).json());
    assert_eq!(first, second);
    let twice = sandbox.rte(&["stats", "--lifetime", "--json", "first.rte", "first.rte"]).json();
    assert_eq!(twice, first);
}

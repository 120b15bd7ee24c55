//! What each report shows of a window.

use serde_json::{Value, json};

use super::{ages, recorded, seconds};
use crate::support::{OcamlFixture, Sandbox, named, number};

#[test]
fn stats_counts_the_whole_of_each_span_that_overlaps() {
    let (sandbox, file) = recorded();
    let stats = sandbox.rte(&["stats", "--json", &file, "--from", "3.5s", "--to", "4.5s"]).json();
    let totals = |name| {
        let row = named(&stats["spans"], name);
        (number(&row["count"]), seconds(&row["total_ns"]))
    };
    assert_eq!([totals("db.query"), totals("lock.wait")], [(1, 1.0), (1, 4.0)]);
    assert_eq!(named(&stats["spans"], "task.stalled")["unfinished"], 1);
    assert_eq!(stats["spans"].as_array().unwrap().len(), 3);
    assert_eq!([&stats["records"], &stats["threads"]], [2, 1]);
}

#[test]
fn explain_learns_from_all_instances_but_reports_only_the_window() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let usual = "query=10 ".repeat(20);
    let file = sandbox.record(&format!("scripted query=900 {usual}sleep=5000 query=300"));
    let report = sandbox.rte(&["explain", "--json", &file, "--since", "100ms"]).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(seconds(&finding["duration_ns"]), 0.3, "{finding:#}");
    assert!(number(&finding["typical_ns"]) < 11_000_000 && finding["count"] == 22, "{finding:#}");
    assert!(finding["similar"].as_array().is_none_or(Vec::is_empty), "{finding:#}");
    assert_eq!(report["instances"], 1);
}

#[test]
fn explain_remarks_only_on_spans_that_were_open_in_the_window() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record("scripted sleep=2000 stall sleep=2000");
    let remarks_on_stall =
        |flag| sandbox.rte(&["explain", &file, flag, "1s"]).text().contains("stall");
    assert_eq!([remarks_on_stall("--from"), remarks_on_stall("--to")], [true, false]);
}

#[test]
fn stack_shows_what_was_open_at_the_end_of_the_window() {
    let (sandbox, file) = recorded();
    let stack = |args: &[&str]| {
        sandbox.rte(&[&["stack", "--json", &file], args].concat()).json()["processes"][0].take()
    };
    let earlier = stack(&["--from", "3.5s", "--to", "4.5s"]);
    assert_eq!(earlier["state"], "running");
    assert_eq!(ages(&earlier["threads"][0]["spans"]), [("lock.wait", 1.5), ("db.query", 0.5)]);
    assert_eq!(ages(&earlier["async_spans"]), [("task.stalled", 4.5)]);
    let last = earlier["last_records"].as_array().unwrap().iter().map(|record| &record["name"]);
    assert_eq!(Vec::from_iter(last), ["tick", "db.query"]);
    assert!(sandbox.rte(&["stack", &file, "--to", "4.5s"]).text().contains("was running at"));

    assert_eq!(stack(&["--to", "7.5s"])["threads"][0]["spans"], json!([]));
    assert_eq!(stack(&["--to", "1h"]), stack(&[]));
    assert_eq!(ages(&stack(&["--since", "1s"])["async_spans"]), [("task.stalled", 10.0)]);
}

#[test]
fn top_clips_its_intervals_to_the_window() {
    let (sandbox, file) = recorded();
    let args = ["top", "--json", &file, "--interval", "1h", "--from", "3.5s", "--to", "6s"];
    let [report] = &sandbox.rte(&args).json_lines()[..] else { panic!("not one interval") };
    assert_eq!((seconds(&report["length_ns"]), number(&report["records"])), (2.5, 4));
    assert_eq!(named(&report["spans"], "db.query")["count"], 1);
    assert_eq!(ages(&report["threads"][0]["spans"]), [("lock.wait", 3.0)]);
}

#[test]
fn gc_stats_counts_a_pause_that_straddles_a_bound_on_both_sides() {
    let sandbox = Sandbox::new();
    let file = OcamlFixture::load().save(&sandbox);
    let records = sandbox.rte(&["dump", "--json", &file]).json_lines();
    let is_minor_end = |record: &&Value| record["name"] == "minor" && record["kind"] == "end";
    let end = records.iter().find(is_minor_end).unwrap();
    let first_ns = number(&records[0]["time_ns"]);
    let middle_ns = number(&end["time_ns"]) - number(&end["duration_ns"]) / 2 - first_ns;
    let middle = format!("{middle_ns}ns");
    let pauses = |args: &[&str]| {
        let report = sandbox.rte(&[&["gc-stats", "--json", &file], args].concat()).json();
        assert!(number(&report["gc_time_ns"]) <= number(&report["cpu_time_ns"]), "{report:#}");
        number(&report["pauses"]["count"])
    };
    let straddling = pauses(&["--from", &middle, "--to", &middle]);
    assert!(straddling > 0);
    assert_eq!(pauses(&["--to", &middle]) + pauses(&["--from", &middle]), pauses(&[]) + straddling);
}

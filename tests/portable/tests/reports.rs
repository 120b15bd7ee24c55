//! The commands that report on a running process.

use serde_json::json;

use crate::support::{Sandbox, named, number, parse_json};

#[test]
fn list_gives_each_events_kind_and_source() {
    let sandbox = Sandbox::new();
    let shop = sandbox.start("return");
    let list = sandbox.rte(&["list", "--json", &shop.pid()]).json();
    for (name, kind) in [("request", "span"), ("queue.depth", "int"), ("cache.miss", "unit")] {
        let event = named(&list["processes"][0]["events"], name);
        assert_eq!(event["kind"], kind);
        assert!(event["file"].as_str().unwrap().ends_with("shop.rs"), "{event}");
    }
}

#[test]
fn dump_gives_the_values_and_threads_in_time_order() {
    let sandbox = Sandbox::new();
    let shop = sandbox.start("return");
    let records = sandbox.rte(&["dump", "--json", &shop.pid()]).json_lines();
    assert!(records.is_sorted_by_key(|record| number(&record["time_ns"])));
    let depths = records.iter().filter(|record| record["name"] == "queue.depth");
    assert!(depths.map(|record| number(&record["value"])).eq(0..10));
    let records = records.into();
    let query = named(&records, "db.query");
    assert_eq!(
        (&query["thread"], &query["value"]),
        (&json!("worker"), &json!({ "table": "größe" }))
    );
}

#[test]
fn explain_measures_the_span_that_slept() {
    let sandbox = Sandbox::new();
    let shop = sandbox.start("return");
    let report = sandbox.rte(&["explain", "--json", &shop.pid(), "--span", "fetch"]).json();
    let finding = named(&report["findings"], "fetch");
    assert_eq!(finding["thread"], "worker");
    // A sleep of 30 ms may take longer, but not much less.
    assert!(number(&finding["duration_ns"]) > 10_000_000, "{finding}");
}

#[test]
fn stack_shows_the_open_span() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    shop.step();
    let run = sandbox.rte(&["stack", &shop.pid()]);
    assert!(run.text().contains("is running") && run.stdout.contains("round: 1"), "{run:#?}");
    let has_note = run.stderr.contains("native stacks need Linux");
    assert_eq!(has_note, cfg!(not(target_os = "linux")), "{run:#?}");
}

#[test]
#[cfg(not(target_os = "linux"))]
fn asking_for_native_stacks_gets_one_line_and_the_rest_of_the_report() {
    let sandbox = Sandbox::new();
    let shop = sandbox.start("return");
    let run = sandbox.rte(&["stats", "--json", "--stacks", &shop.pid()]);
    assert_eq!(crate::support::requests(&run.json()), 10);
    assert_eq!(run.stderr, "warning: `--stacks` has no effect, since native stacks need Linux\n");
}

#[test]
fn top_reports_the_spans_of_each_interval() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    let mut top = sandbox.start_rte(&["top", "--json", "--interval", "20ms", &shop.pid()]);
    top.wait_for("length_ns");
    shop.step();
    let report = parse_json(&top.wait_for("\"fetch\""));
    named(&report["spans"], "fetch");
    shop.finish().text();
    top.finish().text();
}

#[test]
fn diff_finds_that_a_span_ran_more_often() {
    let sandbox = Sandbox::new();
    let mut shop = sandbox.start("return");
    sandbox.rte(&["stats", "--json", "-o", "old.json", &shop.pid()]).text();
    shop.step();
    sandbox.rte(&["snapshot", "-o", "new.rte", &shop.pid()]).text();
    let diff = sandbox.rte(&["diff", "--json", "old.json", "new.rte"]).json();
    let request = named(&diff["spans"], "request");
    assert_eq!([&request["before"]["count"], &request["after"]["count"]], [10, 20]);
}

//! What the commands make of `tracing` spans.

use std::collections::BTreeSet;
use std::fs;

use runtime_events::Cursor;
use serde_json::{Value, json};

use crate::support::{Sandbox, named, number};

/// The input as a ring file and as a recording, which must give the same answers.
fn inputs(scenario: &str) -> (Sandbox, [String; 2]) {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(scenario);
    sandbox.rte(&["snapshot", &file, "-o", "saved.rte"]).text();
    (sandbox, [file, "saved.rte".into()])
}

fn rows(sandbox: &Sandbox, input: &str) -> Value {
    sandbox.rte(&["stats", "--json", input]).json()["spans"].take()
}

fn ms(ns: &Value) -> u64 {
    number(ns) / 1_000_000
}

fn finding_names(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    let report = sandbox.rte(&[&["explain", "--json"], args].concat()).json();
    report["findings"].as_array().unwrap().iter().map(|finding| finding["name"].clone()).collect()
}

#[test]
fn a_span_that_threads_share_is_one_instance() {
    let (sandbox, inputs) = inputs("tracing-shared");
    for input in &inputs {
        let rows = rows(&sandbox, input);
        let row = named(&rows, "request");
        assert_eq!([number(&row["count"]), ms(&row["min_ns"]), ms(&row["max_ns"])], [20, 10, 200]);
        assert!(ms(&row["busy_ns"]) >= 3 * (19 * 10 + 200), "{row}");
        for key in ["polls", "cancelled", "unfinished", "partial"] {
            assert!(row.get(key).is_none(), "{row}");
        }
        let explained = sandbox.rte(&["explain", input]);
        assert!(explained.text().starts_with("`request` took 200 ms"), "{explained:?}");
        assert!(!explained.text().contains("poll"), "{explained:?}");
    }
}

#[test]
fn a_job_that_outlives_its_request_does_not_lengthen_it() {
    let (sandbox, inputs) = inputs("tracing-background");
    for input in &inputs {
        let rows = rows(&sandbox, input);
        let request = named(&rows, "request");
        assert_eq!([ms(&request["max_ns"]), number(&request["outlived"])], [2, 1]);
        assert_eq!(ms(&named(&rows, "job")["max_ns"]), 300);
        assert!(sandbox.rte(&["stats", input]).text().contains("outlived"));
        assert_eq!(finding_names(&sandbox, &[input]), Vec::<Value>::new());
    }
}

#[test]
fn a_span_that_a_child_may_keep_open_is_not_called_stuck() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let running = sandbox.start("tracing-daemon");
    let file = sandbox.ring_file(&running);
    let rows = rows(&sandbox, &file);
    let stack = sandbox.rte(&["stack", "--json", &file]).json();
    for (name, count, keeper) in
        [("request", json!(1), json!("daemon")), ("stuck", Value::Null, Value::Null)]
    {
        assert_eq!(named(&rows, name)["may_have_ended"], count);
        assert_eq!(named(&stack["processes"][0]["async_spans"], name)["kept_open_by"], keeper);
        let explained = sandbox.rte(&["explain", "--span", name, &file]);
        assert_eq!(
            explained.text().contains("only by `daemon`"),
            name == "request",
            "{explained:?}"
        );
    }
}

#[test]
fn every_instance_starts_at_its_first_entry_or_else_at_its_creation() {
    let (sandbox, [file, _]) = inputs("tracing-queued");
    let rows = rows(&sandbox, &file);
    for (name, took_ms) in [("job", 5), ("timer", 155)] {
        let row = named(&rows, name);
        assert_eq!([ms(&row["min_ns"]), ms(&row["max_ns"])], [took_ms; 2], "{name}");
        assert!(number(&row["self_ns"]) <= number(&row["busy_ns"]), "{row}");
    }
    assert_eq!(finding_names(&sandbox, &[&file]), Vec::<Value>::new());
}

#[test]
fn a_span_left_entered_on_an_idle_thread_ends_with_a_warning() {
    let sandbox = Sandbox::new().with_simulated_clock();
    let running = sandbox.start("tracing-left-entered");
    let file = sandbox.ring_file(&running);
    let stats = sandbox.rte(&["stats", "--json", &file]);
    assert!(stats.stderr.contains("`read` at ") && stats.stderr.contains(".await"), "{stats:?}");
    let report = stats.json();
    let read = named(&report["spans"], "read");
    assert_eq!([number(&read["count"]), ms(&read["max_ns"]), ms(&read["self_ns"])], [1, 20, 0]);
    assert_eq!(read["held_across_await"], 1);
    assert!(read.get("busy_ns").is_none() && read.get("unfinished").is_none(), "{read}");

    sandbox.rte(&["export", &file, "-o", "stacks.folded"]).text();
    let folded = fs::read_to_string(sandbox.path("stacks.folded")).unwrap();
    let self_ns = folded.lines().find_map(|line| line.strip_prefix("scenario;read "));
    assert_eq!(self_ns, Some(&*read["self_ns"].to_string()));

    let stack = sandbox.rte(&["stack", "--json", &file]).json()["processes"][0].take();
    assert_eq!([&stack["async_spans"], &stack["threads"][0]["spans"]], [&json!([]); 2]);
    let spans = runtime_events_analysis::spans(Cursor::open(&file).unwrap()).map(Result::unwrap);
    let parents = Vec::from_iter(spans.map(|span| (span.name, span.parent)));
    assert_eq!(parents, [("read".into(), None), ("afterwards".into(), None)]);
}

#[test]
fn callsites_of_one_name_are_rows_of_their_own() {
    let (sandbox, inputs) = inputs("tracing-namesakes");
    for input in &inputs {
        let rows = rows(&sandbox, input);
        for (module, count, took_ms) in [("cache", 100, 1), ("database", 10, 20)] {
            let row = named(&rows, &format!("scenario::tracing::{module}::get"));
            assert_eq!([number(&row["count"]), ms(&row["max_ns"])], [count, took_ms]);
            assert_eq!(row["event"], "get");
        }
        let twice = rows.as_array().unwrap().iter().filter(|row| row["event"] == "twice");
        assert_eq!(BTreeSet::from_iter(twice.map(|row| row["name"].as_str())).len(), 2);
        assert_eq!(finding_names(&sandbox, &[input]), Vec::<Value>::new());
    }
    let filtered = sandbox.rte(&["stats", "--json", "--filter", "get", &inputs[0]]).json();
    assert_eq!(filtered["spans"].as_array().unwrap().len(), 2);
    let database = "scenario::tracing::database::get";
    assert_eq!(finding_names(&sandbox, &["--span", database, &inputs[0]]), [database]);
    let by_recorded_name = finding_names(&sandbox, &["--span", "get", &inputs[0]]);
    assert!(by_recorded_name[0].as_str().unwrap().ends_with("::get"), "{by_recorded_name:?}");
}

#[test]
fn otel_name_gives_a_row_for_each_value_up_to_a_cap() {
    let (sandbox, inputs) = inputs("tracing-routes");
    for input in &inputs {
        let rows = rows(&sandbox, input);
        for (name, each_ms) in [
            ("http GET /health", 1),
            ("http POST /orders", 30),
            ("http GET /stock", 30),
            ("rpc Pay", 5),
        ] {
            let row = named(&rows, name);
            assert_eq!([number(&row["count"]), ms(&row["total_ns"])], [3, 3 * each_ms], "{name}");
        }
        assert_eq!(rows.as_array().unwrap().len(), 256 + 2);
        assert_eq!(named(&rows, "http (other)")["count"], 303 - 256);
    }
}

#[test]
fn the_flame_graph_shows_the_tree_that_the_program_declared() {
    let (sandbox, [file, _]) = inputs("tracing-tree");
    sandbox.rte(&["export", &file, "-o", "stacks.folded"]).text();
    let folded = fs::read_to_string(sandbox.path("stacks.folded")).unwrap();
    let stacks = BTreeSet::from_iter(folded.lines().map(|line| line.rsplit_once(' ').unwrap().0));
    let expected = ["batch", "batch;item", "outer", "outer;spawned", "root"];
    assert_eq!(Vec::from_iter(stacks), expected.map(|stack| format!("scenario;{stack}")));
}

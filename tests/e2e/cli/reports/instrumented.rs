//! The examples that record axum and tokio through `runtime_events::sources`.

use runtime_events::{Cursor, Span, event};
use serde_json::{Value, json};

use super::undisturbed::{self, Fault};
use crate::support::{Sandbox, example, named};

/// The first finding whose cause is of this kind and whose culprit was in a span of this name.
#[track_caller]
fn finding<'a>(report: &'a Value, kind: &str, culprit: &str) -> &'a Value {
    let is_wanted = |finding: &&Value| {
        let path = finding["cause"]["by"]["path"].as_array();
        let innermost = path.and_then(|path| path.last());
        finding["cause"]["kind"] == kind && innermost.is_some_and(|span| span["name"] == culprit)
    };
    let found = report["findings"].as_array().unwrap().iter().find(is_wanted);
    found.unwrap_or_else(|| panic!("no {kind} in `{culprit}` in {report:#}"))
}

fn line_of(source: &str, text: &str) -> usize {
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}

#[test]
fn explain_names_the_blocking_handler_and_the_lock() {
    let sandbox = Sandbox::new();
    let faults = [Fault::Blocks("report", 500), Fault::Blocks("sync.wait", 300)];
    let file = undisturbed::record(&sandbox, "http", "request", &faults);
    // A busy machine still adds lesser findings.
    let report = sandbox.rte(&["explain", "--json", "--top", "20", &file]).json();

    let delayed = finding(&report, "hog", "report");
    assert!(delayed["fields"]["uri"].as_str().unwrap().starts_with("/item/"), "{delayed:#}");
    let cause = &delayed["cause"];
    assert_eq!(cause["by"]["path"][0]["fields"]["uri"], "/report");
    assert_eq!(cause["by"]["state"], "blocked");
    assert!(cause["ns"].as_u64().unwrap() > 390_000_000, "{cause:#}");

    let waited = finding(&report, "lock", "reload_prices");
    let line = line_of(include_str!("../../../../examples/http.rs"), "static PRICES");
    assert_eq!(waited["fields"]["uri"], "/checkout");
    assert_eq!(waited["cause"]["lock"], format!("tests/../examples/http.rs:{line}"));
    assert_eq!(waited["cause"]["by"]["thread"], "reloader");
}

#[test]
fn explain_tells_runnable_from_waiting_and_names_the_task_in_the_way() {
    let sandbox = Sandbox::new();
    let file = undisturbed::record(&sandbox, "tasks", "order", &[Fault::Computes("balance-books")]);
    let report =
        sandbox.rte(&["explain", "--json", "--top", "20", "--span", "order", &file]).json();
    let late = finding(&report, "hog", "balance-books");
    assert_eq!(late["fields"], json!({ "number": 20 }));
    let line = line_of(include_str!("../../../../examples/tasks.rs"), "let bank = spawn");
    let task = &late["cause"]["by"]["path"][0]["fields"];
    assert_eq!(*task, json!({ "file": "tests/../examples/tasks.rs", "line": line }));
    let time = |part: &str| late["async"][part].as_u64().unwrap();
    assert!(time("runnable_ns") > 290_000_000 && time("waiting_ns") > 1_000_000, "{late:#}");
}

#[test]
fn the_filter_applies_to_tracing_and_a_declared_span_matches_tower_https() {
    #[event("request", span)]
    struct Request<'a> {
        method: &'a str,
        uri: &'a str,
    }
    let sandbox = Sandbox::new()
        .with_env("RUNTIME_EVENTS_FILTER", "request,report")
        .with_env("RUNTIME_EVENTS_RING_SIZE", "32M");
    let mut cursor = Cursor::open(sandbox.record_program(example("http"), &[])).unwrap();
    let mut reports = 0;
    while let Some(record) = cursor.read().unwrap() {
        assert!(["request", "report"].contains(&record.name()), "{record:?}");
        if let Some(Span::Begin(request)) = record.decode::<Request>().unwrap() {
            reports += u32::from((request.method, request.uri) == ("GET", "/report"));
        }
    }
    assert_eq!(reports, 30);
}

#[test]
fn without_faults_every_request_is_one_instance_with_its_bytes() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "32M");
    let run = sandbox.rte(&["stats", "--json", "--", example("http"), "--healthy"]);
    let stats = run.json();
    let request = named(&stats["spans"], "request");
    assert!(run.stderr.starts_with(&format!("{} requests in ", request["count"])), "{run:#?}");
    assert!(request["allocated_bytes"].as_u64().unwrap() > 0);
    assert!(!run.stdout.contains("sync.wait"), "{run:#?}");
}

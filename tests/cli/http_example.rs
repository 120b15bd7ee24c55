//! The HTTP example: a real axum service, recorded through `runtime_events::sources`.

use runtime_events::{Cursor, Span, event};
use runtime_events_workspace::{Running, Sandbox, example, named};

/// Runs the example to its end, and gives the path of a ring file that holds all that it wrote.
fn record(sandbox: &Sandbox) -> String {
    let mut command = sandbox.command(example("http"));
    command.envs([("RUNTIME_EVENTS_START", "1"), ("RUNTIME_EVENTS_PRESERVE", "1")]);
    let mut shop = Running::start(command.env("RUNTIME_EVENTS_RING_SIZE", "32M"));
    shop.finish().text();
    sandbox.ring_file(&shop)
}

#[test]
fn the_filter_applies_to_tracing_and_a_declared_span_matches_tower_https() {
    #[event("request", span)]
    struct Request<'a> {
        method: &'a str,
        uri: &'a str,
    }
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_FILTER", "request,report");
    let mut cursor = Cursor::open(record(&sandbox)).unwrap();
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
    let run = sandbox.rte(&["stats", "--json", "--", &example("http"), "--healthy"]);
    let stats = run.json();
    let request = named(&stats["spans"], "request");
    assert!(run.stderr.starts_with(&format!("{} requests in ", request["count"])), "{run:#?}");
    assert!(request["allocated_bytes"].as_u64().unwrap() > 0);
    assert!(!run.stdout.contains("sync.wait"), "{run:#?}");
}

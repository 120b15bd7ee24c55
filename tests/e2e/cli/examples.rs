//! The examples behave as documented.

use std::fs;

use runtime_events::{Cursor, Span, event};

use crate::support::{Run, Running, Sandbox, example, named};

#[test]
fn files_records_each_file_on_each_repeat() {
    let sandbox = Sandbox::new();
    let texts = [("a", &b"one two two"[..]), ("copy", b"one two two"), ("binary", b"\xff\xfe")];
    texts.iter().for_each(|(name, text)| fs::write(sandbox.path(name), text).unwrap());
    let run = sandbox.rte(&["stats", "--json", "--", example("files"), "--repeat", "5", "."]);
    let stats = run.json();
    assert!(run.stderr.starts_with("files: 15, duplicates: 5, bytes: 120"), "{run:#?}");
    assert_eq!(named(&stats["spans"], "file")["count"], 15);
    assert_eq!(named(&stats["counters"], "file.bytes")["sum"], 5 * 24);
    assert_eq!(named(&stats["events"], "file.not-text")["count"], 5);
}

#[test]
fn the_fiber_monitor_matches_every_turn_of_every_fiber_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    let monitor = |program| Run::of(sandbox.command(example("fiber-monitor")).arg(program));
    let run = monitor(example("fiber-scheduler"));
    let mut lines: Vec<Vec<_>> =
        run.text().lines().map(|line| line.split_whitespace().collect()).collect();
    lines.sort();
    let turns: Vec<_> = lines.iter().map(|words| words[..2].join(" ")).collect();
    let expected = "backup 3,compress 3,index 3,request-1 5,request-2 5,request-3 5,request-4 5";
    assert_eq!((&*turns.join(","), &*run.stderr), (expected, ""));
    // Three jobs keep all the workers for 10 ms before any request gets one.
    for request in &lines[3..] {
        let longest = request[request.len() - 1];
        let millis = longest.strip_suffix("ms").map(|number| number.parse::<f64>().unwrap());
        assert!(
            millis.is_some_and(|millis| millis >= 10.0) || !longest.contains(['m', 'µ', 'n']),
            "{run:#?}"
        );
    }
    monitor("true").assert_error(1, &["ended without recording"]);
    assert_eq!(sandbox.files_left(), 0);
}

#[test]
fn monitor_shows_the_producers_counters() {
    let sandbox = Sandbox::new();
    let (producer, monitor) = (example("producer"), example("monitor"));
    let mut producer = Running::start(sandbox.command(producer).arg("600"));
    producer.wait_for_error("recording as pid");
    let mut monitor = Running::start(sandbox.command(monitor).arg(producer.pid()));
    monitor.wait_for("queue.depth=");
    producer.kill();
    assert!(monitor.finish().text().ends_with("(0 records lost)\n"));
}

#[test]
fn tasks_records_every_order() {
    let stats = Sandbox::new().rte(&["stats", "--json", "--", example("tasks")]).json();
    assert_eq!(named(&stats["spans"], "order")["count"], 30);
    assert_eq!(named(&stats["spans"], "tokio.task")["count"], 60);
}

#[test]
fn http_obeys_the_filter_and_its_tracing_spans_decode_as_a_declared_type() {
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
fn healthy_http_records_every_request_with_its_allocations() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "32M");
    let run = sandbox.rte(&["stats", "--json", "--", example("http"), "--healthy"]);
    let stats = run.json();
    let request = named(&stats["spans"], "request");
    assert!(run.stderr.starts_with(&format!("{} requests in ", request["count"])), "{run:#?}");
    assert!(request["allocated_bytes"].as_u64().unwrap() > 0);
    assert!(!run.stdout.contains("sync.wait"), "{run:#?}");
}

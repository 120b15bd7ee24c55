//! The spans of the tower layers, in the traces that `--otlp` pushes.

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use runtime_events_tests::AN_HOUR_LATER;

use super::collector::Collector;
use crate::support::{Sandbox, Serving, example};

/// What the scenarios' requests have in `traceparent`.
const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER_ID: &str = "00f067aa0ba902b7";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A span's ancestors and itself. The first is `caller` in the caller's trace.
fn path(span: &Span, all: &[Span]) -> String {
    let is_in_callers_trace = hex(&span.trace_id) == TRACE_ID;
    if span.parent_span_id.is_empty() && !is_in_callers_trace {
        return span.name.clone();
    }
    if is_in_callers_trace && hex(&span.parent_span_id) == CALLER_ID {
        return format!("caller > {}", span.name);
    }
    let is_parent =
        |other: &&Span| (&other.trace_id, &other.span_id) == (&span.trace_id, &span.parent_span_id);
    let parent = all.iter().find(is_parent).unwrap_or_else(|| panic!("no parent: {span:#?}"));
    format!("{} > {}", path(parent, all), span.name)
}

fn paths(spans: &[Span]) -> Vec<String> {
    let mut paths = Vec::from_iter(spans.iter().map(|span| path(span, spans)));
    paths.sort();
    paths
}

#[track_caller]
fn named<'a>(spans: &'a [Span], name: &str) -> &'a Span {
    spans.iter().find(|span| span.name == name).unwrap()
}

/// Without those that every span has.
fn attributes(span: &Span) -> Vec<String> {
    let pairs = span.attributes.iter();
    let pairs = pairs.filter(|pair| !["rte.", "thread."].iter().any(|p| pair.key.starts_with(p)));
    let lines = pairs.map(|pair| match pair.value.clone().unwrap().value.unwrap() {
        Value::StringValue(text) => format!("{}='{text}'", pair.key),
        Value::IntValue(number) => format!("{}={number}", pair.key),
        other => panic!("{other:?}"),
    });
    lines.collect()
}

fn links_to(span: &Span, target: &Span) -> bool {
    let ids = Vec::from_iter(span.links.iter().map(|link| (&link.trace_id, &link.span_id)));
    ids == [(&target.trace_id, &target.span_id)]
}

fn pushed(scenario: &str) -> Vec<Span> {
    let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
    sandbox.launch(&["serve", "--otlp", &collector.url], scenario).text();
    collector.spans()
}

#[test]
fn a_request_joins_its_callers_trace_while_the_tasks_around_and_inside_it_go_on() {
    let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
    let process = sandbox.start("open-connection");
    let flags = [sandbox.rings(), "--otlp", &collector.url, "--split-after", "1h"];
    let serving = Serving::start(&sandbox, &flags);
    let mut expected = vec![
        "caller > GET /item/{id}",
        "caller > GET /item/{id} > item",
        "caller > GET /item/{id} > item > tokio.task",
        "caller > GET /item/{id} > item > tokio.task",
        "caller > GET /item/{id} > item > tokio.task > GET",
        "caller > GET /item/{id} > item > tokio.task > audit",
        "tokio.task",
        "tokio.task",
        "tokio.task > health-check",
    ];
    let spans = collector.wait_for_spans(expected.len());
    assert_eq!(paths(&spans), expected);

    let (request, call) = (named(&spans, "GET /item/{id}"), named(&spans, "GET"));
    assert_eq!([request.kind(), call.kind()], [SpanKind::Server, SpanKind::Client]);
    assert_eq!(named(&spans, "item").kind(), SpanKind::Internal);
    assert_eq!([request.flags, call.flags], [0x301, 1], "only the request's parent is remote");
    let dump = sandbox.rte(&["dump", &process.pid()]);
    for span in [request, call] {
        assert!(dump.text().contains(&format!("span_id: \"{}\"", hex(&span.span_id))), "{dump:?}");
    }
    assert_eq!(
        attributes(request).join(" "),
        "http.request.method='GET' http.route='/item/{id}' url.path='/item/7' \
         http.response.status_code=200"
    );
    assert_eq!(
        attributes(call).join(" "),
        "http.request.method='GET' url.path='/count/7' server.address='stock' error.type='503' \
         server.port=8080 http.response.status_code=503"
    );
    assert!(request.status.is_none() && call.status.is_some());

    serving.stop().text();
    let spans = collector.spans();
    let unfinished = ["caller > GET /item/{id} > item > tokio.task", "tokio.task", "tokio.task"];
    expected.extend(unfinished.into_iter().chain(["tokio.task > request"]));
    expected.sort_unstable();
    assert_eq!(paths(&spans), expected);
    assert!(links_to(request, named(&spans, "request")));
    let task_id = &named(&spans, "health-check").parent_span_id;
    let task = spans.iter().find(|span| &span.span_id == task_id).unwrap();
    assert!(spans.iter().any(|spawner| spawner.name == "tokio.task" && links_to(task, spawner)));
    assert!(spans.iter().all(|span| span.events.is_empty()));
}

#[test]
fn a_request_keeps_its_trace_when_it_is_split_and_when_only_the_history_has_it() {
    for is_kept in [false, true] {
        let mut sandbox = Sandbox::new().with_simulated_clock();
        if is_kept {
            sandbox =
                sandbox.with_env("RUNTIME_EVENTS_RING_SIZE", "64K").with_env(AN_HOUR_LATER, "1");
        }
        let (file, collector) = (sandbox.record("slow-request"), Collector::start([]));
        let flags = ["--otlp", &collector.url, "--split-after=100ms", "--filter=http.*,item"];
        sandbox.rte(&[&["serve", &file], &flags[..]].concat()).text();
        let spans = collector.spans();
        let expected = ["", " > item", " > item > GET"];
        assert_eq!(paths(&spans), expected.map(|rest| format!("caller > GET /item/{{id}}{rest}")));
        for span in spans {
            assert_eq!(span.attributes.iter().any(|pair| pair.key == "rte.kept"), is_kept);
        }
    }
}

#[test]
fn a_forwarded_grpc_call_is_named_by_its_method_and_does_not_take_its_callers_id() {
    let spans = pushed("grpc-proxy");
    let expected = ["caller > shop.Stock/Count", "caller > shop.Stock/Count > shop.Stock/Count"];
    assert_eq!(paths(&spans), expected);
    assert!(spans.iter().all(|span| hex(&span.span_id) != CALLER_ID));
    let call = spans.iter().find(|span| span.kind() == SpanKind::Client).unwrap();
    assert_eq!(
        attributes(call)[2..].join(" "),
        "rpc.system='grpc' rpc.service='shop.Stock' rpc.method='Count' error.type='5' \
         http.response.status_code=200 rpc.grpc.status_code=5"
    );
}

#[test]
fn spans_of_different_traces_are_linked() {
    let spans = pushed("unrelated-traces");
    assert_eq!(paths(&spans), ["GET", "batch", "caller > GET", "caller > GET > order", "job"]);
    let call = spans.iter().find(|span| span.kind() == SpanKind::Client).unwrap();
    assert!(links_to(call, named(&spans, "job")));
    assert!(links_to(named(&spans, "batch"), named(&spans, "order")));
}

#[test]
#[ignore = "needs Redis"]
fn the_spans_of_two_services_form_one_trace() {
    let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
    sandbox
        .rte(&["serve", "--otlp", &collector.url, "--", example("services"), "back-lock"])
        .text();
    let spans = collector.spans();
    let inner = spans.iter().filter(|span| span.name == "take_stock");
    let expected = "GET /checkout/{id} > reserve_stock > GET > GET /stock/{id} > take_stock";
    assert_eq!(Vec::from_iter(inner.map(|span| path(span, &spans))), [expected; 40]);
}

//! The spans that `--otlp` pushes.

use std::time::{SystemTime, UNIX_EPOCH};

use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;

use super::collector::Collector;
use super::{SPAN_COUNT, series};
use crate::support::{OcamlFixture, Sandbox, Serving};

fn attribute(attributes: &[KeyValue], key: &str) -> Value {
    let found: Vec<_> = attributes.iter().filter(|pair| pair.key == key).collect();
    assert_eq!(found.len(), 1, "{key} in {attributes:#?}");
    found[0].value.clone().unwrap().value.unwrap()
}

fn text(text: &str) -> Value {
    Value::StringValue(text.into())
}

/// Each span's path from its root, sorted. Every parent must be present in the same trace.
fn paths(spans: &[Span]) -> Vec<String> {
    fn path(span: &Span, all: &[Span]) -> String {
        assert_eq!((span.trace_id.len(), span.span_id.len()), (16, 8));
        let mut trace = all.iter().filter(|other| other.trace_id == span.trace_id);
        if span.parent_span_id.is_empty() {
            assert_eq!(trace.filter(|other| other.parent_span_id.is_empty()).count(), 1);
            return span.name.clone();
        }
        let parent = trace.find(|other| other.span_id == span.parent_span_id).unwrap();
        format!("{}>{}", path(parent, all), span.name)
    }
    let mut paths: Vec<_> = spans.iter().map(|span| path(span, spans)).collect();
    paths.sort();
    paths
}

#[test]
fn the_fields_of_a_serde_value_are_attributes() {
    let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
    sandbox.launch(&["serve", "--otlp", &collector.url], "other-crates").text();
    let attributes = &collector.spans()[0].attributes;
    assert_eq!(attribute(attributes, "id"), text("67e55044-10b1-426f-9247-bb680e5fe0c8"));
    assert_eq!(attribute(attributes, "order.cents"), Value::IntValue(350));
}

#[test]
fn only_spans_that_overlap_the_window_are_pushed() {
    let (sandbox, collector) = (Sandbox::new().with_simulated_clock(), Collector::start([]));
    let file = sandbox.record("scripted hang query=1000 query=2000 query=1000 release");
    sandbox.rte(&["serve", &file, "--otlp", &collector.url, "--from", "2s", "--to", "2.5s"]).text();
    assert_eq!(paths(&collector.spans()), ["lock.wait", "lock.wait>db.query"]);
}

#[test]
fn trees_arrive_with_parents_fields_status_and_times() {
    let utc_ns = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
    let (sandbox, collector, before_ns) = (Sandbox::new(), Collector::start([]), utc_ns());
    sandbox.launch(&["serve", "--otlp", &collector.url], "trees").text();
    let spans = collector.spans();
    let expected = ["alone", "order", "order>fetch", "order>fetch>decode", "order>request"];
    assert_eq!(paths(&spans), expected);
    for span in &spans {
        let times = [before_ns, span.start_time_unix_nano, span.end_time_unix_nano, utc_ns()];
        assert!(times.is_sorted(), "{span:#?}");
        let is_error =
            span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
        assert_eq!(is_error, span.name == "request");
    }
    let of = |name, key| {
        attribute(&spans.iter().find(|span| span.name == name).unwrap().attributes, key)
    };
    assert_eq!(of("order", "customer"), text("ann"));
    assert_eq!(of("order", "sizes"), Value::BytesValue(vec![1, 2]));
    assert_eq!(of("order", "huge"), text("18446744073709551615"));
    assert_eq!(of("order", "paid"), Value::BoolValue(true));
    assert_eq!(of("order", "share"), Value::DoubleValue(0.5));
    assert_eq!(of("request", "number"), Value::IntValue(0));
    assert_eq!(of("fetch", "rte.polls"), Value::IntValue(2));
    assert_ne!(of("order", "thread.id"), of("decode", "thread.id"));
}

#[test]
fn colliding_fields_and_extreme_numbers_all_arrive() {
    let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
    sandbox.launch(&["serve", "--otlp", &collector.url], "awkward-fields").text();
    let spans = collector.spans();
    let of = |name, key| {
        let span = spans.iter().find(|span| span.name.ends_with(name));
        attribute(&span.unwrap().attributes, key)
    };
    let ints = [("at.x", 1), ("at.x#2", 2), ("thread.x", 5), ("thread.id", 6)];
    ints.into_iter().for_each(|(key, int)| assert_eq!(of("clashes", key), Value::IntValue(int)));
    assert_eq!(of("clashes", "thread.id#2"), of("extremes", "thread.id"));
    assert_eq!(of("repeats", "twice#2"), Value::IntValue(2));
    assert_eq!(of("extremes", "wide"), text(&i128::MIN.to_string()));
    assert_eq!(of("extremes", "down"), Value::DoubleValue(f64::NEG_INFINITY));
}

#[test]
fn idle_spans_are_not_pushed_however_long() {
    let (sandbox, collector) = (Sandbox::new().with_simulated_clock(), Collector::start([]));
    let file = sandbox.record("mostly-idle");
    sandbox.rte(&["snapshot", "-o", "run.rte", &file]).text();
    sandbox.rte(&["serve", "run.rte", "--otlp", &collector.url, "--slower-than=20ms"]).text();
    assert_eq!(paths(&collector.spans()), ["work"]);
}

#[test]
fn the_standard_variables_are_honoured_but_only_with_the_flag() {
    let collector = Collector::start([]);
    let sandbox = Sandbox::new()
        .with_env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("{}/base", collector.url))
        .with_env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b")
        .with_env("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "gzip")
        .with_env("OTEL_RESOURCE_ATTRIBUTES", "service.name=loses,zone=a%2Cb,host.name=mine")
        .with_env("OTEL_SERVICE_NAME", "shop");
    let file = sandbox.record("service 1");
    let without_flag = Serving::start(&sandbox, &[sandbox.rings()]);
    without_flag.wait_for(&series(SPAN_COUNT, "request"), 3);
    without_flag.stop().text();
    assert!(collector.received().is_empty());

    sandbox.rte(&["serve", &file, "--otlp"]).text();
    let first = collector.received().remove(0);
    assert_eq!(first.first_line, "POST /base/v1/traces HTTP/1.1");
    let headers = ["x-key", "content-encoding", "content-type"].map(|name| &first.headers[name]);
    assert_eq!(headers, ["a b", "gzip", "application/x-protobuf"]);
    let resource = &first.request.resource_spans[0].resource.as_ref().unwrap().attributes;
    let values = ["service.name", "zone", "host.name", "process.executable.name"];
    let expected = ["shop", "a,b", "mine", "scenario"];
    assert_eq!(values.map(|key| attribute(resource, key)), expected.map(text));
}

#[test]
fn a_slow_tree_under_an_unfinished_span_is_pushed_whole() {
    let (sandbox, collector) = (Sandbox::new().with_simulated_clock(), Collector::start([]));
    let _process = sandbox.start("one-slow-tree 500");
    let flags = ["--otlp", &collector.url, "--slower-than", "1s", "--split-after", "4s"];
    let serving = Serving::start(&sandbox, &[&[sandbox.rings()], &flags[..]].concat());
    let spans = collector.wait_for_spans(2);
    assert_eq!(paths(&spans), ["job", "job>quick-part"]);
    assert_eq!(attribute(&spans[1].attributes, "slow"), Value::BoolValue(true));

    serving.stop().text();
    let spans = collector.spans();
    assert_eq!(paths(&spans), ["job", "job>quick-part", "main"]);
    assert_eq!(attribute(&spans[2].attributes, "rte.outcome"), text("unfinished"));
}

#[test]
fn a_span_with_too_many_descendants_is_split_early() {
    let sandbox = Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "32M");
    let (_process, collector) = (sandbox.start("bulky 6000"), Collector::start([]));
    let flags = [sandbox.rings(), "--otlp", &collector.url, "--split-after", "1h"];
    Serving::start(&sandbox, &flags).wait_for("rte_otlp_sent_spans_total", 6000);
    assert!(collector.spans().iter().all(|span| span.parent_span_id.is_empty()));
}

#[test]
fn spans_without_utc_times_are_counted_and_not_pushed() {
    let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
    let file = OcamlFixture::load().save(&sandbox);
    let run = sandbox.rte(&["serve", &file, "--filter=-*,ml.*", "--otlp", &collector.url]);
    assert!(run.stderr.contains("pushed 0 spans, and dropped others: 1 no_clock"), "{run:#?}");
    assert!(collector.received().is_empty());
}

#[test]
fn tracing_spans_keep_their_declared_parents_and_otel_names() {
    let pushed = |scenario| {
        let (sandbox, collector) = (Sandbox::new(), Collector::start([]));
        sandbox.launch(&["serve", "--otlp", &collector.url], scenario).text();
        paths(&collector.spans())
    };
    assert_eq!(pushed("tracing-tree"), ["batch", "batch>item", "outer", "outer>spawned", "root"]);
    let routes = pushed("tracing-routes");
    assert!(
        ["POST /orders>GET /stock", "Pay"].iter().all(|path| routes.contains(&path.to_string()))
    );
}

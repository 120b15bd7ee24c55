//! Kept incidents in the traces that `rte serve --otlp` pushes.

use opentelemetry_proto::tonic::trace::v1::Span;

use super::{MILLISECOND_NS, in_every_form, simulated};
use crate::serve::collector::Collector;
use crate::support::Serving;

/// Each span as `parent>name milliseconds`, with `kept` if it is marked so. Sorted.
fn summary(spans: &[Span]) -> Vec<String> {
    let describe = |span: &Span| {
        let mut trace = spans.iter().filter(|other| other.trace_id == span.trace_id);
        let parent = match &span.parent_span_id[..] {
            [] => String::new(),
            id => format!("{}>", trace.find(|other| other.span_id == id).unwrap().name),
        };
        let ms = (span.end_time_unix_nano - span.start_time_unix_nano) / MILLISECOND_NS;
        let is_kept = span.attributes.iter().any(|pair| pair.key == "rte.kept");
        format!("{parent}{} {ms}{}", span.name, if is_kept { " kept" } else { "" })
    };
    let mut lines = Vec::from_iter(spans.iter().map(describe));
    lines.sort();
    lines
}

#[test]
fn each_incident_is_one_trace() {
    let sandbox = simulated();
    in_every_form(&sandbox, "slow=500 job=300 traced=20 sleep=10000 wrap slow=200", |source| {
        let collector = Collector::start([]);
        let flags = ["--otlp", &collector.url, "--slower-than", "100ms", "--for", "1ms"];
        sandbox.rte(&[&["serve", source], &flags[..]].concat()).text();
        assert_eq!(
            summary(&collector.spans()),
            [
                "job 300 kept",
                "job>fetch 300 kept",
                "request 200",
                "request 500 kept",
                "request>db.query 200",
                "request>db.query 500 kept"
            ]
        );
    });
}

#[test]
fn a_follower_pushes_each_incident_once_through_repeated_gaps() {
    let (sandbox, collector) = (simulated(), Collector::start([]));
    let steps = "slow=500 wrap interrupted=700 wrap checkpoint sleep=10000 slow=300 checkpoint \
                 job=400 wrap checkpoint";
    let mut live = sandbox.start(&format!("history {steps}"));
    let flags = [sandbox.rings(), "--otlp", &collector.url, "--split-after", "1h"];
    let mut serving = Serving::start(&sandbox, &flags);
    collector.wait_for_spans(2);
    serving.rte.while_stopped(|| live.step());
    collector.wait_for_spans(5);
    live.step();
    collector.wait_for_spans(7);
    serving.rte.while_stopped(|| live.step());
    live.kill();
    serving.wait_for("rte_processes{program=\"scenario\"}", 0);
    serving.stop().text();
    assert_eq!(
        summary(&collector.spans()),
        [
            "import 700 kept",
            "import>parse 0",
            "import>store 700 kept",
            "job 400 kept",
            "job>fetch 400 kept",
            "request 300",
            "request 500 kept",
            "request>db.query 300",
            "request>db.query 500 kept"
        ]
    );
}

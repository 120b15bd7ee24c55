//! Kept incidents in timelines and in the analysis library.

use runtime_events::Cursor;
use runtime_events_analysis::{Outcome, SpanInstance, spans};
use serde_json::json;

use super::{MILLISECOND_NS, in_every_form, recording_with_a_gap, simulated};
use crate::cli::export::trace::{Trace, Viewer};
use crate::support::{Sandbox, named, number};

/// The history keeps the slowest of a kind in each few seconds, hence the sleeps. The last request
/// is in the rings too.
const STEPS: &str = "slow=500 sleep=10000 fail=0 job=300 traced=200 sleep=10000 wrap slow=40";
/// The name and milliseconds of each span that was slow or failed, and whether it is from the history.
const EXPECTED: [(&str, u64, bool); 8] = [
    ("request", 500, true),
    ("db.query", 500, true),
    ("request", 0, true),
    ("job", 300, true),
    ("fetch", 300, true),
    ("render", 200, true),
    ("request", 40, false),
    ("db.query", 40, false),
];

fn slices(trace: &Trace) -> Vec<(&str, u64, bool)> {
    let spans = trace.slices.iter().filter(|slice| ["span", "async"].contains(&&*slice.category));
    let spans = spans.map(|slice| {
        (&*slice.name, slice.duration_ns / MILLISECOND_NS, !slice.args["rte_kept"].is_null())
    });
    spans.collect()
}

/// In the order in which they began.
fn instances(sandbox: &Sandbox, source: &str) -> Vec<SpanInstance> {
    let cursor = match source.parse::<u32>() {
        Ok(pid) => Cursor::open(format!("{}/{pid}.events", sandbox.rings())),
        Err(_) => Cursor::open(sandbox.path(source)),
    };
    let mut instances = Vec::from_iter(spans(cursor.unwrap()).map(Result::unwrap));
    instances.sort_by_key(|span| span.begin_ns);
    instances
}

fn summary(instances: &[SpanInstance]) -> Vec<(&str, u64, bool)> {
    instances
        .iter()
        .map(|span| (&*span.name, span.duration_ns / MILLISECOND_NS, span.kept))
        .collect()
}

fn each_incident_is_drawn_once(viewer: Viewer) {
    let sandbox = simulated();
    in_every_form(&sandbox, STEPS, |source| {
        let trace = viewer.load(&sandbox, &[source]);
        assert_eq!(slices(&trace), EXPECTED);
        let requests = trace.named("span", "request");
        assert_eq!(
            [&requests[0].args["route"], &requests[1].args["rte_outcome"]],
            ["/slow", "failed"]
        );
        assert_eq!(trace.only("async", "render").args["page"], "home");
    });
}

fn a_span_that_ended_in_a_gap_is_drawn_once_and_whole(viewer: Viewer) {
    let sandbox = simulated();
    let file = recording_with_a_gap(&sandbox, "interrupted=700 wrap", "store");
    assert_eq!(
        slices(&viewer.load(&sandbox, &[file])),
        [("start-up", 0, false), ("import", 700, true), ("parse", 0, false), ("store", 700, true)]
    );
}

#[test]
fn a_timeline_has_each_incident_once() {
    each_incident_is_drawn_once(Viewer::Plain);
}

#[test]
fn a_timeline_has_a_span_that_ended_in_a_gap_once_and_whole() {
    a_span_that_ended_in_a_gap_is_drawn_once_and_whole(Viewer::Plain);
}

#[test]
#[ignore = "needs Perfetto's trace processor"]
fn perfetto_shows_each_incident_once() {
    for viewer in [Viewer::Perfetto("pftrace"), Viewer::Perfetto("json")] {
        each_incident_is_drawn_once(viewer);
        a_span_that_ended_in_a_gap_is_drawn_once_and_whole(viewer);
    }
}

#[test]
fn a_time_window_selects_incidents() {
    let sandbox = simulated();
    let file = sandbox.record("history slow=500 sleep=60000 job=300 sleep=60000 traced=200 wrap");
    let load = |window: &[&str]| Viewer::Plain.load(&sandbox, &[&[&*file], window].concat());
    assert_eq!(slices(&load(&["--since", "30s"])), [("render", 200, true)]);
    assert_eq!(
        slices(&load(&["--from", "-90s", "--to", "-30s"])),
        [("job", 300, true), ("fetch", 300, true)]
    );
    assert_eq!(slices(&load(&["--to", "-90s"])), [("request", 500, true), ("db.query", 500, true)]);
}

#[test]
fn the_library_yields_each_incident_once() {
    let sandbox = simulated();
    in_every_form(&sandbox, STEPS, |source| {
        let found = instances(&sandbox, source);
        assert_eq!(summary(&found), EXPECTED);
        assert_eq!([found[1].parent, found[4].parent], [Some(found[0].id), Some(found[3].id)]);
        assert_eq!((found[2].outcome, found[3].polls), (Outcome::Failed, Some(2)));
        let request = serde_json::to_value(&found[0]).unwrap();
        assert_eq!(
            [&request["fields"], &request["kept"]],
            [&json!({"route": "/slow", "tenant": 7}), &json!(true)]
        );
    });
}

#[test]
fn an_incident_that_is_partly_in_the_rings_has_each_span_once() {
    for (steps, expected) in [
        ("job-around-wrap=50", &[("job", false), ("fetch", false)][..]),
        ("batch-around-wrap=50", &[("batch", false), ("request", true), ("db.query", true)]),
        // The other thread's ring has not wrapped.
        ("slow-elsewhere=50 wrap", &[("request", false), ("db.query", false)]),
    ] {
        let sandbox = simulated();
        let found = instances(&sandbox, &sandbox.record(&format!("history {steps}")));
        assert_eq!(Vec::from_iter(found.iter().map(|span| (&*span.name, span.kept))), expected);
        assert!(
            found[0].fields.is_some() && found[0].duration_ns > 50 * MILLISECOND_NS,
            "{found:#?}"
        );
    }
}

#[test]
fn a_span_that_ended_in_a_gap_is_still_the_parent_of_what_was_read() {
    let sandbox = simulated();
    let found =
        instances(&sandbox, recording_with_a_gap(&sandbox, "interrupted=700 wrap", "store"));
    assert_eq!(
        summary(&found[1..]),
        [("import", 700, true), ("parse", 0, false), ("store", 700, true)]
    );
    assert_eq!([found[2].parent, found[3].parent], [Some(found[1].id); 2]);
}

#[test]
fn a_span_that_ended_in_a_gap_and_was_not_kept_is_reported_as_lost() {
    let sandbox = simulated();
    let found = instances(&sandbox, recording_with_a_gap(&sandbox, "interrupted=0 wrap", "store"));
    let outcomes = Vec::from_iter(found[1..].iter().map(|span| (&*span.name, span.outcome)));
    assert_eq!(
        outcomes,
        [("import", Outcome::Lost), ("parse", Outcome::Done), ("store", Outcome::Lost)]
    );
}

#[test]
fn the_history_adds_nothing_to_the_records_read_or_lost() {
    // The start-up span, two requests with a query each, and the ticks.
    const WRITTEN: u64 = 2 + 2 * 4 + 10_000;
    let sandbox = simulated();
    in_every_form(&sandbox, "slow=500 wrap slow=40", |source| {
        let stats = sandbox.rte(&["stats", "--json", source]).json();
        assert_eq!(number(&stats["records"]) + number(&stats["lost"]), WRITTEN);
        assert_eq!(named(&stats["spans"], "request")["count"], 1);
    });
}

//! The reports, alone and from one shared pass.

use runtime_events_analysis::{Explain, Lifetime, Stacks, Stats, analyze, spans};
use serde::Serialize;

use crate::ring_file::{Ring, cursor};

/// Twenty instances of `a` around `b` and `c`. In one of them, `c` takes 200 µs instead of 1 µs.
fn one_slow_request() -> Ring {
    let mut ring = Ring::new(1);
    for request in 1..=20 {
        let begin = request * 1_000_000;
        let end = begin + if request == 13 { 202_000 } else { 3000 };
        ring.begin("a", begin).span("b", begin + 1, begin + 1000).span("c", begin + 2000, end);
        ring.end("a", begin, end + 1);
    }
    ring
}

fn json(report: &(impl Serialize + Send + 'static)) -> String {
    serde_json::to_string(report).unwrap()
}

#[test]
fn explain_follows_the_extra_time_to_the_child_that_took_it() {
    let report = analyze(cursor(&[&one_slow_request()]), Explain::new()).unwrap();
    let [finding] = &report.findings[..] else { panic!("{report:?}") };
    assert_eq!(Vec::from_iter(finding.path.iter().map(|step| &step.label.name)), ["a", "c"]);
    assert_eq!((finding.instance.begin_ns, finding.cause.ns), (13_000_000, 200_000));
    assert!(finding.verdict.starts_with("`a` took 202 µs instead of 3.0"), "{}", finding.verdict);

    let chosen = analyze(cursor(&[&one_slow_request()]), Explain::new().spans("b").top(1)).unwrap();
    assert_eq!((chosen.instances, &*chosen.findings[0].instance.label.name), (20, "b"));
}

#[test]
fn a_shared_pass_gives_the_same_reports_as_separate_ones() {
    let mut ring = one_slow_request();
    ring.begin_async("d", 7, 30_000_000).suspend("d", 7, 30_000_000, 30_000_010);
    let open = || cursor(&[&ring]);
    let (stats, explain, stacks) =
        analyze(open(), (Stats::new(), Explain::new(), Stacks::new().last_records(2))).unwrap();
    assert_eq!(json(&stats), json(&analyze(open(), Stats::new()).unwrap()));
    assert_eq!(json(&explain), json(&analyze(open(), Explain::new()).unwrap()));
    assert_eq!(json(&stacks), json(&analyze(open(), Stacks::new().last_records(2)).unwrap()));
    let process = &stacks.processes[0];
    assert_eq!((&*process.async_spans[0].span.name, process.last_records.len()), ("d", 2));
}

#[test]
fn nested_tuples_run_all_four_analyses() {
    let all = ((Stats::new(), Lifetime::new()), (Explain::new().top(1), Stacks::new()));
    assert!(format!("{all:?}").contains("Explain { top: Some(1), .. }"), "{all:?}");
    let ((stats, lifetime), (explain, stacks)) =
        analyze(cursor(&[&one_slow_request()]), all).unwrap();
    assert_eq!((stats.records, lifetime.without_history.len()), (120, 1));
    assert_eq!((explain.findings.len(), stacks.processes.len()), (1, 1));
}

#[test]
fn a_cursor_that_was_partly_read_continues_where_it_stopped() {
    let mut cursor = cursor(&[&one_slow_request()]);
    assert_eq!(cursor.read().unwrap().unwrap().name(), "a");
    let instances: Vec<_> = spans(cursor).map(Result::unwrap).collect();
    let partial = instances.iter().filter(|span| span.partial);
    assert_eq!(Vec::from_iter(partial.map(|span| (&*span.name, span.duration_ns))), [("a", 3001)]);
    assert_eq!(instances.len(), 60);
}

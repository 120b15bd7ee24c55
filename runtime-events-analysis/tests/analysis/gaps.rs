//! Spans whose records were partly lost.

use runtime_events_analysis::{Stats, analyze, spans};

use crate::ring_file::{Ring, cursor, describe};

#[test]
fn a_span_whose_begin_was_overwritten_keeps_its_duration_and_its_children() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).span("d", 110, 120).wrap(500, &[("a", 100)]);
    ring.span("b", 510, 530).end("a", 100, 600);
    assert_eq!(describe(&[&ring]), ["b 510..530 self=20 in a", "a 100..600 self=80 ~"]);
}

#[test]
fn a_span_that_ended_in_a_gap_is_lost_and_the_gap_is_nobodys_self_time() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).begin("b", 110).span("c", 120, 130);
    ring.gap(500, 0, &[("a", 100), ("d", 450)]).end("d", 450, 520).end("a", 100, 600);
    assert_eq!(
        describe(&[&ring]),
        [
            "c 120..130 self=10 in b",
            "b 110..130 self=10 in a lost ~",
            "d 450..520 self=20 in a ~",
            "a 100..600 self=90 ~"
        ]
    );
}

#[test]
fn a_span_too_deep_for_the_sync_record_is_recovered_from_its_end() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).gap(500, 1, &[("a", 100)]).end("b", 300, 540).end("a", 100, 600);
    assert_eq!(describe(&[&ring]), ["b 300..540 self=40 in a ~", "a 100..600 self=60 ~"]);
}

#[test]
fn a_lost_span_is_in_no_statistic_and_the_lost_records_are_counted() {
    let mut ring = Ring::new(1);
    ring.span("a", 10, 20).begin("a", 100).gap(500, 0, &[]).span("a", 510, 540);
    let report = analyze(cursor(&[&ring]), Stats::new()).unwrap();
    let row = &report.spans[0];
    assert_eq!((row.count, row.total_ns, row.unfinished, row.partial), (2, 40, 0, true));
    assert_eq!((report.records, report.lost, report.loss.damaged), (5, 5, 5));

    let mut instances = spans(cursor(&[&ring]));
    assert_eq!((instances.by_ref().count(), instances.lost()), (3, 5));
}

#[test]
fn a_suspended_span_may_have_ended_in_another_rings_gap() {
    let (mut first, mut second) = (Ring::new(1), Ring::new(2));
    first.begin_async("a", 7, 100).suspend("a", 7, 100, 110);
    first.begin_async("b", 8, 600).suspend("b", 8, 600, 610);
    second.span("c", 50, 60).gap(500, 0, &[]).span("c", 690, 700);
    assert_eq!(
        describe(&[&first, &second])[2..],
        ["a 100..110 self=10 lost ~", "b 600..700 self=10 unfinished"]
    );
}

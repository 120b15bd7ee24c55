//! Sync spans in a ring that lost nothing.

use runtime_events_analysis::{Stats, analyze};

use crate::ring_file::{FAILED, Ring, cursor, describe, instances};

#[test]
fn a_child_takes_its_time_out_of_its_parents_self_time() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).span("b", 110, 140).begin("c", 150).span("b", 160, 165);
    ring.end_with(FAILED, "c", 150, 170).end("a", 100, 200);
    assert_eq!(
        describe(&[&ring]),
        [
            "b 110..140 self=30 in a",
            "b 160..165 self=5 in c",
            "c 150..170 self=15 in a failed",
            "a 100..200 self=50"
        ]
    );
}

#[test]
fn a_span_that_outlives_its_parent_moves_to_the_grandparent() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).begin("b", 110).begin("c", 120).end("b", 110, 130);
    ring.span("d", 140, 145).end("c", 120, 150).end("a", 100, 200);
    assert_eq!(
        describe(&[&ring]),
        [
            "b 110..130 self=10 in a",
            "d 140..145 self=5 in c",
            "c 120..150 self=25 in a",
            "a 100..200 self=60"
        ]
    );
}

#[test]
fn recursion_counts_once_in_the_total_but_an_overlapping_successor_counts_in_full() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).begin("c", 105).span("a", 110, 150).end("c", 105, 155).end("a", 100, 200);
    ring.begin("b", 300).begin("b", 310).end("b", 300, 320).end("b", 310, 350);
    let report = analyze(cursor(&[&ring]), Stats::new()).unwrap();
    let totals =
        Vec::from_iter(report.spans.iter().map(|row| (&*row.name, row.count, row.total_ns)));
    assert_eq!(totals, [("a", 2, 100), ("b", 2, 60), ("c", 1, 50)]);
}

#[test]
fn spans_that_never_end_last_until_the_processs_last_record() {
    let (mut stuck, mut busy) = (Ring::new(1), Ring::new(2));
    stuck.begin("a", 100).begin("b", 110);
    busy.span("c", 400, 500);
    assert_eq!(
        describe(&[&stuck, &busy]),
        [
            "c 400..500 self=100",
            "b 110..500 self=390 in a unfinished",
            "a 100..500 self=10 unfinished"
        ]
    );
}

#[test]
fn the_next_owner_of_a_ring_inherits_no_open_span() {
    let mut ring = Ring::new(1);
    ring.begin("a", 100).span("b", 110, 120).change_owner(2, 300).span("c", 310, 320);
    assert_eq!(
        describe(&[&ring]),
        ["b 110..120 self=10 in a", "a 100..120 self=10 unfinished", "c 310..320 self=10"]
    );
    assert_eq!(Vec::from_iter(instances(&[&ring]).iter().map(|span| span.tid)), [1, 1, 2]);
}

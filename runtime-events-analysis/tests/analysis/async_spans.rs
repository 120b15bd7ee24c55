//! Async spans, put together from their polls.

use runtime_events_analysis::{Stats, analyze};

use crate::ring_file::{Ring, cursor, describe, instances};

/// The last poll is in the first ring, so that reading a block at a time meets the end first.
fn polled_on_two_threads() -> [Ring; 2] {
    let (mut first, mut second) = (Ring::new(1), Ring::new(2));
    first.span("d", 5, 6).resume("a", 7, 300).end_async("a", 300, 320, [7, 220, 50, 2]);
    second.begin_async("a", 7, 100).span("b", 110, 115).suspend("a", 7, 100, 130);
    [first, second]
}

#[test]
fn polls_on_two_threads_make_one_instance() {
    let [first, second] = &polled_on_two_threads();
    assert_eq!(describe(&[first, second])[1..], ["b 110..115 self=5 in a", "a 100..320 self=45"]);
    let whole = instances(&[first, second]).pop().unwrap();
    assert_eq!((whole.busy_ns, whole.polls, whole.tid), (Some(50), Some(2), 1));
}

#[test]
fn an_end_that_is_read_before_the_first_poll_waits_for_it() {
    let [first, second] = &polled_on_two_threads();
    let row = analyze(cursor(&[first, second]), Stats::new()).unwrap().spans.remove(0);
    assert_eq!((&*row.name, row.count, row.self_ns, row.partial), ("a", 1, 45, false));
}

#[test]
fn a_dropped_future_ends_outside_any_poll() {
    let mut ring = Ring::new(1);
    ring.begin_async("a", 7, 100).suspend("a", 7, 100, 110);
    ring.begin("b", 200).cancel("a", 210, [7, 110, 10, 1]).end("b", 200, 220);
    assert_eq!(describe(&[&ring]), ["a 100..210 self=10 cancelled", "b 200..220 self=20"]);
}

#[test]
fn a_span_whose_first_poll_was_overwritten_takes_its_totals_from_its_end() {
    let mut ring = Ring::new(1);
    ring.begin_async("a", 7, 100).suspend("a", 7, 100, 130).wrap(250, &[]);
    ring.resume("a", 7, 300).end_async("a", 300, 320, [7, 220, 50, 2]);
    assert_eq!(describe(&[&ring]), ["a 100..320 self=20 ~"]);
}

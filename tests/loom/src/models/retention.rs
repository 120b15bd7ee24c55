//! Two threads offer incidents of one kind to an index that has a single way.

use std::rc::Rc;

use crate::atomics::{AtomicU64, Relaxed, zeros};
use crate::explore::{Model, assert_every_ordering_is_needed};
use crate::history::retention::{Class, Offer, Retention};

const FASTER: u64 = 5_000_000;
const SLOWER: u64 = FASTER + 100_000;
const EMPTY: u64 = 0;
const NOT_WANTED: u64 = 1;
const REFUSED: u64 = 2;

/// Writes the duration to entry `index`. Returns what it read in the entry that it replaced.
fn offer(words: &[AtomicU64], entries: &[AtomicU64], index: u32, duration_ns: u64) -> u64 {
    let offer = Offer { shape: 1, class: Class::Unusual, duration_ns, time_ns: 1 << 40 };
    let mut outcome = NOT_WANTED;
    let is_handled = Retention::new(words).offer(offer, |replaced| {
        outcome = replaced.map_or(EMPTY, |replaced| entries[replaced as usize].load(Relaxed));
        entries[index as usize].store(duration_ns, Relaxed);
        Some(index)
    });
    if is_handled { outcome } else { REFUSED }
}

static RIVALS: Model = Model {
    preemptions: Some(1),
    run: |order| {
        let (words, entries) = (zeros(Retention::words_for(1)), zeros(2));
        let offerer = |index, duration_ns| {
            let (words, entries) = (Rc::clone(&words), Rc::clone(&entries));
            move || offer(&words, &entries, index, duration_ns)
        };
        let (faster, slower) = order.race(offerer(0, FASTER), offerer(1, SLOWER));
        Some(vec![faster, slower])
    },
    expected: || {
        let outcomes = [[EMPTY, FASTER], [NOT_WANTED, EMPTY], [EMPTY, REFUSED], [REFUSED, EMPTY]];
        outcomes.map(|outcome| Some(outcome.into())).into()
    },
};

#[test]
fn a_way_has_one_writer_at_a_time_and_that_needs_every_ordering() {
    assert_every_ordering_is_needed(&[&RIVALS], &[shipped!("producer/file/history/retention.rs")]);
}

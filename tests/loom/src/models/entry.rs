//! A reader copies an entry while its writer fills it, and then replaces it.

use std::rc::Rc;

use crate::atomics::zeros;
use crate::explore::{Model, STALE_LOADS_ONLY, assert_every_ordering_is_needed};
use crate::format::history::entry;

static REWRITING: Model = Model {
    preemptions: STALE_LOADS_ONLY,
    run: |order| {
        let words = zeros(3);
        let shared = Rc::clone(&words);
        let write = move || [[1, 10], [2, 20]].map(|contents| entry::write(&shared, contents));
        let read = move || {
            let mut copy = vec![0; 2];
            entry::read(&words, &mut copy).then_some(copy)
        };
        order.race(write, read).1
    },
    expected: || vec![None, Some(vec![1, 10]), Some(vec![2, 20])],
};

#[test]
fn an_accepted_entry_is_whole_and_needs_every_ordering() {
    assert_every_ordering_is_needed(&[&REWRITING], &[shipped!("format/history/entry.rs")]);
}

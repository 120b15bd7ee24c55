//! Loom's atomics, with a way to make the fence or store on one line of source `Relaxed`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::atomic::Ordering;
pub(crate) use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(crate) type Line = (&'static str, u32);

// Loom runs all the threads of a model on the test's thread.
thread_local! {
    pub(crate) static WEAKENED: Cell<Option<Line>> = const { Cell::new(None) };
    /// The source lines that have used an ordering stronger than `Relaxed`.
    pub(crate) static ORDERED: RefCell<BTreeSet<Line>> = const { RefCell::new(BTreeSet::new()) };
}

#[track_caller]
fn in_effect(ordering: Ordering) -> Ordering {
    let line = (Location::caller().file(), Location::caller().line());
    if ordering != Relaxed {
        ORDERED.with_borrow_mut(|lines| lines.insert(line));
    }
    if WEAKENED.get() == Some(line) { Relaxed } else { ordering }
}

#[track_caller]
pub(crate) fn fence(ordering: Ordering) {
    if in_effect(ordering) != Relaxed {
        loom::sync::atomic::fence(ordering);
    }
}

#[derive(Default)]
pub(crate) struct AtomicU64(loom::sync::atomic::AtomicU64);

impl AtomicU64 {
    #[track_caller]
    pub(crate) fn load(&self, ordering: Ordering) -> u64 {
        self.0.load(in_effect(ordering))
    }

    #[track_caller]
    pub(crate) fn store(&self, value: u64, ordering: Ordering) {
        self.0.store(value, in_effect(ordering));
    }
}

pub(crate) fn append_words(copy: &mut Vec<u64>, words: &[AtomicU64]) {
    copy.extend(words.iter().map(|word| word.load(Relaxed)));
}

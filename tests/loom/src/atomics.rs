//! Loom's atomics, with a way to make the fence or access on one line of source `Relaxed`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::Location;
use std::rc::Rc;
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

macro_rules! atomic {
    ($name:ident, $int:ty) => {
        #[derive(Default)]
        pub(crate) struct $name(loom::sync::atomic::$name);

        #[allow(dead_code, reason = "each width is used for some of the operations")]
        impl $name {
            #[track_caller]
            pub(crate) fn load(&self, ordering: Ordering) -> $int {
                self.0.load(in_effect(ordering))
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $int, ordering: Ordering) {
                self.0.store(value, in_effect(ordering));
            }

            #[track_caller]
            pub(crate) fn fetch_add(&self, value: $int, ordering: Ordering) -> $int {
                self.0.fetch_add(value, in_effect(ordering))
            }

            #[track_caller]
            pub(crate) fn fetch_or(&self, bits: $int, ordering: Ordering) -> $int {
                self.0.fetch_or(bits, in_effect(ordering))
            }

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                old: $int,
                new: $int,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$int, $int> {
                self.0.compare_exchange(old, new, in_effect(success), in_effect(failure))
            }
        }
    };
}

atomic!(AtomicU32, u32);
atomic!(AtomicU64, u64);

/// New words for one execution of a model, which its threads can share.
pub(crate) fn zeros(count: usize) -> Rc<[AtomicU64]> {
    (0..count).map(|_| AtomicU64::default()).collect()
}

pub(crate) fn append_words(copy: &mut Vec<u64>, words: &[AtomicU64]) {
    copy.extend(words.iter().map(|word| word.load(Relaxed)));
}

//! The conversion from counter ticks to time that all threads share.
//!
//! Each thread's own reading of the clocks errs by tens of nanoseconds, which is longer than one
//! core takes to hand work to another. Threads that convert alike give an effect a later timestamp
//! than its cause.

use std::hint;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

/// How often to look for the end of another thread's update. That thread may be stopped, or have
/// been left behind by a fork, so it is not waited for.
const TRIES: usize = 32;

/// The time is `ns` at `ticks`, and advances by `rate` for each tick.
#[derive(Clone, Copy, Default)]
pub(super) struct Conversion {
    pub(super) ticks: u64,
    pub(super) ns: u64,
    pub(super) rate: u64,
}

/// A [`Conversion`] behind a sequence number, which is odd during an update.
#[derive(Default)]
pub(crate) struct SharedConversion {
    sequence: AtomicU64,
    words: [AtomicU64; 3],
}

impl SharedConversion {
    pub(super) const fn new() -> Self {
        Self { sequence: AtomicU64::new(0), words: [const { AtomicU64::new(0) }; 3] }
    }

    /// The conversion and its sequence number, unless an update takes too long.
    pub(super) fn load(&self) -> Option<(Conversion, u64)> {
        (0..TRIES).find_map(|_| {
            // ORDERING: pairs with the last store in `replace`, so that its words are seen.
            let sequence = self.sequence.load(Acquire);
            let [ticks, ns, rate] = self.words.each_ref().map(|word| word.load(Relaxed));
            // ORDERING: pairs with the fence in `replace`. If a word came from a later update, the
            // load below sees that update's number.
            fence(Acquire);
            if sequence % 2 == 0 && self.sequence.load(Relaxed) == sequence {
                return Some((Conversion { ticks, ns, rate }, sequence));
            }
            hint::spin_loop();
            None
        })
    }

    /// Replaces the conversion that had this sequence number, unless another thread already has.
    pub(super) fn replace(&self, sequence: u64, Conversion { ticks, ns, rate }: Conversion) {
        if self.sequence.compare_exchange(sequence, sequence + 1, Relaxed, Relaxed).is_ok() {
            // ORDERING: both pair with the accesses in `load`.
            fence(Release);
            self.words
                .iter()
                .zip([ticks, ns, rate])
                .for_each(|(word, new)| word.store(new, Relaxed));
            self.sequence.store(sequence + 2, Release);
        }
    }
}

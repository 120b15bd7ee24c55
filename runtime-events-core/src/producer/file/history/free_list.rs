//! A lock-free stack of free indexes. The loom models compile this file.

use crate::atomics::{Acquire, AtomicU64, Relaxed, Release};

/// The top has a count of its changes above an index plus one. So an exchange fails even if the
/// same index has been popped and pushed again.
const CHANGE: u64 = 1 << 24;

pub(crate) struct FreeList<'a> {
    top: &'a AtomicU64,
    /// For each index in the stack, the one below it plus one, or 0.
    below: &'a [AtomicU64],
}

impl<'a> FreeList<'a> {
    pub(crate) fn words_for(indexes: usize) -> usize {
        1 + indexes
    }

    /// An empty list in `words`, which must be zeros.
    pub(crate) fn new(words: &'a [AtomicU64]) -> Self {
        Self { top: &words[0], below: &words[1..] }
    }

    /// Adds indexes that the caller owns.
    pub(crate) fn push(&self, indexes: &[u32]) {
        let (Some(&first), Some(&last)) = (indexes.first(), indexes.last()) else { return };
        for pair in indexes.windows(2) {
            self.below[pair[0] as usize].store(u64::from(pair[1]) + 1, Relaxed);
        }
        let mut top = self.top.load(Relaxed);
        loop {
            self.below[last as usize].store(top % CHANGE, Relaxed);
            // ORDERING: pairs with the Acquire in `pop`, so that the next owner sees the links, and
            // all that the last owner wrote.
            match self.top.compare_exchange(top, next(top, u64::from(first) + 1), Release, Relaxed)
            {
                Ok(_) => return,
                Err(newer) => top = newer,
            }
        }
    }

    /// Fills the start of `indexes`, and returns how many the caller now owns.
    pub(crate) fn pop(&self, indexes: &mut [u32]) -> usize {
        loop {
            // ORDERING: pairs with the Release in `push`.
            let top = self.top.load(Acquire);
            let (mut rest, mut count) = (top % CHANGE, 0);
            while rest != 0 && count < indexes.len() {
                indexes[count] = rest as u32 - 1;
                rest = self.below[rest as usize - 1].load(Relaxed);
                count += 1;
            }
            let take = || self.top.compare_exchange(top, next(top, rest), Relaxed, Relaxed).is_ok();
            if count == 0 || take() {
                return count;
            }
        }
    }
}

fn next(top: u64, link: u64) -> u64 {
    (top - top % CHANGE).wrapping_add(CHANGE) | link
}

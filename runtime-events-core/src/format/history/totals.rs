//! The totals of each span since the process began.
//!
//! The area consists of cells. A *tally* names a span and a key, and has a histogram that all
//! threads share. A *row* is one ring's own part of a tally, so that counting needs no atomic
//! read-modify-write. The first word of each is stored last, and says which of the two it is.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use crate::format::WORD_BYTES;

pub(crate) const CELL_WORDS: usize = 32;
pub(crate) const CELL_BYTES: usize = CELL_WORDS * WORD_BYTES;
/// The buckets of a tally's histogram. The last holds all from about 12 days up.
pub const BUCKETS: usize = 384;
pub(crate) const TALLY_CELLS: usize = 1 + BUCKETS / CELL_WORDS;
const ROW_BUCKETS: usize = 176;
/// Shorter durations are in a row's buckets.
pub(crate) const ROW_LIMIT_NS: u64 = bucket_start_ns(ROW_BUCKETS);
/// There are 2³ buckets for each power of two.
const PRECISION: u32 = 3;

/// The high half of a cell's first word. A count in a histogram never gets that large.
pub(crate) mod mark {
    /// The low half has the event id, and from bit 16 up the [`KeyKind`](super::super::key::KeyKind).
    pub(crate) const TALLY: u64 = 0xf7a1_0001 << 32;
    /// The low half is the index of the tally's cell.
    pub(crate) const ROW: u64 = 0xf7a1_0002 << 32;
    pub(crate) const MASK: u64 = u64::MAX << 32;
}

/// Indexes of a tally's words.
pub(crate) mod tally {
    use std::ops::Range;

    /// NUL-padded text.
    pub(crate) const KEY: Range<usize> = 4..super::CELL_WORDS;
    pub(crate) const HISTOGRAM: usize = super::CELL_WORDS;
}

#[inline(always)]
pub const fn bucket_of(ns: u64) -> usize {
    let shift = (ns | 1 << PRECISION).ilog2() - PRECISION;
    ((shift as usize) << PRECISION) + (ns >> shift) as usize
}

const fn bucket_start_ns(bucket: usize) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1);
    ((bucket - (shift << PRECISION)) as u64) << shift
}

/// The duration that stands for a bucket. All others in it are within 7%.
pub const fn bucket_middle_ns(bucket: usize) -> u64 {
    (bucket_start_ns(bucket) + bucket_start_ns(bucket + 1) - 1) / 2
}

/// One ring's part of a tally. Only the ring's owner writes to it.
#[repr(C)]
pub(crate) struct Row {
    pub(crate) mark: AtomicU64,
    pub(crate) count: AtomicU64,
    /// The sum of the durations: its low word, then its high word.
    pub(crate) sum_ns: [AtomicU64; 2],
    pub(crate) max_ns: AtomicU64,
    /// The bucket of the last short duration, which is counted only when the next one comes. That
    /// keeps the store's address from waiting for the clock. So bucket 0 has one count too many.
    pub(crate) last_bucket: AtomicU64,
    /// The part of the sum that was inside another instance of the same span.
    pub(crate) repeated_ns: AtomicU64,
    /// Instances that were cancelled, panicked and failed, in the order of a record's flags.
    pub(crate) outcomes: [AtomicU64; 3],
    /// A count that wraps around adds 256 to the tally's histogram.
    pub(crate) buckets: [AtomicU8; ROW_BUCKETS],
}

impl Row {
    pub(crate) fn in_cell(cell: &[AtomicU64; CELL_WORDS]) -> &Self {
        const { assert!(size_of::<Self>() == CELL_BYTES && align_of::<Self>() == WORD_BYTES) };
        // SAFETY: size and alignment match, and any bits are valid atomics. Once a cell is a row,
        // its buckets are accessed only as bytes.
        unsafe { &*std::ptr::from_ref(cell).cast() }
    }

    /// Counts a duration, but not in any bucket.
    #[inline(always)]
    pub(crate) fn add(&self, ns: u64) {
        let (sum_ns, has_wrapped) = self.sum_ns[0].load(Relaxed).overflowing_add(ns);
        self.sum_ns[0].store(sum_ns, Relaxed);
        if has_wrapped {
            increase(&self.sum_ns[1], 1);
        }
        if ns > self.max_ns.load(Relaxed) {
            self.max_ns.store(ns, Relaxed);
        }
        // ORDERING: pairs with the Acquire fence after a reader's copy of the totals. A reader that
        // saw this count also sees the span's end in the ring, and so does not count it twice.
        self.count.store(self.count.load(Relaxed).wrapping_add(1), Release);
    }

    /// Does both `add` and `add_to_bucket`.
    #[inline(always)]
    pub(crate) fn add_short(&self, ns: u64) -> Option<usize> {
        self.add(ns);
        self.add_to_bucket(ns)
    }

    /// Puts a duration below [`ROW_LIMIT_NS`] in its bucket. Returns a bucket that has wrapped.
    #[inline(always)]
    pub(crate) fn add_to_bucket(&self, ns: u64) -> Option<usize> {
        let earlier = self.last_bucket.load(Relaxed) as usize;
        self.last_bucket.store(bucket_of(ns) as u64, Relaxed);
        let bucket = self.buckets.get(earlier)?;
        let count = bucket.load(Relaxed).wrapping_add(1);
        bucket.store(count, Relaxed);
        (count == 0).then_some(earlier)
    }
}

/// Adds to a word that has only one writer.
#[inline(always)]
pub(crate) fn increase(word: &AtomicU64, amount: u64) {
    word.store(word.load(Relaxed).saturating_add(amount), Relaxed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_duration_is_within_7_percent_of_its_buckets_middle() {
        for bucket in 0..BUCKETS {
            let (first, last) = (bucket_start_ns(bucket), bucket_start_ns(bucket + 1) - 1);
            assert_eq!((bucket_of(first), bucket_of(last)), (bucket, bucket));
            for ns in [first, last] {
                assert!(bucket_middle_ns(bucket).abs_diff(ns) * 100 <= ns * 7, "{ns}");
            }
        }
    }
}

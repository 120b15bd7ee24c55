//! Limits how often wakes take native frames.
//!
//! Each kind of wake has an allowance of its own, so that a common long wait, such as that of idle
//! connections, leaves frames for a rare one. All together get 128 stacks a second.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A wait's class is that of the first limit above its length.
const CLASS_LIMITS_MS: [u64; 7] = [10, 20, 40, 80, 160, 640, 2560];
const KINDS_PER_CLASS: usize = 16;
const INTERVAL_NS: u64 = 1 << 30;
const BURST: u64 = 16;
const TAG_MASK: u64 = 0xffff;

/// An allowance is the time by which it will be full again, with its kind's tag in the low bits.
type Class = [AtomicU64; KINDS_PER_CLASS];

static CLASSES: [Class; CLASS_LIMITS_MS.len() + 1] =
    [const { [const { AtomicU64::new(0) }; KINDS_PER_CLASS] }; CLASS_LIMITS_MS.len() + 1];

/// Uses up one stack for the kind of wake with this hash, if it has one left.
pub(super) fn take(hash: u64, waited_ns: u64, now_ns: u64) -> bool {
    let class = &CLASSES[CLASS_LIMITS_MS.partition_point(|&ms| ms * 1_000_000 <= waited_ns)];
    let (tag, all) = (hash >> 48, class.iter().map(|word| (word, word.load(Relaxed))));
    // A new kind takes over the allowance that has the most left.
    let own = all.min_by_key(|&(_, seen)| (seen & TAG_MASK != tag, seen));
    own.is_some_and(|(word, seen)| {
        let full_at_ns = (seen.max(now_ns) & !TAG_MASK) + INTERVAL_NS;
        full_at_ns <= now_ns + BURST * INTERVAL_NS
            && word.compare_exchange(seen, full_at_ns | tag, Relaxed, Relaxed).is_ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const START_NS: u64 = 1 << 60;

    /// How many stacks are taken in 60 intervals, by this many kinds that each wake constantly.
    fn stacks_of(kinds: u64, waited_ns: u64) -> u64 {
        let times = (0..60 * 128).map(|step| START_NS + step * INTERVAL_NS / 128);
        let wakes = times.flat_map(|ns| (1..=kinds).map(move |kind| (kind << 48, ns)));
        wakes.filter(|&(hash, ns)| take(hash, waited_ns, ns)).count() as u64
    }

    #[test]
    fn common_wakes_get_a_stack_a_second_and_leave_those_of_a_rare_one() {
        let (rare, end_ns) = (u64::MAX, START_NS + 60 * INTERVAL_NS - 1);
        assert_eq!(stacks_of(15, 300 * MS), 15 * (BURST + 59));
        assert!(take(rare, 300 * MS, end_ns));
        assert_eq!(stacks_of(100, 6 * MS), KINDS_PER_CLASS as u64 * (BURST + 59));
        assert!(!take(rare, 6 * MS, end_ns) && take(rare, 12 * MS, end_ns));
    }
}

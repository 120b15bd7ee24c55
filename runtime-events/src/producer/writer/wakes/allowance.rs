//! Limits how often wakes take native frames.
//!
//! Each kind of wake has an allowance of its own, so that a common long wait, such as that of idle
//! connections, leaves frames for a rare one. All together get 128 stacks a second.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const BUCKET_BITS: u32 = 7;
const INTERVAL_NS: u64 = 1_000_000_000;
const BURST: u64 = 16;

/// For each bucket, the time by which it will be full again.
static FULL_AT_NS: [AtomicU64; 1 << BUCKET_BITS] = [const { AtomicU64::new(0) }; 1 << BUCKET_BITS];

/// Uses up one stack of the kind with this hash, if there is one left.
pub(super) fn take(hash: u64, now_ns: u64) -> bool {
    let take_one = |full_at_ns: u64| {
        let full_at_ns = full_at_ns.max(now_ns) + INTERVAL_NS;
        (full_at_ns <= now_ns + BURST * INTERVAL_NS).then_some(full_at_ns)
    };
    let bucket = &FULL_AT_NS[(hash >> (u64::BITS - BUCKET_BITS)) as usize];
    let seen = bucket.load(Relaxed);
    take_one(seen).is_some_and(|new| bucket.compare_exchange(seen, new, Relaxed, Relaxed).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_wake_gets_a_stack_a_second_and_leaves_those_of_a_rare_one() {
        let (common, rare, start_ns) = (0, u64::MAX, 1 << 60);
        let every_ms = (0..60_000).map(|ms| start_ns + ms * 1_000_000);
        assert_eq!(every_ms.filter(|&ns| take(common, ns)).count() as u64, BURST + 59);
        assert!(take(rare, start_ns + 60 * INTERVAL_NS));
    }
}

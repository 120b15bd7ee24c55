//! Decides when to look at a thread that may be blocked, and how much time each look stands for.

use std::sync::Arc;

use runtime_events::tools::{NativeStack, ThreadPosition};
use runtime_events_analysis::records::is_idle;

/// Two looks fit into a stall of 10 ms, and the second takes its stack.
pub(super) const LOOK_PERIOD_NS: u64 = 4_000_000;
/// A long block is looked at again after this fraction of its age, and at least once a second.
const AGE_FRACTION: u64 = 8;
const MAX_PAUSE_NS: u64 = 1_000_000_000;
/// If `rte` was held up for longer, one look says too little about the time since the last.
const MAX_FRESH_WEIGHT_NS: u64 = 100_000_000;
/// A look that comes this long after the last is still in time for most stalls.
pub(super) const TOLERATED_DELAY_NS: u64 = 3 * LOOK_PERIOD_NS;

/// A thread that has a ring.
#[derive(Default)]
pub(super) struct Stall {
    /// The begin of its innermost span or, outside any span, its ring's tail.
    place: (bool, u64),
    tail: u64,
    /// The end of the time that is accounted for.
    seen_ns: u64,
    /// Where it has been blocked at every look since when.
    block: Option<(Arc<NativeStack>, u64)>,
}

impl Stall {
    /// Takes the thread's present position. Returns whether to look at it now.
    pub fn is_due(&mut self, position: &ThreadPosition, now_ns: u64) -> bool {
        let innermost = position.innermost.as_ref();
        let place = innermost.map_or((false, position.tail), |frame| (true, frame.begin_ns));
        if place != self.place || innermost.is_some_and(|frame| is_idle(&frame.event)) {
            *self = Self { place, tail: position.tail, seen_ns: now_ns, block: None };
            return false;
        }
        if std::mem::replace(&mut self.tail, position.tail) != position.tail {
            self.end_block(now_ns);
        }
        let pause_ns = self.pause_ns();
        pause_ns <= LOOK_PERIOD_NS || now_ns >= self.seen_ns + pause_ns
    }

    /// How much longer than it should the thread has gone without a look.
    pub fn lateness_ns(&self, now_ns: u64) -> u64 {
        now_ns.saturating_sub(self.seen_ns + self.pause_ns() + TOLERATED_DELAY_NS)
    }

    pub fn saw_running(&mut self, time_ns: u64) {
        (self.seen_ns, self.block) = (time_ns, None);
    }

    /// Returns the time that this look stands for.
    pub fn saw_blocked(&mut self, time_ns: u64, stack: &Arc<NativeStack>) -> u64 {
        let is_same = self.block.as_ref().is_some_and(|(known, _)| Arc::ptr_eq(known, stack));
        if !is_same {
            self.end_block(time_ns);
            self.block = Some((Arc::clone(stack), time_ns));
        }
        let weight_ns = time_ns.saturating_sub(std::mem::replace(&mut self.seen_ns, time_ns));
        if is_same { weight_ns } else { weight_ns.min(MAX_FRESH_WEIGHT_NS) }
    }

    fn pause_ns(&self) -> u64 {
        let age_ns = self.block.as_ref().map_or(0, |(_, since_ns)| self.seen_ns - since_ns);
        (age_ns / AGE_FRACTION).min(MAX_PAUSE_NS)
    }

    /// The block ended at some time in a long pause, so the pause is credited to nothing.
    fn end_block(&mut self, now_ns: u64) {
        if self.pause_ns() > LOOK_PERIOD_NS {
            self.seen_ns = self.seen_ns.max(now_ns.saturating_sub(LOOK_PERIOD_NS));
        }
        self.block = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// Looks every period, for a thread in no span that is blocked in each stack until its time.
    /// Returns the number of looks and the total weight for each.
    fn follow(blocks: &[u64]) -> Vec<(u64, u64)> {
        let (mut stall, mut now_ns) = (Stall::default(), 1000 * MS);
        let position = ThreadPosition { tid: 1, tail: 7, innermost: None };
        Vec::from_iter(blocks.iter().map(|ms| {
            let (stack, end_ns, mut found) = (Arc::default(), now_ns + ms * MS, (0, 0));
            while now_ns < end_ns {
                if stall.is_due(&position, now_ns) {
                    found = (found.0 + 1, found.1 + stall.saw_blocked(now_ns, &stack));
                }
                now_ns += LOOK_PERIOD_NS;
            }
            found
        }))
    }

    #[test]
    fn a_short_stall_gets_a_look() {
        assert_eq!(follow(&[8]), [(1, 4 * MS)]);
    }

    #[test]
    fn a_long_block_gets_few_looks_that_cover_most_of_it() {
        let [(looks, weight_ns)] = follow(&[60_000])[..] else { unreachable!() };
        assert!(looks < 120, "{looks}");
        assert!((59_000 * MS..=60_000 * MS).contains(&weight_ns), "{weight_ns}");
    }

    #[test]
    fn no_block_gets_the_time_of_the_one_before_it() {
        for first_ms in (4000..5000).step_by(100) {
            let [_, (looks, weight_ns)] = follow(&[first_ms, 700])[..] else { unreachable!() };
            assert!(looks > 0 && weight_ns <= 700 * MS, "{first_ms}: {weight_ns}");
        }
    }
}

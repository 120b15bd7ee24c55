//! When a worker had nothing to do: finely for the recent past, and coarsely for the distant past.

use std::cell::Cell;

use crate::producer::file::history::details::Period;

/// The length of a cell on each level, as a power of two of nanoseconds: 0.13 ms to 34 s.
const CELL_SHIFTS: [u32; 7] = [17, 20, 23, 26, 29, 32, 35];

#[derive(Default)]
pub(super) struct IdleTimes {
    /// When the last park ended, or 0.
    last_ns: Cell<u64>,
    total_ns: Cell<u64>,
    /// Bit `n` is set if the worker was idle in the cell that is `n` before the one with `last_ns`.
    levels: [Cell<u64>; CELL_SHIFTS.len()],
}

fn shifted(bits: u64, cells: u64) -> u64 {
    if cells < u64::BITS.into() { bits << cells } else { 0 }
}

impl IdleTimes {
    pub(super) fn clear(&self) {
        self.last_ns.set(0);
        self.levels.iter().for_each(|level| level.set(0));
    }

    /// Whether the thread records its idle time, so that all other time is busy time.
    pub(super) fn has_parked(&self) -> bool {
        self.last_ns.get() != 0
    }

    pub(super) fn total_ns(&self) -> u64 {
        self.total_ns.get()
    }

    pub(super) fn add(&self, park: Period) {
        let last_ns = self.last_ns.replace(park.end_ns);
        self.total_ns.set(self.total_ns.get() + park.ns());
        for (level, shift) in self.levels.iter().zip(CELL_SHIFTS) {
            let age = |time_ns: u64| (park.end_ns >> shift).saturating_sub(time_ns >> shift);
            let covered = !shifted(u64::MAX, age(park.begin_ns) + 1);
            level.set(shifted(level.get(), age(last_ns)) | covered);
        }
    }

    /// Whether the worker is known to have been idle at some time in a recent `period`.
    pub(super) fn was_idle(&self, period: Period) -> bool {
        let level = CELL_SHIFTS.iter().rposition(|shift| 4 << shift <= period.ns()).unwrap_or(0);
        let shift = CELL_SHIFTS[level];
        let after_last = (self.last_ns.get() >> shift) + 1;
        let at_least = |cell: u64| shifted(u64::MAX, after_last.saturating_sub(cell));
        let inside = at_least(period.end_ns >> shift) & !at_least((period.begin_ns >> shift) + 1);
        self.levels[level].get() & inside != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn period(begin_ms: u64, end_ms: u64) -> Period {
        Period { begin_ns: begin_ms * 1_000_000, end_ns: end_ms * 1_000_000 }
    }

    #[test]
    fn a_park_is_found_only_in_the_periods_that_hold_it() {
        let idle = IdleTimes::default();
        idle.add(period(10_000, 10_001));
        idle.add(period(10_400, 10_401));
        assert!(idle.was_idle(period(9_900, 10_300)) && idle.was_idle(period(10_398, 10_403)));
        for busy in [period(10_002, 10_399), period(9_000, 9_999), period(10_402, 11_000)] {
            assert!(!idle.was_idle(busy));
        }
        idle.add(period(11_000, 90_000));
        assert!(idle.was_idle(period(40_000, 80_000)) && idle.was_idle(period(89_990, 89_999)));
    }
}

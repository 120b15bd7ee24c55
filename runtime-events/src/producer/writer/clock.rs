//! `CLOCK_MONOTONIC` timestamps for the cost of reading the cycle counter.
//!
//! Each thread converts counter ticks to time from an anchor: a reading of both clocks, renewed
//! every millisecond. The counter's rate is measured between anchors and used only while two
//! measurements agree, so a counter that jumps only causes a fallback to the system clock.
//!
//! `benches/instructions` builds with `--cfg stopped_clock`: the anchor never expires and no time
//! passes. The hot path stays the same, but its instruction count no longer depends on the machine.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys;

/// How long an anchor is valid.
const WINDOW_NS: u64 = 1_000_000;
/// The shortest time over which the rate is measured, and between two CPU samples.
pub(crate) const BASELINE_NS: u64 = WINDOW_NS * 9 / 10;
/// An anchor whose two system clock readings differ by more was interrupted, and is discarded.
const MAX_ANCHOR_SPREAD_NS: u64 = 2_000;
/// Two rates agree if they differ by at most one part in this many.
const AGREEMENT: u64 = 1_000;
/// A rate is a fixed-point number of nanoseconds per tick, with this many fraction bits.
const RATE_SHIFT: u32 = 32;

/// The cycle counter and the system clock. Tests substitute faulty ones.
pub(crate) trait Clocks {
    fn ticks(&self) -> u64;
    fn system_ns(&self) -> u64;
    fn is_counter_trusted(&self) -> bool;
    /// A rate that some thread has confirmed, or 0. A new thread uses it before measuring its own.
    fn shared_rate(&self) -> &AtomicU64;
}

pub(crate) struct SystemClocks;

impl Clocks for SystemClocks {
    fn ticks(&self) -> u64 {
        sys::ticks()
    }

    fn system_ns(&self) -> u64 {
        sys::monotonic_ns()
    }

    fn is_counter_trusted(&self) -> bool {
        sys::is_counter_trusted()
    }

    fn shared_rate(&self) -> &AtomicU64 {
        static RATE: AtomicU64 = AtomicU64::new(0);
        &RATE
    }
}

#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    ns: u64,
}

pub(crate) struct Clock {
    anchor: Cell<Anchor>,
    /// 0 while no measured rate can be trusted.
    rate: Cell<u64>,
    /// For how many ticks the anchor is valid. 0 sends every reading to the system clock.
    window: Cell<u64>,
    /// The earliest time that the next record may have.
    next_ns: Cell<u64>,
    baseline: Cell<Option<Anchor>>,
    last_measured: Cell<u64>,
}

impl Clock {
    pub(crate) const fn new() -> Self {
        Self {
            anchor: Cell::new(Anchor { ticks: 0, ns: 0 }),
            rate: Cell::new(0),
            window: Cell::new(0),
            next_ns: Cell::new(0),
            baseline: Cell::new(None),
            last_measured: Cell::new(0),
        }
    }

    /// The time at `ticks`, unless the anchor is too old or the counter ran backwards.
    #[inline(always)]
    pub(crate) fn scale(&self, ticks: u64) -> Option<u64> {
        let anchor = self.anchor.get();
        let elapsed = ticks.wrapping_sub(anchor.ticks);
        (elapsed < self.window.get())
            .then(|| anchor.ns.wrapping_add(elapsed.wrapping_mul(self.rate.get()) >> RATE_SHIFT))
    }

    /// Returns `ns`, raised if necessary to follow the last timestamp. Timestamps strictly
    /// increase, so that a timestamp identifies a record.
    #[inline(always)]
    pub(crate) fn stamp(&self, ns: u64) -> u64 {
        let stamp = ns.max(self.next_ns.get());
        self.next_ns.set(stamp.wrapping_add(1));
        stamp
    }

    /// Invalidates the anchor, so that the next record takes the cold path.
    pub(crate) fn expire(&self) {
        self.window.set(0);
    }

    /// The current time. Renews the anchor if necessary.
    pub(crate) fn read(&self, clocks: &impl Clocks) -> u64 {
        if cfg!(stopped_clock) {
            self.window.set(u64::MAX);
            return 0;
        }
        if !clocks.is_counter_trusted() {
            return clocks.system_ns();
        }
        self.scale(clocks.ticks()).unwrap_or_else(|| self.renew(clocks))
    }

    fn renew(&self, clocks: &impl Clocks) -> u64 {
        let (before, ticks, after) = (clocks.system_ns(), clocks.ticks(), clocks.system_ns());
        let spread = after.wrapping_sub(before);
        self.expire();
        if spread > MAX_ANCHOR_SPREAD_NS {
            return after;
        }
        let anchor = Anchor { ticks, ns: before + spread / 2 };
        self.anchor.set(anchor);
        self.measure_rate(anchor, clocks.shared_rate());
        self.window.set((WINDOW_NS << RATE_SHIFT).checked_div(self.rate.get()).unwrap_or(0));
        anchor.ns
    }

    fn measure_rate(&self, anchor: Anchor, shared: &AtomicU64) {
        let Some(baseline) = self.baseline.get() else {
            self.baseline.set(Some(anchor));
            return self.rate.set(shared.load(Relaxed));
        };
        let ns = anchor.ns.saturating_sub(baseline.ns);
        if ns < BASELINE_NS {
            return;
        }
        let ticks = anchor.ticks.wrapping_sub(baseline.ticks);
        let measured = (u128::from(ns) << RATE_SHIFT).checked_div(ticks.into());
        let measured = measured.and_then(|rate| u64::try_from(rate).ok()).unwrap_or(0);
        let agrees = |other: u64| measured != 0 && measured.abs_diff(other) <= measured / AGREEMENT;
        let previous = self.last_measured.replace(measured);
        self.baseline.set(Some(anchor));
        if agrees(shared.load(Relaxed)) {
            self.rate.set(measured);
        } else if agrees(previous) {
            self.rate.set(measured);
            shared.store(measured, Relaxed);
        } else {
            self.rate.set(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A machine on which every reading takes 10 ns.
    #[derive(Default)]
    struct Simulated {
        ns: Cell<u64>,
        /// Added to a counter that runs at 2.6 GHz.
        skew: Cell<u64>,
        frozen: Cell<bool>,
        stall_ns: Cell<u64>,
        system_reads: Cell<u64>,
        rate: AtomicU64,
    }

    impl Simulated {
        fn pass(&self, ns: u64) -> u64 {
            self.ns.set(self.ns.get() + ns);
            self.ns.get()
        }

        /// Stamps a record every `step_ns`, and returns the largest error.
        fn run(&self, clock: &Clock, step_ns: u64, steps: u64) -> u64 {
            let (mut last, mut worst) = (0, 0);
            for _ in 0..steps {
                self.pass(step_ns);
                let stamp = clock.stamp(clock.read(self));
                assert!(stamp > last);
                last = stamp;
                worst = worst.max(stamp.abs_diff(self.ns.get()));
            }
            worst
        }
    }

    impl Clocks for Simulated {
        fn ticks(&self) -> u64 {
            let ns = self.pass(10);
            self.pass(self.stall_ns.get());
            if self.frozen.get() { 7 } else { (ns * 26 / 10).wrapping_add(self.skew.get()) }
        }

        fn system_ns(&self) -> u64 {
            self.system_reads.set(self.system_reads.get() + 1);
            self.pass(10)
        }

        fn is_counter_trusted(&self) -> bool {
            true
        }

        fn shared_rate(&self) -> &AtomicU64 {
            &self.rate
        }
    }

    #[test]
    fn follows_the_system_clock_with_two_reads_per_millisecond() {
        let (machine, clock) = (Simulated::default(), Clock::new());
        assert!(machine.run(&clock, 990, 5_000) < 50);
        machine.system_reads.set(0);
        assert!(machine.run(&clock, 990, 100_000) < 50);
        assert!((198..=202).contains(&machine.system_reads.get()));
    }

    #[test]
    fn a_counter_that_jumps_costs_no_accuracy() {
        for jump in [1 << 24, 1 << 40, 1 << 63, u64::MAX - (1 << 24), u64::MAX - (1 << 50)] {
            let (machine, clock) = (Simulated::default(), Clock::new());
            for _ in 0..4 {
                assert!(machine.run(&clock, 1_000, 4_321) < 50, "after a jump of {jump}");
                machine.skew.set(machine.skew.get().wrapping_add(jump));
            }
        }
    }

    #[test]
    fn a_jump_within_the_window_is_corrected_by_the_next_anchor() {
        for jump in [1_000_000, u64::MAX - 100_000] {
            let (machine, clock) = (Simulated::default(), Clock::new());
            machine.run(&clock, 1_000, 5_300);
            machine.skew.set(jump);
            assert!(machine.run(&clock, 1_000, 3_000) < WINDOW_NS);
            assert!(machine.run(&clock, 1_000, 3_000) < 50);
        }
    }

    #[test]
    fn a_counter_that_never_ran_is_never_used() {
        let (machine, clock) = (Simulated::default(), Clock::new());
        machine.frozen.set(true);
        assert!(machine.run(&clock, 10_000, 1_000) < 50);
    }

    #[test]
    fn an_interrupted_anchor_is_not_used() {
        let (machine, clock) = (Simulated::default(), Clock::new());
        machine.run(&clock, 1_000, 5_000);
        machine.stall_ns.set(300_000);
        machine.pass(WINDOW_NS);
        clock.read(&machine);
        machine.stall_ns.set(0);
        assert!(machine.run(&clock, 1_000, 500) < 50);
    }
}

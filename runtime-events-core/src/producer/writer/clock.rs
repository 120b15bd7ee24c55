//! `CLOCK_MONOTONIC` timestamps for the cost of reading the cycle counter.
//!
//! Each thread converts counter ticks to time from an anchor: a reading of both clocks, renewed
//! every millisecond. The counter's rate is measured between anchors and used only while two
//! measurements agree, so a counter that jumps only causes a fallback to the system clock. A
//! thread prefers another's anchor to its own while the two agree: see `conversion`.
//!
//! `benches/instructions` builds with `--cfg stopped_clock`: the anchor never expires and no time
//! passes. The hot path stays the same, but its instruction count no longer depends on the machine.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::conversion::{Conversion, SharedConversion};
use crate::sys;

/// When this process was forked from a recording process, or 0.
pub(crate) static FORKED_NS: AtomicU64 = AtomicU64::new(0);

/// How long an anchor is valid.
const WINDOW_NS: u64 = 1_000_000;
/// The shortest time over which the rate is measured, and between two CPU samples.
pub(crate) const BASELINE_NS: u64 = WINDOW_NS * 9 / 10;
/// An anchor whose two system clock readings differ by more was interrupted, and is discarded.
const MAX_ANCHOR_SPREAD_NS: u64 = 2_000;
/// How far from its own reading a thread goes to agree with the others.
const MAX_CORRECTION_NS: u64 = 2_000;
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
    fn shared_conversion(&self) -> &SharedConversion;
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

    fn shared_conversion(&self) -> &SharedConversion {
        static CONVERSION: SharedConversion = SharedConversion::new();
        &CONVERSION
    }
}

#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    ns: u64,
}

pub(crate) struct Clock {
    anchor: Cell<Anchor>,
    rate: Cell<u64>,
    /// For how many ticks the anchor is valid. 0 sends every reading to the system clock.
    window: Cell<u64>,
    /// The earliest time that the next record may have.
    next_ns: Cell<u64>,
    baseline: Cell<Option<Anchor>>,
    last_measured: Cell<u64>,
    /// The rate by this thread's own measurements, or 0 while they cannot be trusted.
    own_rate: Cell<u64>,
    /// The tick at which this thread's own millisecond ends. It then takes the cold path, for its
    /// CPU sample, even if the shared anchor is still valid.
    period_end: Cell<u64>,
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
            own_rate: Cell::new(0),
            period_end: Cell::new(0),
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

    /// The time of the last record.
    pub(crate) fn last_ns(&self) -> u64 {
        self.next_ns.get().wrapping_sub(1)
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
        // Loaded first, so that its anchor is older than ours.
        let shared = clocks.shared_conversion().load();
        let (before, ticks, after) = (clocks.system_ns(), clocks.ticks(), clocks.system_ns());
        let spread = after.wrapping_sub(before);
        self.expire();
        if spread > MAX_ANCHOR_SPREAD_NS {
            return after;
        }
        let anchor = Anchor { ticks, ns: before + spread / 2 };
        self.measure_rate(anchor, clocks.shared_rate());
        let own = Conversion { ticks, ns: anchor.ns, rate: self.own_rate.get() };
        let chosen = shared.and_then(|shared| agree(own, shared, clocks.shared_conversion()));
        let Conversion { ticks: from_ticks, ns, rate } = chosen.unwrap_or(own);
        let window = window_ticks(rate);
        // A period that is nearly over ends now: it has been long enough for a CPU sample.
        if !(window / 20..=window).contains(&self.period_end.get().wrapping_sub(ticks)) {
            self.period_end.set(ticks.wrapping_add(window));
        }
        self.anchor.set(Anchor { ticks: from_ticks, ns });
        self.rate.set(rate);
        self.window.set(window.min(self.period_end.get().wrapping_sub(from_ticks)));
        // An anchor that another thread has just published may be later than `ticks`.
        self.scale(ticks).unwrap_or(ns)
    }

    fn measure_rate(&self, anchor: Anchor, shared: &AtomicU64) {
        let Some(baseline) = self.baseline.get() else {
            self.baseline.set(Some(anchor));
            return self.own_rate.set(shared.load(Relaxed));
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
            self.own_rate.set(measured);
        } else if agrees(previous) {
            self.own_rate.set(measured);
            shared.store(measured, Relaxed);
        } else {
            self.own_rate.set(0);
        }
    }
}

/// For how many ticks an anchor is valid. 0 if there is no rate.
fn window_ticks(rate: u64) -> u64 {
    (WINDOW_NS << RATE_SHIFT).checked_div(rate).unwrap_or(0)
}

/// The conversion for all threads to use at `own.ticks`. That is `last` if it is still right, and
/// otherwise `own` or a rival's, whichever is published first.
fn agree(
    own: Conversion,
    (last, sequence): (Conversion, u64),
    shared: &SharedConversion,
) -> Option<Conversion> {
    let is_right = |other: &Conversion| {
        let elapsed = own.ticks.wrapping_sub(other.ticks) as i64;
        let passed_ns = elapsed.wrapping_mul(other.rate as i64) >> RATE_SHIFT;
        elapsed.unsigned_abs() < window_ticks(other.rate)
            && other.ns.wrapping_add_signed(passed_ns).abs_diff(own.ns) <= MAX_CORRECTION_NS
    };
    if is_right(&last) {
        return Some(last);
    }
    if own.rate != 0 {
        // Time must not step back from where the last conversion ended.
        let step_ns = last.ns.wrapping_add(WINDOW_NS).wrapping_sub(own.ns);
        let ns = own.ns + if step_ns <= MAX_CORRECTION_NS { step_ns } else { 0 };
        shared.replace(sequence, Conversion { ns, ..own });
    }
    shared.load().map(|(newest, _)| newest).filter(is_right)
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
        conversion: SharedConversion,
        /// How long after it is read the counter's value arrives. That makes an anchor err.
        delay_ns: Cell<u64>,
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
            self.pass(self.stall_ns.get() + self.delay_ns.get());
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

        fn shared_conversion(&self) -> &SharedConversion {
            &self.conversion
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
    fn threads_whose_anchors_err_differently_still_stamp_in_order() {
        let (machine, clocks) = (Simulated::default(), [Clock::new(), Clock::new()]);
        clocks.iter().for_each(|clock| _ = machine.run(clock, 1_000, 3_500));
        let mut last = 0;
        for turn in 0..400_000 {
            // One thread's anchors are 200 ns ahead, and hand-overs take 50 ns.
            let clock = &clocks[turn % 2];
            let is_due = clock.scale(machine.ticks() + 50).is_none();
            machine.delay_ns.set(if is_due && turn % 2 == 0 { 400 } else { 0 });
            let stamp = clock.stamp(clock.read(&machine));
            machine.delay_ns.set(0);
            assert!(stamp > last && stamp.abs_diff(machine.pass(20)) < 1_000, "turn {turn}");
            last = stamp;
        }
    }

    #[test]
    fn a_thread_that_shares_an_anchor_still_takes_the_cold_path_after_its_own_millisecond() {
        let (machine, first, second) = (Simulated::default(), Clock::new(), Clock::new());
        machine.run(&first, 1_000, 5_500);
        second.read(&machine);
        let started_ns = machine.ns.get();
        while machine.ns.get() < started_ns + WINDOW_NS * 9 / 10 {
            [&first, &second].into_iter().for_each(|clock| _ = machine.run(clock, 1_000, 1));
        }
        machine.pass(WINDOW_NS / 10);
        assert!(first.scale(machine.ticks()).is_some() && second.scale(machine.ticks()).is_none());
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

//! What is typical of a span, as far as the writer needs to know: to tell an unusual instance, and
//! to choose the child that explains it. Threads update this without any exclusion, since a lost
//! update only makes the estimate lag.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::format::history::SLOW_NS;

/// How many names of slow children are followed.
pub(crate) const CHILD_NAMES: usize = 6;
/// With fewer instances, nothing counts as typical.
const ENOUGH_INSTANCES: u64 = 4;
/// The averages of children cover about this many ordinary instances.
const AVERAGED: u64 = 16;

/// The slow children of one name.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChildSum {
    pub(crate) event: u16,
    /// 0 if there are none, and `event` means nothing.
    pub(crate) calls: u32,
    pub(crate) ns: u64,
}

/// Zeros are a baseline that has seen nothing.
pub(crate) struct Baseline {
    instances: AtomicU64,
    /// An `f64`, since the steps become far smaller than a nanosecond.
    median_ns: AtomicU64,
    /// Follows the median down at once, but up no faster than the count of instances grows. So a
    /// long storm does not become the measure by which paths are chosen.
    calm_ns: AtomicU64,
    /// How many ordinary instances the averages have seen, up to [`AVERAGED`].
    averaged: AtomicU64,
    /// Each is an [`Average`].
    children: [AtomicU64; CHILD_NAMES],
}

/// The calls and the time of one name of children, in an ordinary instance.
#[derive(Clone, Copy)]
struct Average {
    event: u16,
    calls: f32,
    ns: f32,
}

impl Average {
    fn from_word(word: u64) -> Self {
        let calls = f32::from((word >> 16) as u16) / AVERAGED as f32;
        Self { event: word as u16, calls, ns: f32::from_bits((word >> 32) as u32) }
    }

    fn to_word(self) -> u64 {
        let calls = (self.calls * AVERAGED as f32 + 0.5) as u16;
        u64::from(self.event) | u64::from(calls) << 16 | u64::from(self.ns.to_bits()) << 32
    }
}

impl Baseline {
    /// An estimate of the median, if there have been enough instances.
    pub(crate) fn typical_ns(&self) -> Option<u64> {
        (self.instances.load(Relaxed) >= ENOUGH_INSTANCES)
            .then(|| f64::from_bits(self.median_ns.load(Relaxed)) as u64)
    }

    /// Like `typical_ns`, but as it was before any storm that is going on.
    pub(crate) fn calm_ns(&self) -> Option<u64> {
        self.typical_ns().map(|_| f64::from_bits(self.calm_ns.load(Relaxed)) as u64)
    }

    /// Learns from a slow instance, and from the `short` ones that came before it. Each moves the
    /// estimate towards itself, in steps that shrink as one over the count.
    pub(crate) fn observe(&self, short: u64, duration_ns: u64) {
        const SHORT_NS: f64 = SLOW_NS as f64 / 2.0;
        let (before, ns) = (self.instances.load(Relaxed), duration_ns as f64);
        let mut median_ns = match before {
            0 if short == 0 => ns,
            0 => SHORT_NS,
            // Another thread's count may be seen before its estimate.
            _ => f64::from_bits(self.median_ns.load(Relaxed)).max(SHORT_NS),
        };
        let instances = before.saturating_add(short + 1);
        if short > 0 {
            let growth = instances as f64 / (before + 1) as f64;
            median_ns = (median_ns / (growth * growth * growth * growth)).max(SHORT_NS);
        }
        let step = 1.0 + 4.0 / instances as f64;
        median_ns = ns.clamp(median_ns / step, median_ns * step);
        self.median_ns.store(median_ns.to_bits(), Relaxed);
        let risen_ns = f64::from_bits(self.calm_ns.load(Relaxed)) * (0.75 + step / 4.0);
        let is_settled = before >= AVERAGED && risen_ns > 0.0;
        let calm_ns = if is_settled { median_ns.min(risen_ns) } else { median_ns };
        self.calm_ns.store(calm_ns.to_bits(), Relaxed);
        self.instances.store(instances, Relaxed);
    }

    /// Learns from the children of an ordinary instance.
    pub(crate) fn observe_children(&self, sums: &[ChildSum]) {
        let mut averages = self.averages();
        for sum in sums.iter().filter(|sum| sum.calls > 0) {
            let is_known = averages.iter().any(|known| known.event == sum.event && known.ns > 0.0);
            let least = averages.iter_mut().min_by_key(|known| known.ns.to_bits());
            if let Some(least) = least.filter(|least| !is_known && least.ns < sum.ns as f32 / 8.0) {
                *least = Average { event: sum.event, calls: 0.0, ns: f32::MIN_POSITIVE };
            }
        }
        let averaged = (self.averaged.load(Relaxed) + 1).min(AVERAGED);
        self.averaged.store(averaged, Relaxed);
        for (word, mut average) in self.children.iter().zip(averages).filter(|pair| pair.1.ns > 0.0)
        {
            let sum = sums.iter().find(|sum| sum.calls > 0 && sum.event == average.event);
            let ChildSum { calls, ns, .. } = sum.copied().unwrap_or_default();
            average.calls += (calls as f32 - average.calls) / averaged as f32;
            average.ns += (ns as f32 - average.ns) / averaged as f32;
            // Arithmetic on the smallest floats is very slow.
            word.store(if average.ns < 1.0 { 0 } else { average.to_word() }, Relaxed);
        }
    }

    fn averages(&self) -> [Average; CHILD_NAMES] {
        self.children.each_ref().map(|word| Average::from_word(word.load(Relaxed)))
    }

    /// The slow children of each name that an ordinary instance has. There are none if most
    /// instances are short.
    pub(crate) fn typical_children(&self) -> [ChildSum; CHILD_NAMES] {
        if self.calm_ns().is_none_or(|ns| ns <= SLOW_NS) {
            return Default::default();
        }
        self.averages().map(|Average { event, calls, ns }| match (calls + 0.5) as u32 {
            0 => ChildSum::default(),
            calls => ChildSum { event, calls, ns: ns as u64 },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn empty() -> Baseline {
        let (instances, median_ns, calm_ns, averaged, children) = Default::default();
        Baseline { instances, median_ns, calm_ns, averaged, children }
    }

    #[test]
    fn the_estimate_recovers_from_a_slow_start_and_resists_a_storm() {
        let baseline = empty();
        baseline.observe(0, 900 * MS);
        assert_eq!(baseline.typical_ns(), None);
        (0..20).for_each(|_| baseline.observe(0, 10 * MS));
        assert_eq!(baseline.typical_ns(), Some(10 * MS));
        (0..100_000).for_each(|turn| baseline.observe(0, (8 + turn % 5) * MS));
        (0..5_000).for_each(|_| baseline.observe(0, 2_000 * MS));
        assert!((9 * MS..13 * MS).contains(&baseline.typical_ns().unwrap()));
    }

    #[test]
    fn a_storm_that_outnumbers_all_else_is_not_taken_for_calm() {
        let baseline = empty();
        (0..5_000).for_each(|_| baseline.observe(0, 10 * MS));
        (0..7_500).for_each(|_| baseline.observe(0, 150 * MS));
        assert_eq!(baseline.typical_ns(), Some(150 * MS));
        assert!(baseline.calm_ns() < Some(30 * MS));
    }

    #[test]
    fn a_span_that_is_mostly_short_has_no_typical_children() {
        let (baseline, query) = (empty(), ChildSum { event: 7, calls: 3, ns: 9 * MS });
        for _ in 0..10 {
            baseline.observe(0, 10 * MS);
            baseline.observe_children(&[query]);
        }
        let typical = baseline.typical_children().into_iter().find(|sum| sum.calls > 0).unwrap();
        assert_eq!((typical.event, typical.calls, typical.ns), (7, 3, 9 * MS));
        baseline.observe(1000, 10 * MS);
        assert!(baseline.typical_ns().unwrap() < SLOW_NS);
        assert!(baseline.typical_children().iter().all(|sum| sum.calls == 0));
    }
}

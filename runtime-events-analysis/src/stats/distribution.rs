//! How a span's durations are distributed, and how they vary between stretches of the run.
//!
//! Instances are grouped by the high bits of the time at which they ended, so the result does not
//! depend on the order in which threads are read.

use serde::{Deserialize, Serialize};

use crate::aggregate::{Buckets, Durations, Histogram};
use crate::spans::Span;

/// How many stretches are kept while reading, and how many a report has.
const KEPT: usize = 16;
const REPORTED: usize = 8;

/// What `rte diff` needs to tell a change from noise. Figures have three significant digits.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Distribution {
    /// The duration at each of [`Self::PERCENTILES`].
    pub percentiles_ns: Vec<u64>,
    /// The same instances in up to eight consecutive stretches of the run.
    pub stretches: Stretches,
}

/// Each list has one figure for each stretch, the earliest first. Percentiles are within 6%.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Stretches {
    /// How many instances ended in the stretch.
    pub count: Vec<u64>,
    /// Their median duration.
    pub p50_ns: Vec<u64>,
    /// Their 90th percentile.
    pub p90_ns: Vec<u64>,
    /// Their 99th percentile.
    pub p99_ns: Vec<u64>,
    /// Their mean duration.
    pub mean_ns: Vec<u64>,
    /// Their mean self time.
    pub self_ns: Vec<u64>,
    /// The mean of the bytes that they allocated. Empty if there were none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocated_bytes: Vec<u64>,
}

impl Distribution {
    /// The percentiles that [`percentiles_ns`](Self::percentiles_ns) lists.
    pub const PERCENTILES: [f64; 22] = [
        0.0, 5.0, 10.0, 25.0, 35.0, 40.0, 45.0, 50.0, 55.0, 60.0, 65.0, 75.0, 85.0, 90.0, 93.0,
        95.0, 97.0, 98.0, 99.0, 99.5, 99.9, 100.0,
    ];
}

#[derive(Default)]
pub(super) struct StretchTally {
    /// A stretch lasts 2 to the power of this many nanoseconds.
    shift: u32,
    /// Only those that have instances, sorted by `number`.
    stretches: Vec<Stretch>,
    /// The index of the stretch that was added to last.
    latest: usize,
}

#[derive(Clone, Default)]
struct Stretch {
    number: u64,
    durations: Buckets,
    /// Of durations, self times and bytes. They wrap only after centuries.
    sums: [u64; 3],
}

impl Stretch {
    #[inline(always)]
    fn add_sums(&mut self, more: [u64; 3]) {
        self.sums = std::array::from_fn(|index| self.sums[index].wrapping_add(more[index]));
    }

    fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        self.add_sums(other.sums);
    }
}

impl StretchTally {
    /// Adds a span whose end was seen.
    #[inline(always)]
    pub fn add(&mut self, span: &Span) {
        let ns = span.duration_ns();
        self.add_at(span.end_ns, [ns, span.self_ns, span.total_bytes().unwrap_or(0)]);
    }

    #[inline(always)]
    fn add_at(&mut self, end_ns: u64, amounts: [u64; 3]) {
        let stretch = match self.stretches.get_mut(self.latest) {
            Some(stretch) if stretch.number == end_ns >> self.shift => stretch,
            _ => self.turn_to(end_ns),
        };
        stretch.durations.add(amounts[0]);
        stretch.add_sums(amounts);
    }

    #[cold]
    fn turn_to(&mut self, end_ns: u64) -> &mut Stretch {
        self.latest = loop {
            let number = end_ns >> self.shift;
            match self.stretches.binary_search_by_key(&number, |stretch| stretch.number) {
                Ok(index) => break index,
                Err(_) if self.stretches.len() == KEPT => self.double_length(),
                Err(index) => {
                    self.stretches.insert(index, Stretch { number, ..Stretch::default() });
                    break index;
                }
            }
        };
        &mut self.stretches[self.latest]
    }

    fn double_length(&mut self) {
        self.shift += 1;
        self.stretches.iter_mut().for_each(|stretch| stretch.number >>= 1);
        self.stretches.dedup_by(|later, earlier| {
            (later.number == earlier.number).then(|| earlier.merge(later)).is_some()
        });
    }

    /// `all` has the same `count` durations, more precisely. `None` if there are none.
    pub fn report(&self, all: &Histogram, count: u64) -> Option<Distribution> {
        let mut steps = all.counts();
        let (mut ns, mut seen) = steps.next()?;
        let percentiles_ns = Distribution::PERCENTILES.map(|percent| {
            while (seen as f64) < count as f64 * percent / 100.0
                && let Some((next_ns, more)) = steps.next()
            {
                (ns, seen) = (next_ns, seen + more);
            }
            rounded(ns)
        });
        Some(Distribution { percentiles_ns: percentiles_ns.into(), stretches: self.evened_out() })
    }

    /// Merges the neighbours with the fewest instances, until few enough stretches are left.
    fn evened_out(&self) -> Stretches {
        let mut stretches = self.stretches.clone();
        let mut count = Vec::from_iter(stretches.iter().map(|stretch| stretch.durations.count()));
        while let Some(index) = (1..count.len())
            .min_by_key(|&index| count[index - 1] + count[index])
            .filter(|_| count.len() > REPORTED)
        {
            let later = stretches.remove(index);
            stretches[index - 1].merge(&later);
            count[index - 1] += count.remove(index);
        }
        let [p50_ns, p90_ns, p99_ns] = [0.5, 0.9, 0.99].map(|fraction| {
            stretches.iter().map(|stretch| rounded(stretch.durations.quantile(fraction))).collect()
        });
        let [mean_ns, self_ns, mut allocated_bytes] = [0, 1, 2].map(|index| {
            let sums = stretches.iter().map(|stretch| stretch.sums[index]);
            Vec::from_iter(sums.zip(&count).map(|(sum, &count)| rounded(sum.div_ceil(count))))
        });
        if allocated_bytes.iter().all(|&bytes| bytes == 0) {
            allocated_bytes.clear();
        }
        Stretches { count, p50_ns, p90_ns, p99_ns, mean_ns, self_ns, allocated_bytes }
    }
}

/// Rounds to three significant digits, since more would be noise in a saved baseline.
pub(super) fn rounded(amount: u64) -> u64 {
    let step = 10u64.pow(amount.checked_ilog10().unwrap_or(0).saturating_sub(2));
    amount.saturating_add(step / 2) / step * step
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stretches(ends_ns: impl Iterator<Item = u64>) -> Stretches {
        let mut tally = StretchTally::default();
        ends_ns.for_each(|end_ns| tally.add_at(end_ns, [1000 + end_ns / 4096 * 1000, 7, 0]));
        tally.evened_out()
    }

    #[test]
    fn stretches_follow_time_whatever_the_order_of_reading() {
        let (forwards, shuffled) =
            (stretches(0..8192), stretches((0..8192).map(|step| step * 2731 % 8192)));
        assert_eq!(format!("{forwards:?}"), format!("{shuffled:?}"));
        assert_eq!(forwards.count, [1024; 8]);
        assert_eq!(forwards.mean_ns, [[1000; 4], [2000; 4]].concat());
        assert!(forwards.p50_ns[0].abs_diff(1000) < 60 && forwards.p50_ns[7].abs_diff(2000) < 120);
    }

    #[test]
    fn the_time_between_two_runs_takes_no_stretch() {
        assert_eq!(stretches((0..400).chain(1 << 50..(1 << 50) + 400)).count.len(), 8);
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!([0, 999, 1234, 99_960].map(rounded), [0, 999, 1230, 100_000]);
        assert_eq!(rounded(u64::MAX), 18_400_000_000_000_000_000);
    }
}

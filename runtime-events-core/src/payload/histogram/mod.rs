//! A histogram that a hot path fills, and that travels as one payload.

mod buckets;
mod wire;

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use self::buckets::{BUCKET_COUNT, Precision};
pub(super) use self::wire::is_histogram;

/// The distribution of many samples, to record as one payload instead of a record for each.
///
/// Keep one for each thread, emit it now and then, and [`clear`](Self::clear) it. `rte` merges all
/// the records of an event, so a sample that is emitted twice counts twice.
///
/// ```
/// use runtime_events::{event, payload::Histogram};
///
/// #[event("packet.sizes", unit = "bytes")]
/// struct Sizes(Histogram);
///
/// let mut sizes = Sizes(Histogram::new());
/// for size in [40, 40, 1500] {
///     sizes.0.record(size);
/// }
/// assert_eq!(sizes.0.percentile(50.0), Some(40));
/// sizes.emit();
/// sizes.0.clear();
/// ```
///
/// The count, sum, minimum and maximum are exact, and percentiles are within 1.6%. If a payload is
/// too large, its histograms keep every sample but use wider buckets: the record is then flagged as
/// truncated, and [`relative_error`](Self::relative_error) gives the wider bound.
#[derive(Clone)]
pub struct Histogram {
    /// By bucket of the finest precision. At a coarser `precision`, a sample may be counted in any
    /// of the fine buckets that make up its wide one.
    counts: Box<[u64]>,
    precision: Precision,
    count: u64,
    sum: u128,
    /// `u64::MAX` while there are no samples.
    min: u64,
    max: u64,
}

impl Histogram {
    /// An empty histogram. It allocates 15 KiB now, and nothing later.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn new() -> Self {
        let counts = vec![0; BUCKET_COUNT].into_boxed_slice();
        Self { counts, precision: Precision::FINEST, count: 0, sum: 0, min: u64::MAX, max: 0 }
    }

    /// Adds a sample.
    #[inline]
    pub fn record(&mut self, sample: u64) {
        self.add_to_bucket(sample, 1);
        self.count = self.count.saturating_add(1);
        self.sum = self.sum.saturating_add(sample.into());
        self.min = self.min.min(sample);
        self.max = self.max.max(sample);
    }

    /// Adds a duration, in nanoseconds. With `unit = "ns"`, `rte` shows the samples as durations.
    #[inline]
    pub fn record_duration(&mut self, sample: Duration) {
        self.record(sample.as_nanos().try_into().unwrap_or(u64::MAX));
    }

    /// Adds the samples of `other`. The error bound becomes the larger of the two.
    #[cfg_attr(on_demand, inline)]
    pub fn merge(&mut self, other: &Self) {
        for index in other.used() {
            self.counts[index] = self.counts[index].saturating_add(other.counts[index]);
        }
        self.precision = self.precision.min(other.precision);
        self.count = self.count.saturating_add(other.count);
        self.sum = self.sum.saturating_add(other.sum);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    /// Removes all the samples.
    #[cfg_attr(on_demand, inline)]
    pub fn clear(&mut self) {
        self.used().for_each(|index| self.counts[index] = 0);
        (self.count, self.sum, self.min, self.max) = (0, 0, u64::MAX, 0);
        self.precision = Precision::FINEST;
    }

    /// The number of samples.
    #[must_use]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The sum of the samples.
    #[must_use]
    pub fn sum(&self) -> u128 {
        self.sum
    }

    /// The smallest sample, if there is one.
    #[must_use]
    pub fn min(&self) -> Option<u64> {
        (self.count > 0).then_some(self.min)
    }

    /// The largest sample, if there is one.
    #[must_use]
    pub fn max(&self) -> Option<u64> {
        (self.count > 0).then_some(self.max)
    }

    /// The smallest sample that at least `percent` of all do not exceed, to within
    /// [`relative_error`](Self::relative_error). `None` if there are no samples, or if `percent` is
    /// not from 0 to 100.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn percentile(&self, percent: f64) -> Option<u64> {
        if self.count == 0 || !(0.0..=100.0).contains(&percent) {
            return None;
        }
        // Without the last factor, rounding would make 99.9% of 1,000 samples more than 999.
        let rank = (percent / 100.0 * self.count as f64 * (1.0 - 4.0 * f64::EPSILON)).ceil() as u64;
        if rank >= self.count || percent == 100.0 {
            return Some(self.max);
        } else if rank <= 1 {
            return Some(self.min);
        }
        let mut seen = 0_u64;
        let (values, _) = self.buckets().find(|&(_, count)| {
            seen = seen.saturating_add(count);
            seen >= rank
        })?;
        let middle = values.start() + (values.end() - values.start()).div_ceil(2);
        Some(middle.clamp(self.min, self.max))
    }

    /// The most by which a percentile differs from the true one, as a fraction of the true one.
    /// It is 1/64, unless some of the samples came from a truncated record.
    #[must_use]
    pub fn relative_error(&self) -> f64 {
        self.precision.relative_error()
    }

    /// Each range of values that has samples, in rising order, with the number of those samples. No
    /// range has values on both sides of a power of two, such as 1,023 and 1,024.
    #[cfg_attr(on_demand, inline)]
    pub fn buckets(&self) -> impl Iterator<Item = (RangeInclusive<u64>, u64)> {
        self.counts_at(self.precision).map(|(index, count)| (self.precision.values(index), count))
    }

    /// The index and count of each bucket that has samples. `precision` must not exceed our own.
    #[cfg_attr(on_demand, inline)]
    fn counts_at(&self, precision: Precision) -> impl Iterator<Item = (usize, u64)> {
        let filled = self.used().filter(|&index| self.counts[index] > 0).map(move |index| {
            (precision.index(*Precision::FINEST.values(index).start()), self.counts[index])
        });
        let mut filled = filled.peekable();
        std::iter::from_fn(move || {
            let (index, mut count) = filled.next()?;
            while let Some((_, more)) = filled.next_if(|&(next, _)| next == index) {
                count = count.saturating_add(more);
            }
            Some((index, count))
        })
    }

    /// The part of `counts` that may be other than zero.
    #[cfg_attr(on_demand, inline)]
    fn used(&self) -> RangeInclusive<usize> {
        Precision::FINEST.index(self.min)..=Precision::FINEST.index(self.max)
    }

    /// `value` must be from `min` to `max`, once the caller has updated those.
    #[inline]
    fn add_to_bucket(&mut self, value: u64, count: u64) {
        let bucket = &mut self.counts[Precision::FINEST.index(value)];
        *bucket = bucket.saturating_add(count);
    }
}

impl Default for Histogram {
    #[cfg_attr(on_demand, inline)]
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Histogram {
    #[cfg_attr(on_demand, inline)]
    fn eq(&self, other: &Self) -> bool {
        let totals = |of: &Self| (of.count, of.sum, of.min, of.max, of.precision);
        totals(self) == totals(other) && self.buckets().eq(other.buckets())
    }
}

impl Eq for Histogram {}

impl fmt::Debug for Histogram {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram")
            .field("count", &self.count)
            .field("min", &self.min())
            .field("p50", &self.percentile(50.0))
            .field("p99", &self.percentile(99.0))
            .field("max", &self.max())
            .finish_non_exhaustive()
    }
}

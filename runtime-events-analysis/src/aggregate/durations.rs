//! Distributions of durations.

/// A way to store a distribution. Reports differ in the precision and memory that they can afford.
pub trait Durations {
    fn record(&mut self, ns: u64, count: u64);

    /// Each duration that occurred, rounded up to this distribution's precision, and how often.
    fn counts(&self) -> impl Iterator<Item = (u64, u64)>;
}

/// The compact form of a distribution that no longer grows.
impl Durations for Vec<(u64, u64)> {
    fn record(&mut self, ns: u64, count: u64) {
        self.push((ns, count));
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        self.iter().copied()
    }
}

/// Percentiles in bounded memory. The maximum is exact.
#[derive(Clone)]
pub struct Histogram {
    buckets: hdrhistogram::Histogram<u64>,
    max_ns: u64,
}

impl Histogram {
    /// Percentiles within 0.1%, in about 200 KB.
    pub fn fine() -> Self {
        Self::with_significant_digits(3)
    }

    /// Percentiles within 1%, in about 25 KB.
    pub fn coarse() -> Self {
        Self::with_significant_digits(2)
    }

    /// Percentiles within 7%, in about 3 KB.
    pub fn rough() -> Self {
        Self::with_significant_digits(1)
    }

    fn with_significant_digits(digits: u8) -> Self {
        let buckets = hdrhistogram::Histogram::new(digits).expect("up to five digits are allowed");
        Self { buckets, max_ns: 0 }
    }

    /// The duration that this fraction of all did not exceed, or 0 if there are none.
    pub fn quantile(&self, fraction: f64) -> u64 {
        self.buckets.value_at_quantile(fraction).min(self.max_ns)
    }
}

impl Default for Histogram {
    fn default() -> Self {
        Self::coarse()
    }
}

impl Durations for Histogram {
    #[inline]
    fn record(&mut self, ns: u64, count: u64) {
        // The histogram cannot grow to a duration of centuries, which only a damaged file holds.
        if self.buckets.record_n(ns, count).is_err() {
            self.buckets.saturating_record_n(ns, count);
        }
        self.max_ns = self.max_ns.max(ns);
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        let steps = self.buckets.iter_recorded();
        steps.map(|step| (step.value_iterated_to().min(self.max_ns), step.count_at_value()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_and_the_maximum_is_exact() {
        let mut histogram = Histogram::fine();
        (1..=1000).for_each(|step| histogram.record(step * 1_000_003, 1));
        assert!(histogram.quantile(0.99).abs_diff(990_002_970) < 990_003);
        assert_eq!(histogram.quantile(1.0), 1_000_003_000);
        histogram.record(u64::MAX, 1);
        assert_eq!(histogram.counts().map(|(_, count)| count).sum::<u64>(), 1001);
    }
}

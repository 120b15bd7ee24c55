//! A distribution of durations.

use hdrhistogram::Histogram;

/// Durations in bounded memory. The count and the extremes are exact.
#[derive(Clone)]
pub struct Latency {
    histogram: Histogram<u64>,
    min: u64,
    max: u64,
}

impl Latency {
    /// Percentiles within 0.1%, in some 200 KB.
    pub fn fine() -> Self {
        Self::with_figures(3)
    }

    /// Percentiles within 1%, in some 25 KB.
    pub fn coarse() -> Self {
        Self::with_figures(2)
    }

    /// Percentiles within 7%, in some 3 KB.
    pub fn rough() -> Self {
        Self::with_figures(1)
    }

    fn with_figures(figures: u8) -> Self {
        let histogram = Histogram::new(figures).expect("up to five figures are allowed");
        Self { histogram, min: u64::MAX, max: 0 }
    }

    #[inline]
    pub fn record(&mut self, ns: u64) {
        self.record_many(ns, 1);
    }

    #[inline]
    pub fn record_many(&mut self, ns: u64, count: u64) {
        // Only a damaged file holds a duration of centuries, which is too long to grow to.
        if self.histogram.record_n(ns, count).is_err() {
            self.histogram.saturating_record_n(ns, count);
        }
        self.min = self.min.min(ns);
        self.max = self.max.max(ns);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn min(&self) -> u64 {
        self.min.min(self.max)
    }

    pub fn max(&self) -> u64 {
        self.max
    }

    /// Each duration that occurred, rounded up within the precision, and how often.
    pub fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        let steps = self.histogram.iter_recorded();
        steps.map(|step| (step.value_iterated_to().min(self.max), step.count_at_value()))
    }

    /// The duration that this fraction of them did not exceed; 0 if there are none.
    pub fn quantile(&self, fraction: f64) -> u64 {
        self.histogram.value_at_quantile(fraction).clamp(self.min(), self.max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_and_extremes_exact() {
        let mut latency = Latency::fine();
        (1..=1000).for_each(|step| latency.record(step * 1_000_003));
        assert!(latency.quantile(0.99).abs_diff(990_002_970) < 990_003);
        assert_eq!((latency.min(), latency.quantile(1.0)), (1_000_003, 1_000_003_000));
        latency.record(u64::MAX);
        assert_eq!((latency.count(), latency.max()), (1001, u64::MAX));
    }
}

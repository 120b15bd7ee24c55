//! Mergeable totals of spans and of other events, shared by all reports.

mod buckets;
mod counter;
mod event;
mod missed;
mod number;
mod sums;

pub(crate) use self::buckets::Buckets;
pub use self::counter::{CounterTally, Figures};
pub use self::event::{EventTally, MAX_HISTOGRAMS, each_histogram};
pub use self::missed::{Missed, MissedSpans};
pub use self::number::Number;
pub use self::sums::Sums;
use crate::collections::add_if_known;
use crate::spans::{Outcome, Span};

/// Totals over the instances of a span. Counts and times cover those whose end was seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpanTally<D> {
    pub durations: D,
    pub count: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The sum of the durations. Many concurrent async spans would overflow 64 bits in weeks.
    pub sum_ns: u128,
    /// Like `sum_ns`, but recursive calls count once.
    pub total_ns: u128,
    pub self_ns: u64,
    // These four are `None` until an instance has had the value. Recursive calls count once in the
    // first two.
    pub allocated_bytes: Option<u64>,
    pub busy_ns: Option<u64>,
    pub polls: Option<u64>,
    pub scheduled_ns: Option<u64>,
    pub failed: u64,
    pub cancelled: u64,
    pub panicked: u64,
    pub outlived: u64,
    pub held: u64,
    pub unfinished: u64,
    /// The part of `unfinished` that the engine only counted.
    pub untracked: u64,
    /// The part of `unfinished` that may have ended, and be kept open by a child.
    pub kept_open: u64,
    pub oldest_unfinished_ns: Option<u64>,
    /// Some records of some instance were lost.
    pub partial: bool,
}

impl<D: Durations + Default> SpanTally<D> {
    pub fn new(durations: D) -> Self {
        Self { durations, ..Self::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, span: &Span) {
        let ns = span.duration_ns();
        self.partial |= span.partial;
        match span.outcome {
            Outcome::Done | Outcome::Suspended => {}
            Outcome::Failed => self.failed += 1,
            Outcome::Cancelled => self.cancelled += 1,
            Outcome::Panicked => self.panicked += 1,
            Outcome::Lost => return,
            Outcome::Unfinished => {
                self.unfinished += 1;
                self.kept_open += u64::from(span.kept_open_by.is_some());
                self.oldest_unfinished_ns = self.oldest_unfinished_ns.max(Some(ns));
                return;
            }
        }
        self.durations.record(ns, 1);
        self.add_range(1, ns, ns);
        self.sum_ns += u128::from(ns);
        self.total_ns += u128::from(span.total_ns());
        self.self_ns = self.self_ns.saturating_add(span.self_ns);
        add_if_known(&mut self.allocated_bytes, span.total_bytes());
        if let Some(info) = &span.async_info {
            add_if_known(&mut self.busy_ns, span.total_busy_ns());
            add_if_known(&mut self.polls, span.polls());
            self.outlived += u64::from(span.is_outlived);
            self.held += u64::from(span.was_held);
            add_if_known(&mut self.scheduled_ns, info.scheduled_ns);
        }
    }

    /// Adds instances that the rings lost. Only their number, durations and outcomes are known.
    pub fn add_missed(&mut self, missed: &Sums) {
        missed.durations().for_each(|(ns, count)| self.durations.record(ns, count));
        self.add_range(missed.count, missed.quantile(0.0), missed.max_ns);
        self.sum_ns = self.sum_ns.saturating_add(missed.sum_ns);
        self.total_ns = self.total_ns.saturating_add(missed.total_ns);
        self.failed = self.failed.saturating_add(missed.failed);
        self.cancelled = self.cancelled.saturating_add(missed.cancelled);
        self.panicked = self.panicked.saturating_add(missed.panicked);
    }

    pub fn add_untracked(&mut self, count: u64) {
        self.unfinished += count;
        self.untracked += count;
    }

    /// Adds another tally. Percentiles then have the coarser of the two precisions.
    pub fn merge(&mut self, other: &SpanTally<impl Durations>) {
        other.durations.counts().for_each(|(ns, count)| self.durations.record(ns, count));
        if other.count > 0 {
            self.add_range(other.count, other.min_ns, other.max_ns);
        }
        self.sum_ns += other.sum_ns;
        self.total_ns += other.total_ns;
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        add_if_known(&mut self.allocated_bytes, other.allocated_bytes);
        add_if_known(&mut self.busy_ns, other.busy_ns);
        add_if_known(&mut self.polls, other.polls);
        add_if_known(&mut self.scheduled_ns, other.scheduled_ns);
        self.failed += other.failed;
        self.cancelled += other.cancelled;
        self.panicked += other.panicked;
        self.outlived += other.outlived;
        self.held += other.held;
        self.kept_open += other.kept_open;
        self.unfinished += other.unfinished;
        self.untracked += other.untracked;
        self.oldest_unfinished_ns = self.oldest_unfinished_ns.max(other.oldest_unfinished_ns);
        self.partial |= other.partial;
    }

    #[inline(always)]
    fn add_range(&mut self, count: u64, min_ns: u64, max_ns: u64) {
        self.min_ns = if self.count == 0 { min_ns } else { self.min_ns.min(min_ns) };
        self.max_ns = self.max_ns.max(max_ns);
        self.count += count;
    }
}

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

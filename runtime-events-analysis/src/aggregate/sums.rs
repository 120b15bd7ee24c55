//! The figures that a history has of a span, in the history's own buckets.

use runtime_events::tools::{BUCKETS, Totals, bucket_middle_ns, bucket_of};

use crate::spans::{Outcome, Span};

#[derive(Clone, Debug, Default)]
pub struct Sums {
    pub count: u64,
    pub sum_ns: u128,
    /// Like `sum_ns`, but recursive calls count once.
    pub total_ns: u128,
    pub max_ns: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub panicked: u64,
    /// Only as long as the last bucket in use needs.
    buckets: Vec<u64>,
}

impl Sums {
    pub fn of(totals: &Totals) -> Self {
        let Totals { count, sum_ns, max_ns, failed, cancelled, panicked, .. } = *totals;
        let total_ns = sum_ns.saturating_sub(totals.repeated_ns.into());
        let buckets = Vec::new();
        let mut sums =
            Self { count, sum_ns, total_ns, max_ns, failed, cancelled, panicked, buckets };
        totals.buckets.iter().for_each(|&(bucket, count)| sums.add_to(bucket.into(), count));
        sums
    }

    #[inline]
    fn add_to(&mut self, bucket: usize, count: u64) {
        if bucket >= self.buckets.len() {
            self.buckets.resize(bucket + 1, 0);
        }
        self.buckets[bucket] = self.buckets[bucket].saturating_add(count);
    }

    /// Counts a span whose end was seen.
    #[inline]
    pub fn add(&mut self, span: &Span) {
        let ns = span.duration_ns();
        self.count += 1;
        self.sum_ns += u128::from(ns);
        self.total_ns += u128::from(span.total_ns());
        self.max_ns = self.max_ns.max(ns);
        match span.outcome {
            Outcome::Failed => self.failed += 1,
            Outcome::Cancelled => self.cancelled += 1,
            Outcome::Panicked => self.panicked += 1,
            _ => {}
        }
        self.add_to(bucket_of(ns).min(BUCKETS - 1), 1);
    }

    pub fn merge(&mut self, more: &Self) {
        self.count = self.count.saturating_add(more.count);
        self.sum_ns = self.sum_ns.saturating_add(more.sum_ns);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.max_ns = self.max_ns.max(more.max_ns);
        self.failed = self.failed.saturating_add(more.failed);
        self.cancelled = self.cancelled.saturating_add(more.cancelled);
        self.panicked = self.panicked.saturating_add(more.panicked);
        more.buckets.iter().enumerate().for_each(|(bucket, &count)| self.add_to(bucket, count));
    }

    /// The instances that are here but not in `part`, if there are any.
    pub fn without(&self, part: &Self) -> Option<Self> {
        let count = self.count.checked_sub(part.count).filter(|&count| count > 0)?;
        let known = part.buckets.iter().chain(std::iter::repeat(&0));
        let mut buckets = Vec::from_iter(
            self.buckets.iter().zip(known).map(|(all, known)| all.saturating_sub(*known)),
        );
        // A running process changes its buckets while they are read. The fullest take the error.
        let mut sum = buckets.iter().fold(0u64, |sum, &count| sum.saturating_add(count));
        for _ in 0..BUCKETS {
            let Some(fullest) = buckets.iter_mut().max().filter(|_| sum != count) else { break };
            let others = sum.saturating_sub(*fullest);
            *fullest = count.saturating_sub(others);
            sum = others + *fullest;
        }
        let longest_ns = buckets.iter().rposition(|&count| count > 0).map_or(0, bucket_middle_ns);
        Some(Self {
            count,
            sum_ns: self.sum_ns.saturating_sub(part.sum_ns),
            total_ns: self.total_ns.saturating_sub(part.total_ns),
            max_ns: if self.max_ns > part.max_ns {
                self.max_ns
            } else {
                longest_ns.min(self.max_ns)
            },
            failed: self.failed.saturating_sub(part.failed).min(count),
            cancelled: self.cancelled.saturating_sub(part.cancelled).min(count),
            panicked: self.panicked.saturating_sub(part.panicked).min(count),
            buckets,
        })
    }

    /// Each duration that occurred, within 7%, and how often. Shortest first.
    pub fn durations(&self) -> impl Iterator<Item = (u64, u64)> {
        let used = self.buckets.iter().enumerate().filter(|(_, count)| **count > 0);
        used.map(|(bucket, &count)| (bucket_middle_ns(bucket).min(self.max_ns), count))
    }

    /// The duration that this fraction of all did not exceed, or 0 if there are none.
    pub fn quantile(&self, fraction: f64) -> u64 {
        let all = self.durations().fold(0u64, |all, (_, count)| all.saturating_add(count));
        let (rank, mut seen) = ((all as f64 * fraction).ceil() as u64, 0u64);
        let found = self.durations().find(|&(_, count)| {
            seen = seen.saturating_add(count);
            seen >= rank
        });
        found.filter(|_| rank < all).map_or(self.max_ns, |(ns, _)| ns)
    }
}

//! Totals over the instances of a span.

use super::durations::Durations;
use crate::spans::{Outcome, Span};

/// Every field but the last three is over the instances whose end was seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpanTally<D> {
    pub durations: D,
    pub count: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The sum of the durations. Many concurrent async spans would overflow 64 bits in weeks.
    pub sum_ns: u128,
    /// Like `sum_ns`, but recursive calls count once.
    pub total_ns: u64,
    pub self_ns: u64,
    // These four are `None` until an instance has had the value.
    pub allocated_bytes: Option<u64>,
    pub busy_ns: Option<u64>,
    pub polls: Option<u64>,
    pub scheduled_ns: Option<u64>,
    pub failed: u64,
    pub cancelled: u64,
    pub panicked: u64,
    pub unfinished: u64,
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
                self.oldest_unfinished_ns = self.oldest_unfinished_ns.max(Some(ns));
                return;
            }
        }
        self.durations.record(ns, 1);
        self.add_range(1, ns, ns);
        self.sum_ns += u128::from(ns);
        self.total_ns = self.total_ns.saturating_add(span.total_ns);
        self.self_ns = self.self_ns.saturating_add(span.self_ns);
        add_if_known(&mut self.allocated_bytes, span.allocated_bytes);
        if let Some(info) = &span.async_info {
            add_if_known(&mut self.busy_ns, Some(info.busy_ns));
            add_if_known(&mut self.polls, Some(info.polls));
            add_if_known(&mut self.scheduled_ns, info.scheduled_ns);
        }
    }

    /// Adds another tally. Percentiles then have the coarser of the two precisions.
    pub fn merge(&mut self, other: &SpanTally<impl Durations>) {
        other.durations.counts().for_each(|(ns, count)| self.durations.record(ns, count));
        if other.count > 0 {
            self.add_range(other.count, other.min_ns, other.max_ns);
        }
        self.sum_ns += other.sum_ns;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.self_ns = self.self_ns.saturating_add(other.self_ns);
        add_if_known(&mut self.allocated_bytes, other.allocated_bytes);
        add_if_known(&mut self.busy_ns, other.busy_ns);
        add_if_known(&mut self.polls, other.polls);
        add_if_known(&mut self.scheduled_ns, other.scheduled_ns);
        self.failed += other.failed;
        self.cancelled += other.cancelled;
        self.panicked += other.panicked;
        self.unfinished += other.unfinished;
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

#[inline]
fn add_if_known(sum: &mut Option<u64>, amount: Option<u64>) {
    if let Some(amount) = amount {
        *sum = Some(amount.saturating_add(sum.unwrap_or(0)));
    }
}

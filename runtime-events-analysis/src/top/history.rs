//! The latest intervals, in bounded memory.

use std::collections::VecDeque;
use std::sync::Arc;

use super::interval::{Interval, PERIODS};
use super::report::Report;

/// With thousands of busy names, fewer than [`PERIODS`] intervals are kept.
const MAX_BYTES: usize = 32 << 20;

/// Cheap to clone, since the intervals are shared.
#[derive(Clone, Default)]
pub struct History {
    /// Oldest first, each with its size in bytes.
    intervals: VecDeque<(Arc<Interval>, usize)>,
    bytes: usize,
    /// The time from which the history is complete. An empty interval is not stored.
    from_ns: Option<u64>,
}

impl History {
    pub fn push(&mut self, latest: Interval) {
        let bytes = latest.bytes();
        self.bytes += bytes;
        let mut from_ns = self.from_ns.unwrap_or(u64::MAX).min(latest.start_ns);
        // Time goes backwards when an older file appears in a followed folder.
        let follows = self.intervals.back().is_some_and(|(last, _)| last.number <= latest.number);
        while let Some((oldest, bytes)) = self.intervals.front() {
            let is_recent = follows
                && latest.number - oldest.number < PERIODS as u64
                && oldest.end_ns > latest.complete_from_ns;
            if is_recent && self.bytes <= MAX_BYTES {
                break;
            }
            from_ns = oldest.end_ns.min(latest.start_ns);
            self.bytes -= bytes;
            self.intervals.pop_front();
        }
        self.from_ns = Some(from_ns.max(latest.complete_from_ns).min(latest.start_ns));
        self.intervals.push_back((Arc::new(latest), bytes));
    }

    /// The report on the last `periods`, or on as many as there are.
    pub fn report(&self, periods: u64, period_ns: u64) -> Option<Report> {
        let (latest, _) = self.intervals.back()?;
        let earlier_ns = period_ns.saturating_mul(periods - 1);
        let from_ns = latest.start_ns.saturating_sub(earlier_ns).max(self.from_ns?);
        Some(Report::new(self.intervals.iter().map(|(interval, _)| &**interval), latest, from_ns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aggregate::SpanTally;
    use crate::stats::EventLabel;
    use crate::top::interval::NameTally;

    const SECOND: u64 = 1_000_000_000;

    /// 100 instances of one span, at each of these durations.
    fn second(number: u64, durations: &[u64]) -> Interval {
        let tally = Box::new(SpanTally {
            count: durations.len() as u64 * 100,
            max_ns: durations.iter().copied().max().unwrap(),
            ..SpanTally::new(durations.iter().map(|&ns| (ns, 100)).collect())
        });
        let (start_ns, end_ns) = (number * SECOND, (number + 1) * SECOND);
        let label = Arc::new(EventLabel { name: "span".into(), ..EventLabel::default() });
        let names = vec![(0, label, NameTally::Span { tally, p99_ns: 0, is_idle: false })];
        Interval { number, start_ns, end_ns, names, ..Interval::default() }
    }

    #[test]
    fn a_window_merges_its_intervals_and_counts_silence() {
        let mut history = History::default();
        history.push(second(100, &[9_000]));
        history.push(second(101, &[200]));
        history.push(second(104, &[100, 100]));
        let summary = |history: &History, periods| {
            let span = &history.report(periods, SECOND).unwrap().spans[0];
            (span.count, span.rate, span.p50_ns, span.max_ns)
        };
        assert_eq!(summary(&history, 1), (200, 200.0, 100, 100));
        assert_eq!(summary(&history, 4), (300, 75.0, 100, 200));
        assert_eq!(summary(&history, 60), (400, 80.0, 100, 9_000));
        history.push(Interval { complete_from_ns: 105 * SECOND, ..second(105, &[7]) });
        assert_eq!(summary(&history, 60), (100, 100.0, 7, 7));
        history.push(second(110, &[8]));
        history.push(second(107, &[9]));
        assert_eq!(summary(&history, 60), (100, 100.0, 9, 9), "time went backwards");
    }

    #[test]
    fn memory_is_bounded_by_periods_and_by_size() {
        let mut history = History::default();
        (0..1000).for_each(|number| history.push(second(number, &[1])));
        assert_eq!(history.intervals.len(), PERIODS);
        (1000..1050).for_each(|number| history.push(second(number, &[1; 1 << 16])));
        assert_eq!(history.intervals.len(), 31);
        assert_eq!(history.report(60, SECOND).unwrap().length_ns, 31 * SECOND);
    }
}

//! What happened in one interval, and where intervals begin and end.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use crate::aggregate::{EventTally, SpanTally};
use crate::native::SpanTallies;
use crate::records::is_default;
use crate::stats::EventLabel;

/// How many periods a history keeps.
pub(super) const PERIODS: usize = 60;

#[derive(Default)]
pub struct Interval {
    /// Increases by one for each period, including periods that had no interval.
    pub number: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Before this time, some rings had been overwritten.
    pub complete_from_ns: u64,
    pub utc_offset_ns: Option<i64>,
    /// Whether the interval ended before `rte` attached to a running process.
    pub is_backlog: bool,
    pub records: u64,
    pub lost: u64,
    pub lost_words: u64,
    pub dropped: u64,
    pub partial: bool,
    /// The names that occurred or have open spans. A name keeps its key for as long as any interval
    /// of a history has the name.
    pub names: Vec<(usize, Arc<EventLabel>, NameTally)>,
    /// The threads as they were at the end of the interval.
    pub threads: Vec<ThreadRow>,
    pub samples: SpanTallies,
}

pub enum NameTally {
    /// The spans that ended in the interval, and as `unfinished` those still open at its end.
    Span {
        tally: Box<SpanTally<Vec<(u64, u64)>>>,
        p99_ns: u64,
        is_idle: bool,
    },
    Event(Box<EventTally>),
}

#[derive(Clone, Default, Serialize)]
pub struct ThreadRow {
    pub pid: u32,
    pub tid: u32,
    #[serde(rename = "thread")]
    pub name: String,
    pub records: u64,
    /// Records a second.
    pub rate: f64,
    /// The share of one core that the thread used, between the samples nearest the interval's ends.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu: Option<f64>,
    /// Outermost first.
    pub spans: Vec<OpenSpan>,
}

#[derive(Clone, Serialize)]
pub struct OpenSpan {
    pub name: String,
    pub age_ns: u64,
}

impl Interval {
    /// Roughly the memory that the interval takes.
    pub(super) fn bytes(&self) -> usize {
        let tallies = self.names.iter().map(|(_, _, tally)| match tally {
            NameTally::Span { tally, .. } => {
                size_of_val(&**tally) + size_of_val(&tally.durations[..])
            }
            NameTally::Event(tally) => tally.bytes(),
        });
        let spans = self.threads.iter().flat_map(|thread| &thread.spans);
        let spans = spans.map(|span| size_of_val(span) + span.name.len());
        size_of_val(&self.names[..])
            + size_of_val(&self.threads[..])
            + self.samples.bytes()
            + tallies.chain(spans).sum::<usize>()
    }
}

pub(super) fn per_second(count: u64, length_ns: u64) -> f64 {
    count as f64 * 1e9 / length_ns.max(1) as f64
}

pub(super) struct Boundaries {
    pub period_ns: u64,
    /// Any one boundary between two intervals. Defaults to the first timestamp that is seen.
    boundary_ns: Option<u64>,
    /// Empty while stopped.
    pub current: Range<u64>,
    complete_from_ns: u64,
}

impl Boundaries {
    pub fn new(period_ns: u64, boundary_ns: Option<u64>) -> Self {
        Self { period_ns, boundary_ns, current: 0..0, complete_from_ns: 0 }
    }

    /// The last nanosecond of the current interval.
    #[inline]
    pub fn last_ns(&self) -> u64 {
        self.current.end.saturating_sub(1)
    }

    /// Moves to the interval that contains `time_ns`, and returns the interval that this ends.
    pub fn advance(&mut self, time_ns: u64) -> Option<Interval> {
        if time_ns < self.current.end {
            return None;
        }
        let ended = self.stop(self.current.end);
        let boundary_ns = *self.boundary_ns.get_or_insert(time_ns);
        let past =
            (i128::from(time_ns) - i128::from(boundary_ns)).rem_euclid(self.period_ns.into());
        let start_ns = if ended.is_some() { time_ns - past as u64 } else { time_ns };
        self.current = start_ns..time_ns.saturating_add(self.period_ns - past as u64);
        ended
    }

    /// Ends the current interval no later than `time_ns`. `advance` begins the next.
    pub fn stop(&mut self, time_ns: u64) -> Option<Interval> {
        let Range { start, end } = std::mem::take(&mut self.current);
        (start < end).then(|| Interval {
            number: end / self.period_ns,
            start_ns: start,
            end_ns: time_ns.clamp(start + 1, end),
            complete_from_ns: self.complete_from_ns,
            ..Interval::default()
        })
    }

    /// Starts the current interval at `time_ns`, and marks everything earlier as incomplete.
    pub fn restart(&mut self, time_ns: u64) {
        self.current.start = time_ns.max(self.current.start).min(self.last_ns());
        self.complete_from_ns = self.current.start;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(interval: Option<Interval>) -> Option<(u64, u64, u64)> {
        interval.map(|interval| (interval.number, interval.start_ns, interval.end_ns))
    }

    #[test]
    fn intervals_keep_to_their_boundaries_and_skip_silence() {
        let mut boundaries = Boundaries::new(100, Some(1030));
        assert_eq!(bounds(boundaries.advance(510)), None);
        assert_eq!(bounds(boundaries.advance(529)), None);
        assert_eq!(bounds(boundaries.advance(530)), Some((5, 510, 530)));
        assert_eq!(bounds(boundaries.advance(7)), None);
        assert_eq!(bounds(boundaries.advance(999)), Some((6, 530, 630)));
        assert_eq!(bounds(boundaries.stop(1000)), Some((10, 930, 1000)));
        assert_eq!(bounds(boundaries.stop(1001)), None);
    }

    #[test]
    fn the_first_time_sets_the_boundaries_and_any_time_may_follow() {
        let mut boundaries = Boundaries::new(100, None);
        boundaries.advance(42);
        boundaries.restart(60);
        assert_eq!(bounds(boundaries.advance(u64::MAX)), Some((1, 60, 142)));
        assert_eq!(boundaries.stop(0).map(|last| last.end_ns - last.start_ns), Some(1));
    }
}

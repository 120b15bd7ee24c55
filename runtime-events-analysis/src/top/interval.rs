//! What happened in one interval.

use std::sync::Arc;

use serde::Serialize;

use crate::aggregate::{CounterTally, SpanTally};
use crate::records::is_default;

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
    pub names: Vec<(usize, Arc<str>, NameTally)>,
    /// The threads as they were at the end of the interval.
    pub threads: Vec<ThreadRow>,
}

pub enum NameTally {
    /// The spans that ended in the interval, and as `unfinished` those still open at its end.
    Span {
        tally: Box<SpanTally<Vec<(u64, u64)>>>,
        p99_ns: u64,
    },
    Counter(CounterTally),
    /// How often a unit or custom event was recorded.
    Event(u64),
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
        let durations = self.names.iter().map(|(_, _, tally)| match tally {
            NameTally::Span { tally, .. } => {
                size_of_val(&**tally) + size_of_val(&tally.durations[..])
            }
            _ => 0,
        });
        let spans = self.threads.iter().flat_map(|thread| &thread.spans);
        let spans = spans.map(|span| size_of_val(span) + span.name.len());
        size_of_val(&self.names[..])
            + size_of_val(&self.threads[..])
            + durations.chain(spans).sum::<usize>()
    }
}

pub(super) fn per_second(count: u64, length_ns: u64) -> f64 {
    count as f64 * 1e9 / length_ns.max(1) as f64
}

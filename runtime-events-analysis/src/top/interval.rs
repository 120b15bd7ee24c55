//! What happened in one interval.

use std::sync::Arc;

use serde::Serialize;

use crate::output::json::is_default;

#[derive(Default)]
pub struct Interval {
    /// One more for each period, whether or not that had an interval.
    pub number: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Before this time, some rings had been overwritten.
    pub whole_from_ns: u64,
    pub utc_offset_ns: Option<i64>,
    /// It was over before `rte` attached to a running process.
    pub is_backlog: bool,
    pub records: u64,
    pub lost: u64,
    pub lost_words: u64,
    pub dropped: u64,
    pub partial: bool,
    /// Only the names that occurred or are open, each with a key that is its own for as long as
    /// any interval of a history has it.
    pub names: Vec<(usize, Arc<str>, Figures)>,
    /// As they stood at its end.
    pub threads: Vec<ThreadRow>,
}

pub enum Figures {
    Span(Timed),
    Counter(Counted),
    /// How often a unit or custom event fired.
    Event(u64),
}

/// The instances of a span that ended.
#[derive(Default)]
pub struct Timed {
    pub count: u64,
    pub self_ns: u64,
    pub p99_ns: u64,
    pub failed: u64,
    pub panicked: u64,
    /// Those that had not.
    pub open: u64,
    /// Each duration that occurred, to within 1%, and how often.
    pub durations: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counted {
    #[serde(skip)]
    pub count: u64,
    pub min: i128,
    pub max: i128,
    pub sum: i128,
    pub last: i128,
}

impl Counted {
    #[inline]
    pub fn of(value: i128) -> Self {
        Self { count: 1, min: value, max: value, sum: value, last: value }
    }

    #[inline]
    pub fn add(&mut self, later: Self) {
        if self.count == 0 {
            (self.min, self.max) = (later.min, later.max);
        }
        (self.min, self.max) = (self.min.min(later.min), self.max.max(later.max));
        (self.count, self.last) = (self.count + later.count, later.last);
        self.sum = self.sum.wrapping_add(later.sum);
    }

    pub fn mean(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64
    }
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
    /// The share of one core that it used, between the samples nearest to the interval's ends.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu: Option<f64>,
    /// Outermost first.
    pub spans: Vec<OpenSpan>,
}

#[derive(Clone, Serialize)]
pub struct OpenSpan {
    pub name: &'static str,
    pub age_ns: u64,
}

impl Interval {
    /// Roughly the bytes that it takes up.
    pub(super) fn weight(&self) -> usize {
        let durations = self.names.iter().map(|(_, _, figures)| match figures {
            Figures::Span(timed) => size_of_val(&timed.durations[..]),
            _ => 0,
        });
        let spans = self.threads.iter().map(|thread| size_of_val(&thread.spans[..]));
        size_of_val(&self.names[..])
            + size_of_val(&self.threads[..])
            + durations.chain(spans).sum::<usize>()
    }
}

pub(super) fn per_second(count: u64, length_ns: u64) -> f64 {
    count as f64 * 1e9 / length_ns.max(1) as f64
}

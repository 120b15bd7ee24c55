//! The values behind the series. Rows are limited in number, and expire once no process uses them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use runtime_events::payload::Histogram;
use runtime_events::tools::{Loss, Meaning};
use runtime_events_analysis::aggregate::{CounterTally, Durations, SpanTally};
use runtime_events_analysis::spans::Span;

use super::samples;

/// The upper bounds of a histogram's buckets: 1, 2.5 and 5 in each decade from 1 µs to 10 s.
const BOUNDS_NS: [u64; 22] = {
    let (mut bounds, mut index) = ([0; 22], 0);
    while index < bounds.len() {
        bounds[index] = [1000, 2500, 5000][index % 3] * 10_u64.pow(index as u32 / 3);
        index += 1;
    }
    bounds
};

/// The buckets, `+Inf`, the sum and the count.
const HISTOGRAM_SERIES: usize = BOUNDS_NS.len() + 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowKind {
    Program,
    Span,
    Count,
    Value,
    Samples,
    /// The records whose histograms are missing from their rows.
    Unmerged,
    Info,
    Pauses,
}

impl RowKind {
    /// The maximum number of series that a row of this kind produces.
    fn series(self) -> usize {
        match self {
            Self::Program => 10,
            Self::Span => HISTOGRAM_SERIES + 3,
            Self::Count | Self::Unmerged | Self::Info => 1,
            Self::Samples => samples::SERIES,
            Self::Value => 2,
            Self::Pauses => HISTOGRAM_SERIES,
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels {
    pub kind: RowKind,
    pub program: Arc<str>,
    /// Empty for a row that covers the whole program.
    pub event: Arc<str>,
    /// The path to a histogram in the event's payload. Empty for every other row.
    pub field: Arc<str>,
}

/// Sanitises a label value. Names that become equal share a row, so no series appears twice.
pub fn label(text: &str) -> Arc<str> {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}").into()
}

/// The number of durations in each bucket. A duration above the last bound is in no bucket.
#[derive(Clone, Default)]
pub struct Buckets([u64; BOUNDS_NS.len()]);

impl Durations for Buckets {
    #[inline]
    fn record(&mut self, ns: u64, count: u64) {
        if let Some(bucket) = BOUNDS_NS.iter().position(|&bound| ns <= bound) {
            self.0[bucket] += count;
        }
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        BOUNDS_NS.into_iter().zip(self.0)
    }
}

/// A row uses only the fields for its kind. Large fields are boxed, to keep other rows small.
#[derive(Clone, Default)]
pub struct Totals {
    pub count: u64,
    pub spans: Option<Box<SpanTally<Buckets>>>,
    pub values: Option<Box<CounterTally>>,
    pub samples: Option<Box<Histogram>>,
    /// When the newest process that has recorded the event started, and how it declared the event.
    pub meaning: Option<Arc<(Option<u64>, Meaning)>>,
    pub loss: Option<Box<Loss>>,
    /// The number of open processes that use the row.
    pub users: usize,
}

impl Totals {
    #[inline]
    pub fn add_span(&mut self, span: &Span) {
        self.spans.get_or_insert_default().add(span);
    }

    pub fn add_loss(&mut self, loss: Loss) {
        **self.loss.get_or_insert_default() += loss;
    }
}

/// The index of a row. Valid until the row expires.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RowId(usize);

#[derive(Default)]
pub struct RowTable {
    rows: BTreeMap<Labels, RowId>,
    /// For each row, its totals and the time at which a process last released it.
    totals: Vec<(Totals, Instant)>,
    vacant: Vec<RowId>,
    series: usize,
    max_series: usize,
}

impl RowTable {
    pub fn new(max_series: usize) -> Self {
        Self { max_series, ..Self::default() }
    }

    /// Finds a row, or creates it if the series limit allows.
    pub fn row(&mut self, labels: Labels) -> Option<RowId> {
        let fits = self.series + labels.kind.series() <= self.max_series;
        (fits || self.rows.contains_key(&labels)).then(|| self.row_ignoring_limit(labels))
    }

    pub fn row_ignoring_limit(&mut self, labels: Labels) -> RowId {
        *self.rows.entry(labels).or_insert_with_key(|labels| {
            self.series += labels.kind.series();
            self.vacant.pop().unwrap_or_else(|| {
                self.totals.push((Totals::default(), Instant::now()));
                RowId(self.totals.len() - 1)
            })
        })
    }

    #[inline]
    pub fn totals(&mut self, row: RowId) -> &mut Totals {
        &mut self.totals[row.0].0
    }

    pub fn release(&mut self, row: RowId) {
        let (totals, released) = &mut self.totals[row.0];
        totals.users -= 1;
        *released = Instant::now();
    }

    /// Removes the rows that no process has used for `age`. Returns whether any were removed.
    pub fn expire(&mut self, age: Duration) -> bool {
        let before = self.series;
        self.rows.retain(|labels, row| {
            let (totals, released) = &mut self.totals[row.0];
            let has_expired = totals.users == 0 && released.elapsed() >= age;
            if has_expired {
                *totals = Totals::default();
                self.series -= labels.kind.series();
                self.vacant.push(*row);
            }
            !has_expired
        });
        self.series < before
    }

    /// Returns every row, sorted by its labels.
    pub fn rows(&self) -> impl Iterator<Item = (&Labels, RowId, &Totals)> {
        self.rows.iter().map(|(labels, &row)| (labels, row, &self.totals[row.0].0))
    }
}

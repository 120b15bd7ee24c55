//! The figures behind the series: capped in number, and kept while a process holds them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use runtime_events::tools::Loss;
use runtime_events_analysis::aggregate::{CounterTally, Durations, SpanTally};
use runtime_events_analysis::spans::Span;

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
pub enum Kind {
    Program,
    Span,
    Count,
    Value,
    Pauses,
}

impl Kind {
    /// The most series that a row of this kind is shown as.
    fn series(self) -> usize {
        match self {
            Self::Program => 10,
            Self::Span => HISTOGRAM_SERIES + 2,
            Self::Count => 1,
            Self::Value => 2,
            Self::Pauses => HISTOGRAM_SERIES,
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels {
    pub kind: Kind,
    pub program: Arc<str>,
    /// Empty where the row is the whole program's.
    pub event: Arc<str>,
}

/// Text as a label's value. Texts that come out alike share a row, so no series is shown twice.
pub fn label(text: &str) -> Arc<str> {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}").into()
}

/// How many durations fell in each bucket. Those above the last bound are in none.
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

/// A row uses the field that suits its kind. The large ones are boxed, to keep other rows small.
#[derive(Clone, Default)]
pub struct Totals {
    pub count: u64,
    pub spans: Option<Box<SpanTally<Buckets>>>,
    pub values: Option<Box<CounterTally>>,
    pub loss: Option<Box<Loss>>,
    /// How many open processes have added to the row.
    pub holders: usize,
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

/// Where a row's figures are, for as long as it is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row(usize);

pub struct Table {
    rows: BTreeMap<Labels, Row>,
    /// By row, each with when a process last let go of it.
    totals: Vec<(Totals, Instant)>,
    vacant: Vec<Row>,
    series: usize,
    max_series: usize,
}

impl Table {
    pub fn new(max_series: usize) -> Self {
        Self {
            rows: BTreeMap::new(),
            totals: Vec::new(),
            vacant: Vec::new(),
            series: 0,
            max_series,
        }
    }

    /// Finds a row, or makes it if there is room.
    pub fn row(&mut self, labels: Labels) -> Option<Row> {
        let fits = self.series + labels.kind.series() <= self.max_series;
        (fits || self.rows.contains_key(&labels)).then(|| self.row_despite_cap(labels))
    }

    pub fn row_despite_cap(&mut self, labels: Labels) -> Row {
        *self.rows.entry(labels).or_insert_with_key(|labels| {
            self.series += labels.kind.series();
            self.vacant.pop().unwrap_or_else(|| {
                self.totals.push((Totals::default(), Instant::now()));
                Row(self.totals.len() - 1)
            })
        })
    }

    #[inline]
    pub fn totals(&mut self, row: Row) -> &mut Totals {
        &mut self.totals[row.0].0
    }

    pub fn release(&mut self, row: Row) {
        let (totals, released) = &mut self.totals[row.0];
        (totals.holders, *released) = (totals.holders - 1, Instant::now());
    }

    /// Removes the rows that nobody has held for `age`. Returns whether there were any.
    pub fn expire(&mut self, age: Duration) -> bool {
        let before = self.series;
        self.rows.retain(|labels, row| {
            let (totals, released) = &mut self.totals[row.0];
            let has_expired = totals.holders == 0 && released.elapsed() >= age;
            if has_expired {
                *totals = Totals::default();
                self.series -= labels.kind.series();
                self.vacant.push(*row);
            }
            !has_expired
        });
        self.series < before
    }

    /// Every row, sorted.
    pub fn rows(&self) -> impl Iterator<Item = (&Labels, Row, &Totals)> {
        self.rows.iter().map(|(labels, &row)| (labels, row, &self.totals[row.0].0))
    }
}

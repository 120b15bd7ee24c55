//! The figures behind the series: capped in number, and kept while a process holds them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use runtime_events::tools::Loss;

/// The upper bounds of a histogram's buckets: 1, 2.5 and 5 in each decade from 1 µs to 10 s.
pub const BOUNDS_NS: [u64; 22] = {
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

/// A row uses the figures that suit its kind. The large ones are out of line, since few rows do.
#[derive(Clone, Default)]
pub struct Figures {
    pub count: u64,
    pub sum: u128,
    pub buckets: Option<Box<[u64; BOUNDS_NS.len()]>>,
    pub failed: u64,
    pub cancelled: u64,
    pub last: i128,
    pub last_ns: u64,
    pub loss: Option<Box<Loss>>,
    /// The open processes that have added to it.
    pub holders: usize,
}

impl Figures {
    #[inline]
    pub fn add_duration(&mut self, ns: u64) {
        self.count += 1;
        self.sum += u128::from(ns);
        if let Some(bucket) = BOUNDS_NS.iter().position(|&bound| ns <= bound) {
            self.buckets.get_or_insert_default()[bucket] += 1;
        }
    }

    pub fn add_loss(&mut self, loss: Loss) {
        **self.loss.get_or_insert_default() += loss;
    }

    #[inline]
    pub fn add_value(&mut self, value: i128, time_ns: u64) {
        self.sum += u128::try_from(value).unwrap_or(0);
        if time_ns >= self.last_ns {
            (self.last, self.last_ns) = (value, time_ns);
        }
    }
}

/// Where a row's figures are, for as long as it is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row(usize);

pub struct Table {
    rows: BTreeMap<Labels, Row>,
    /// By row, each with when a process last let go of it.
    figures: Vec<(Figures, Instant)>,
    vacant: Vec<Row>,
    series: usize,
    max_series: usize,
}

impl Table {
    pub fn new(max_series: usize) -> Self {
        Self {
            rows: BTreeMap::new(),
            figures: Vec::new(),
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
                self.figures.push((Figures::default(), Instant::now()));
                Row(self.figures.len() - 1)
            })
        })
    }

    #[inline]
    pub fn figures(&mut self, row: Row) -> &mut Figures {
        &mut self.figures[row.0].0
    }

    pub fn release(&mut self, row: Row) {
        let (figures, released) = &mut self.figures[row.0];
        (figures.holders, *released) = (figures.holders - 1, Instant::now());
    }

    /// Removes the rows that nobody has held for `age`. Returns whether there were any.
    pub fn expire(&mut self, age: Duration) -> bool {
        let before = self.series;
        self.rows.retain(|labels, row| {
            let (figures, released) = &mut self.figures[row.0];
            let has_expired = figures.holders == 0 && released.elapsed() >= age;
            if has_expired {
                *figures = Figures::default();
                self.series -= labels.kind.series();
                self.vacant.push(*row);
            }
            !has_expired
        });
        self.series < before
    }

    /// Every row, sorted.
    pub fn rows(&self) -> impl Iterator<Item = (&Labels, Row, &Figures)> {
        self.rows.iter().map(|(labels, &row)| (labels, row, &self.figures[row.0].0))
    }
}

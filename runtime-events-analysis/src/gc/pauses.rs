//! The distribution of the collector's pauses.

use serde::Serialize;

use crate::aggregate::{Histogram, SpanTally};
use crate::spans::Span;

/// The percentiles that `olly gc-stats` prints.
const PERCENTILES: [f64; 18] = [
    25.0, 50.0, 60.0, 70.0, 75.0, 80.0, 85.0, 90.0, 95.0, 96.0, 97.0, 98.0, 99.0, 99.9, 99.99,
    99.999, 99.9999, 100.0,
];

pub struct Pauses {
    tally: SpanTally<Histogram>,
    mean_ns: f64,
    /// The sum of the squared distances from the mean, kept by Welford's method.
    squared_distances: f64,
}

#[derive(Serialize)]
pub struct PauseRow {
    pub count: u64,
    pub mean_ns: u64,
    pub stddev_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub percentiles: Vec<Percentile>,
}

#[derive(Serialize)]
pub struct Percentile {
    pub percentile: f64,
    pub pause_ns: u64,
}

impl Default for Pauses {
    fn default() -> Self {
        Self { tally: SpanTally::new(Histogram::fine()), mean_ns: 0.0, squared_distances: 0.0 }
    }
}

impl Pauses {
    pub fn add(&mut self, pause: &Span) {
        let ns = pause.duration_ns();
        self.tally.add(pause);
        let distance = ns as f64 - self.mean_ns;
        self.mean_ns += distance / self.tally.count as f64;
        self.squared_distances += distance * (ns as f64 - self.mean_ns);
    }

    pub fn row(&self) -> PauseRow {
        let at = |percentile| Percentile {
            percentile,
            pause_ns: self.tally.durations.quantile(percentile / 100.0),
        };
        let variance = self.squared_distances / self.tally.count.max(1) as f64;
        PauseRow {
            count: self.tally.count,
            mean_ns: self.mean_ns.round() as u64,
            stddev_ns: variance.sqrt().round() as u64,
            min_ns: self.tally.min_ns,
            max_ns: self.tally.max_ns,
            percentiles: PERCENTILES.map(at).into(),
        }
    }
}

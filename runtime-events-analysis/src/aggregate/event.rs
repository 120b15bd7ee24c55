//! Totals over the records of an event that is not a span.

use std::sync::Arc;

use runtime_events::Record;
use runtime_events::payload::Histogram;
use runtime_events::tools::Measure;

use super::{CounterTally, Number};

/// The most histograms that one event has in a report. A recursive type could have any number.
pub const MAX_HISTOGRAMS: usize = 64;
/// The memory that a histogram takes.
const HISTOGRAM_BYTES: usize = 15 << 10;

#[derive(Clone, Debug, Default)]
pub struct EventTally {
    /// How many records there were.
    pub count: u64,
    pub values: CounterTally,
    /// The samples of all the records, by the histogram's field. That is empty for a whole payload.
    pub histograms: Vec<(Arc<str>, Histogram)>,
    /// How many records may have had samples that `histograms` lacks.
    pub unmerged: u64,
}

impl EventTally {
    #[inline(always)]
    pub fn add(&mut self, record: &Record<'_>) {
        self.count += 1;
        if let Some(value) = Number::of(record) {
            self.values.add(value, record.time_ns());
        } else if record.event().measure() == Some(Measure::Histograms) {
            self.add_histograms(record);
        }
    }

    #[inline(never)]
    fn add_histograms(&mut self, record: &Record<'_>) {
        let mut fits = true;
        let is_read =
            each_histogram(record, |field, samples| fits &= self.add_samples(field, samples));
        self.unmerged += u64::from(!(is_read && fits));
    }

    /// Returns whether there was room for the field.
    fn add_samples(&mut self, field: &str, samples: &Histogram) -> bool {
        match self.histograms.iter().position(|(known, _)| **known == *field) {
            Some(index) => self.histograms[index].1.merge(samples),
            None if self.histograms.len() == MAX_HISTOGRAMS => return false,
            None => self.histograms.push((field.into(), samples.clone())),
        }
        true
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.values.merge(&other.values);
        self.unmerged += other.unmerged;
        for (field, samples) in &other.histograms {
            self.unmerged += u64::from(!self.add_samples(field, samples));
        }
    }

    /// Roughly the memory that the tally takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.values.heap_bytes() + self.histograms.len() * HISTOGRAM_BYTES
    }
}

/// Visits each histogram in a record that has samples, with its field. Returns false if the payload
/// was left out or is damaged.
pub fn each_histogram(record: &Record<'_>, mut visit: impl FnMut(&str, &Histogram)) -> bool {
    let Some(schema) = record.event().schema().filter(|_| !record.omitted()) else { return false };
    let mut unless_empty = |field: &str, samples: Histogram| {
        if samples.count() > 0 {
            visit(field, &samples);
        }
    };
    schema.each_histogram(record.bytes(), &mut unless_empty).is_ok()
}

//! The rows for events that are not spans. Their field names are keys of `rte stats --json`.

use runtime_events::payload::Histogram;
use runtime_events::tools::{Event, EventKind, Meaning};
use serde::Serialize;

use crate::aggregate::{EventTally, Figures, Number};
use crate::records::is_default;

/// The values of one counter.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CounterRow {
    /// The event's name.
    pub name: String,
    /// How many values were recorded. NaN and infinities are in none of these figures.
    pub count: u64,
    /// The smallest value.
    pub min: Number,
    /// The largest value.
    pub max: Number,
    /// The sum of the values. If a sum of floats overflows, it is not finite, and `null` in JSON.
    pub sum: Number,
    /// The latest value.
    pub last: Number,
    /// The declared unit, or `ns` for a `Duration`.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// The first paragraph of the event's doc comment.
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    /// Whether some of its records may be lost.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

/// A unit, custom or `id` event.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EventRow {
    /// The event's name.
    pub name: String,
    /// How often it was recorded.
    pub count: u64,
    /// Whether it was declared with `id`.
    #[serde(skip_serializing_if = "is_default")]
    pub id: bool,
    /// How many of its values were NaN or infinite, if it is one float.
    #[serde(skip_serializing_if = "is_default")]
    pub non_finite: u64,
    /// How many of its records had histograms that could not be merged: the payload was left out
    /// or damaged, or the event has more than 64 histograms.
    #[serde(skip_serializing_if = "is_default")]
    pub unmerged: u64,
    /// The declared unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// The first paragraph of the event's doc comment.
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    /// Whether some of its records may be lost.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

/// One histogram of an event, merged over all of the event's records.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct HistogramRow {
    /// The event's name.
    pub name: String,
    /// The dotted names of the fields that lead to the histogram, unless it is the whole payload.
    #[serde(skip_serializing_if = "is_default")]
    pub field: Option<String>,
    /// The number of samples.
    pub count: u64,
    /// The sum of the samples.
    pub sum: u128,
    /// The smallest sample.
    pub min: u64,
    /// The median.
    pub p50: u64,
    /// The 90th percentile.
    pub p90: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The 99.9th percentile.
    pub p999: u64,
    /// The largest sample.
    pub max: u64,
    /// The most by which a percentile differs from the true one, as a fraction of the true one.
    pub relative_error: f64,
    /// The event's unit.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// The first paragraph of the event's doc comment.
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    /// Whether some samples may be missing.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

/// What rows say about an event, other than figures.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct EventLabel {
    pub name: String,
    pub meaning: Meaning,
    /// Whether the event is listed among the counters only.
    pub is_int_counter: bool,
}

impl EventLabel {
    pub(crate) fn of(event: &Event) -> Self {
        let is_int_counter = event.kind() == EventKind::Int && !event.is_id();
        Self { name: event.name().into(), meaning: event.meaning().clone(), is_int_counter }
    }

    pub(crate) fn counters(
        &self,
        tally: &EventTally,
        partial: bool,
    ) -> impl Iterator<Item = CounterRow> {
        tally.values.figures().map(move |Figures { count, min, max, sum, last, .. }| CounterRow {
            name: self.name.clone(),
            count,
            min,
            max,
            sum,
            last,
            unit: self.unit_of(last),
            doc: self.meaning.doc.clone(),
            partial,
        })
    }

    /// A duration is in nanoseconds, whatever the declaration says.
    pub(crate) fn unit_of(&self, value: Number) -> Option<String> {
        match value {
            Number::Nanoseconds(_) => Some("ns".into()),
            _ => self.meaning.unit.clone(),
        }
    }

    pub(crate) fn event(&self, tally: &EventTally, partial: bool) -> Option<EventRow> {
        (!self.is_int_counter).then(|| EventRow {
            name: self.name.clone(),
            count: tally.count,
            id: self.meaning.is_id,
            non_finite: tally.values.non_finite,
            unmerged: tally.unmerged,
            unit: self.meaning.unit.clone(),
            doc: self.meaning.doc.clone(),
            partial,
        })
    }

    pub(crate) fn histogram(
        &self,
        field: &str,
        samples: &Histogram,
        partial: bool,
    ) -> HistogramRow {
        let [min, p50, p90, p99, p999, max] = [0.0, 50.0, 90.0, 99.0, 99.9, 100.0]
            .map(|percent| samples.percentile(percent).unwrap_or(0));
        HistogramRow {
            name: self.name.clone(),
            field: (!field.is_empty()).then(|| field.into()),
            count: samples.count(),
            sum: samples.sum(),
            min,
            p50,
            p90,
            p99,
            p999,
            max,
            relative_error: samples.relative_error(),
            unit: self.meaning.unit.clone(),
            doc: self.meaning.doc.clone(),
            partial,
        }
    }
}

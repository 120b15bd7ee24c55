//! The figures of one run, read from the JSON of `rte stats`, with or without `--lifetime`.
//!
//! A run that has just been read goes through JSON too, so saving it changes no result.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::statistic::Statistic;
use crate::aggregate::Number;
use crate::records::is_default;
use crate::stats::{Distribution, ParentRow};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// `None` for lifetime totals.
    pub records: Option<u64>,
    pub lost: u64,
    pub lost_words: u64,
    pub history_ns: Option<u64>,
    pub processes: Vec<Program>,
    pub spans: Vec<SpanFigures>,
    pub counters: Vec<EventFigures>,
    pub histograms: Vec<EventFigures>,
    pub events: Vec<EventFigures>,
    pub parents_left_out: u64,
    /// Whether the run is that of a launched program whose exit status was not 0.
    #[serde(skip)]
    pub has_failed: bool,
    partial: bool,
    coverage: Option<Covered>,
    loss: Dropped,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Program {
    pub pid: u32,
    pub program: String,
    /// See [`ProcessRow::died_of`](crate::stats::ProcessRow::died_of).
    #[serde(skip_serializing_if = "is_default")]
    pub died_of: Option<String>,
}

impl Program {
    /// The signal or `panic`. A death of unknown cause may be how the program is always stopped.
    pub fn crash(&self) -> Option<&str> {
        self.died_of.as_deref().filter(|&cause| cause != "unknown")
    }
}

#[derive(Clone, Debug, Deserialize)]
struct Covered {
    partial: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Dropped {
    dropped: u64,
}

/// A row of [`stats`](crate::stats::SpanRow). Other writers of the JSON lack the optional figures.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct SpanFigures {
    #[serde(skip_serializing)]
    pub name: String,
    #[serde(skip_serializing)]
    pub event: Option<String>,
    pub count: u64,
    pub total_ns: u64,
    pub self_ns: Option<u64>,
    pub min_ns: Option<u64>,
    pub mean_ns: Option<u64>,
    pub p50_ns: u64,
    pub p90_ns: Option<u64>,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
    pub allocated_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub panicked: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished: u64,
    #[serde(default, skip_serializing)]
    pub may_have_ended: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub oldest_unfinished_ns: Option<u64>,
    #[serde(default, skip_serializing)]
    pub idle: bool,
    #[serde(skip_serializing)]
    pub busy_ns: Option<u64>,
    #[serde(default, skip_serializing)]
    pub parents: Vec<ParentRow>,
    #[serde(skip_serializing)]
    pub distribution: Option<Distribution>,
}

/// A counter, a histogram, or an event that has only a count.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct EventFigures {
    #[serde(skip_serializing)]
    pub name: String,
    #[serde(skip_serializing)]
    field: Option<String>,
    pub unit: Option<String>,
    pub count: u64,
    #[serde(deserialize_with = "exact")]
    pub min: Option<Number>,
    #[serde(deserialize_with = "exact")]
    pub max: Option<Number>,
    #[serde(deserialize_with = "exact")]
    pub sum: Option<Number>,
    #[serde(deserialize_with = "exact")]
    pub last: Option<Number>,
    #[serde(skip_serializing)]
    p50: Option<u64>,
    #[serde(skip_serializing)]
    p90: Option<u64>,
    #[serde(skip_serializing)]
    p99: Option<u64>,
    #[serde(skip_serializing)]
    p999: Option<u64>,
}

/// Keeps all the digits of a 128-bit integer.
fn exact<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Number>, D::Error> {
    let Some(raw) = Option::<Box<RawValue>>::deserialize(deserializer)? else { return Ok(None) };
    let number = raw.get().parse().map(Number::Int);
    let number = number.or_else(|_| raw.get().parse().map(Number::Float));
    number.map(Some).map_err(|_| D::Error::custom("expected a number"))
}

impl Summary {
    /// The figures of a report of [`Stats`](crate::Stats) or [`Lifetime`](crate::Lifetime).
    pub fn of(report: &impl Serialize) -> Self {
        let json = serde_json::to_string(report).expect("a report has only strings as keys");
        Self::parse(&json).expect("a report has the keys of a summary")
    }

    pub fn parse(json: &str) -> Result<Self, serde_json::Error> {
        let mut summary: Self = serde_json::from_str(json)?;
        if let Some(span) = summary.spans.iter().find(|span| !span.is_consistent()) {
            let problem = format!("the distribution of `{}` does not fit its count", span.name);
            return Err(Error::custom(problem));
        }
        // A span that allocates nothing has no figure, just as if the program counted no bytes.
        let counts_bytes = summary.spans.iter().any(|span| span.allocated_bytes.is_some())
            || summary.counters.iter().any(|counter| counter.name == "alloc.live-bytes");
        for span in summary.spans.iter_mut().filter(|_| counts_bytes) {
            span.allocated_bytes.get_or_insert(0);
        }
        for histogram in &mut summary.histograms {
            histogram.name.extend(histogram.field.iter().flat_map(|field| [" ", field]));
        }
        Ok(summary)
    }

    pub fn is_lifetime(&self) -> bool {
        self.records.is_none()
    }

    /// Whether instances may be missing, so that counts and sums are only lower bounds. Records
    /// that were lost before a time window do not matter.
    pub fn has_loss(&self) -> bool {
        self.loss.dropped > 0 || self.coverage.as_ref().map_or(self.partial, |full| full.partial)
    }

    /// Counters, histograms and the other events, each name once.
    pub fn all_events(&self) -> impl Iterator<Item = &EventFigures> {
        let mut names = rustc_hash::FxHashSet::default();
        let all = self.counters.iter().chain(&self.histograms).chain(&self.events);
        all.filter(move |event| names.insert(&event.name))
    }
}

impl SpanFigures {
    fn is_consistent(&self) -> bool {
        let Some(Distribution { percentiles_ns, stretches }) = &self.distribution else {
            return true;
        };
        let mut counts = stretches.count.iter();
        percentiles_ns.len() == Distribution::PERCENTILES.len()
            && percentiles_ns.is_sorted()
            && !stretches.count.is_empty()
            && counts.all(|count| (1..=self.count).contains(count))
    }

    /// `None` if the figure is not known, or if it is one of each instance and none ended.
    pub fn value(&self, statistic: Statistic) -> Option<u64> {
        let per_call = |sum: u64| sum.saturating_add(self.count / 2).checked_div(self.count);
        match statistic {
            _ if statistic.is_duration() && self.count == 0 => None,
            Statistic::Percentile(50.0) => Some(self.p50_ns),
            Statistic::Percentile(90.0) => self.p90_ns,
            Statistic::Percentile(99.0) => Some(self.p99_ns),
            Statistic::Percentile(99.9) => Some(self.p999_ns),
            Statistic::Percentile(percent) => Some(self.quantile(percent / 100.0)?.round() as u64),
            Statistic::Min => self.min_ns,
            Statistic::Mean => self.mean_ns.or(per_call(self.total_ns)),
            Statistic::Max => Some(self.max_ns),
            Statistic::Count => Some(self.count),
            Statistic::Total => Some(self.total_ns),
            Statistic::SelfTime => self.self_ns,
            Statistic::SelfPerCall => per_call(self.self_ns?),
            Statistic::Bytes => self.allocated_bytes,
            Statistic::BytesPerCall => per_call(self.allocated_bytes?),
            Statistic::Errors => Some(self.failed.saturating_add(self.panicked)),
            Statistic::Cancelled => Some(self.cancelled),
            Statistic::Unfinished => Some(self.unfinished),
            Statistic::Last => None,
        }
    }

    /// The duration that this fraction of all did not exceed, interpolated.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let (points, percent) = (&Distribution::PERCENTILES, fraction.clamp(0.0, 1.0) * 100.0);
        let durations = &self.distribution.as_ref()?.percentiles_ns;
        let above = points.partition_point(|&point| point < percent).max(1);
        let [low, high] = [above - 1, above].map(|index| durations[index] as f64);
        let progress = (percent - points[above - 1]) / (points[above] - points[above - 1]);
        Some(low + (high - low) * progress)
    }

    /// Whether the span's length depends mostly on which threads happen to run, and not on its code.
    pub fn follows_scheduler(&self) -> bool {
        self.idle || self.name == "sync.wait"
    }

    /// How many instances are known to be still open, and the age of the oldest.
    pub fn still_open(&self) -> Option<(u64, u64)> {
        let open = self.unfinished.saturating_sub(self.may_have_ended);
        Some((open, self.oldest_unfinished_ns?)).filter(|_| open > 0)
    }
}

impl EventFigures {
    /// `None` if this kind of event has no such figure. With the unit `ns`, values are durations.
    pub fn value(&self, statistic: Statistic) -> Option<Number> {
        let percentile = |value: Option<u64>| value.map(|value| Number::Int(value.into()));
        let value = match statistic {
            Statistic::Count => return Some(Number::Int(self.count.into())),
            Statistic::Percentile(50.0) => percentile(self.p50),
            Statistic::Percentile(90.0) => percentile(self.p90),
            Statistic::Percentile(99.0) => percentile(self.p99),
            Statistic::Percentile(99.9) => percentile(self.p999),
            Statistic::Min => self.min,
            Statistic::Mean => Some(Number::Float(self.sum?.as_f64() / self.count.max(1) as f64)),
            Statistic::Max => self.max,
            Statistic::Total => self.sum,
            Statistic::Last => self.last,
            _ => None,
        };
        Some(match (value?, self.unit.as_deref()) {
            (Number::Int(ns), Some("ns")) => Number::Nanoseconds(ns),
            (Number::Float(ns), Some("ns")) => Number::Nanoseconds(ns.round() as i128),
            (value, _) => value,
        })
    }
}

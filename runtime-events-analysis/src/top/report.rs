//! The report of `rte top`. The field names are the keys of its JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::interval::{Interval, NameTally, PERIODS, ThreadRow, per_second};
use crate::aggregate::{EventTally, Figures, Histogram, SpanTally};
use crate::native::{Profile, SpanTallies};
use crate::records::is_default;
use crate::stats::{self, EventLabel};

/// One value for each period, the latest first.
pub type Series = Vec<Option<f64>>;

#[derive(Default, Serialize)]
pub struct Report {
    /// The end of the time that the report covers.
    pub time_ns: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub utc_ns: Option<u64>,
    pub length_ns: u64,
    pub records: u64,
    /// Records a second.
    pub rate: f64,
    pub lost: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub lost_words: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// By self time, the largest first. Idle spans come last.
    pub spans: Vec<SpanRow>,
    pub counters: Vec<CounterRow>,
    pub events: Vec<CounterRow>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub histograms: Vec<HistogramRow>,
    pub threads: Vec<ThreadRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
}

#[derive(Default, Serialize)]
pub struct SpanRow {
    pub name: String,
    pub count: u64,
    pub rate: f64,
    pub self_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
    pub failed: u64,
    pub panicked: u64,
    #[serde(rename = "unfinished")]
    pub open: u64,
    /// The part of `open` that is past the limit on open spans.
    #[serde(skip_serializing_if = "is_default")]
    pub untracked: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub idle: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    #[serde(skip)]
    pub rates: Series,
    #[serde(skip)]
    pub p99s: Series,
}

/// A counter, or an event if there are no `values`.
#[derive(Clone, Default, Serialize)]
pub struct CounterRow {
    pub name: String,
    pub count: u64,
    pub rate: f64,
    #[serde(flatten)]
    pub values: Option<Figures>,
    #[serde(skip_serializing_if = "is_default")]
    pub id: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub non_finite: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub unmerged: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    /// Whether this event also has a row among the counters.
    #[serde(skip)]
    pub has_counter: bool,
    #[serde(skip)]
    pub rates: Series,
    #[serde(skip)]
    pub means: Series,
}

#[derive(Serialize)]
pub struct HistogramRow {
    #[serde(flatten)]
    pub samples: stats::HistogramRow,
    /// Samples a second.
    pub rate: f64,
    #[serde(skip)]
    pub rates: Series,
    #[serde(skip)]
    pub means: Series,
}

/// A name's tally in one interval.
struct Entry<'a> {
    label: &'a EventLabel,
    tally: &'a NameTally,
    periods_ago: usize,
    length_ns: u64,
    is_covered: bool,
}

impl Report {
    pub fn of(interval: &Interval) -> Self {
        Self::new(std::iter::once(interval), interval, interval.start_ns)
    }

    /// Covers the time since `from_ns`. Earlier intervals contribute only their names and series.
    pub(super) fn new<'a>(
        intervals: impl Iterator<Item = &'a Interval>,
        latest: &Interval,
        from_ns: u64,
    ) -> Self {
        let mut report = Self {
            time_ns: latest.end_ns,
            utc_ns: latest.utc_offset_ns.and_then(|ns| latest.end_ns.checked_add_signed(ns)),
            length_ns: latest.end_ns - from_ns,
            threads: latest.threads.clone(),
            ..Self::default()
        };
        let mut names = BTreeMap::<_, Vec<_>>::new();
        let mut samples = SpanTallies::default();
        for interval in intervals {
            let is_covered = interval.end_ns > from_ns;
            if is_covered {
                report.add_totals(interval);
                samples.merge(&interval.samples);
            }
            let periods_ago = (latest.number - interval.number) as usize;
            let length_ns = interval.end_ns - interval.start_ns;
            for (key, label, tally) in &interval.names {
                let entry = Entry { label, tally, periods_ago, length_ns, is_covered };
                names.entry((&*label.name, *key)).or_default().push(entry);
            }
        }
        for entries in names.into_values() {
            match entries[0] {
                Entry { label, tally: NameTally::Span { .. }, .. } => {
                    report.spans.push(SpanRow::new(label, &entries, report.length_ns));
                }
                Entry { label, .. } => report.add_event(label, &entries),
            }
        }
        report.spans.sort_by_key(|row| (row.idle, Reverse(row.self_ns)));
        report.profile = samples.report();
        report.rate = per_second(report.records, report.length_ns);
        report
    }

    fn add_totals(&mut self, interval: &Interval) {
        self.records += interval.records;
        self.lost = self.lost.saturating_add(interval.lost);
        self.lost_words = self.lost_words.saturating_add(interval.lost_words);
        self.dropped = self.dropped.saturating_add(interval.dropped);
        self.partial |= interval.partial;
    }
}

impl SpanRow {
    fn new(label: &EventLabel, entries: &[Entry<'_>], length_ns: u64) -> Self {
        let (name, doc) = (label.name.clone(), label.meaning.doc.clone());
        let mut row = Self { name, doc, ..Self::default() };
        let mut covered = SpanTally::new(Histogram::coarse());
        for entry in entries {
            let NameTally::Span { tally, p99_ns, is_idle } = entry.tally else { continue };
            row.idle = *is_idle;
            if tally.count > 0 {
                entry.plot(&mut row.rates, per_second(tally.count, entry.length_ns));
                entry.plot(&mut row.p99s, *p99_ns as f64);
            }
            if entry.is_covered {
                covered.merge(tally);
            }
            if entry.periods_ago == 0 {
                (row.open, row.untracked) = (tally.unfinished, tally.untracked);
            }
        }
        Self {
            count: covered.count,
            rate: per_second(covered.count, length_ns),
            self_ns: covered.self_ns,
            p50_ns: covered.durations.quantile(0.5),
            p99_ns: covered.durations.quantile(0.99),
            p999_ns: covered.durations.quantile(0.999),
            max_ns: covered.max_ns,
            failed: covered.failed,
            panicked: covered.panicked,
            ..row
        }
    }
}

impl Report {
    /// Adds all the rows of an event that is not a span.
    fn add_event(&mut self, label: &EventLabel, entries: &[Entry<'_>]) {
        let mut covered = EventTally::default();
        for (_, tally) in tallies(entries).filter(|(entry, _)| entry.is_covered) {
            covered.merge(tally);
        }
        let (rates, means) = plots(entries, |tally| {
            let sum = tally.values.figures().next().map(|values| (values.sum, values.count));
            Some((tally.count, sum.map(|(sum, count)| sum.as_f64() / count as f64)))
        });
        let row = CounterRow {
            name: label.name.clone(),
            count: covered.count,
            rate: per_second(covered.count, self.length_ns),
            unit: label.meaning.unit.clone(),
            doc: label.meaning.doc.clone(),
            rates,
            means,
            ..CounterRow::default()
        };
        let counters_before = self.counters.len();
        self.counters.extend(covered.values.figures().map(|values| CounterRow {
            count: values.count,
            rate: per_second(values.count, self.length_ns),
            values: Some(values),
            unit: label.unit_of(values.last),
            ..row.clone()
        }));
        let has_counter = self.counters.len() > counters_before;
        if !label.is_int_counter {
            let (id, non_finite) = (label.meaning.is_id, covered.values.non_finite);
            let unmerged = covered.unmerged;
            self.events.push(CounterRow { id, non_finite, unmerged, has_counter, ..row });
        } else if !has_counter {
            self.counters.push(row);
        }
        for (field, samples) in &covered.histograms {
            let (rates, means) = plots(entries, |tally| {
                let (_, samples) = tally.histograms.iter().find(|(known, _)| known == field)?;
                Some((samples.count(), Some(samples.sum() as f64 / samples.count() as f64)))
            });
            let rate = per_second(samples.count(), self.length_ns);
            let samples = label.histogram(field, samples, covered.unmerged > 0);
            self.histograms.push(HistogramRow { samples, rate, rates, means });
        }
    }
}

fn tallies<'a>(entries: &'a [Entry<'a>]) -> impl Iterator<Item = (&'a Entry<'a>, &'a EventTally)> {
    entries.iter().filter_map(|entry| match entry.tally {
        NameTally::Event(tally) => Some((entry, &**tally)),
        NameTally::Span { .. } => None,
    })
}

/// The series of rates and of means. `figures` gives a count and a mean for one interval.
fn plots(
    entries: &[Entry<'_>],
    figures: impl Fn(&EventTally) -> Option<(u64, Option<f64>)>,
) -> (Series, Series) {
    let (mut rates, mut means) = Default::default();
    for (entry, tally) in tallies(entries) {
        let Some((count, mean)) = figures(tally) else { continue };
        entry.plot(&mut rates, per_second(count, entry.length_ns));
        if let Some(mean) = mean.filter(|mean| mean.is_finite()) {
            entry.plot(&mut means, mean);
        }
    }
    (rates, means)
}

impl Entry<'_> {
    fn plot(&self, series: &mut Series, value: f64) {
        series.resize(PERIODS, None);
        series[self.periods_ago] = Some(value);
    }
}

//! The report of `rte top`. The field names are the keys of its JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::interval::{Interval, NameTally, PERIODS, ThreadRow, per_second};
use crate::aggregate::{CounterTally, Histogram, SpanTally};
use crate::records::is_default;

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
    pub threads: Vec<ThreadRow>,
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
    #[serde(skip)]
    pub rates: Series,
    #[serde(skip)]
    pub p99s: Series,
}

/// A counter, or an event if there are no `values`.
#[derive(Default, Serialize)]
pub struct CounterRow {
    pub name: String,
    pub count: u64,
    pub rate: f64,
    #[serde(flatten)]
    pub values: Option<Values>,
    #[serde(skip)]
    pub rates: Series,
    #[serde(skip)]
    pub means: Series,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Values {
    pub min: i128,
    pub max: i128,
    pub sum: i128,
    pub last: i128,
}

/// A name's tally in one interval.
struct Entry<'a> {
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
        for interval in intervals {
            let is_covered = interval.end_ns > from_ns;
            if is_covered {
                report.add_totals(interval);
            }
            let periods_ago = (latest.number - interval.number) as usize;
            let length_ns = interval.end_ns - interval.start_ns;
            for (key, name, tally) in &interval.names {
                let entry = Entry { tally, periods_ago, length_ns, is_covered };
                names.entry((&**name, *key)).or_default().push(entry);
            }
        }
        for ((name, _), entries) in names {
            let Self { spans, counters, events, length_ns, .. } = &mut report;
            match entries[0].tally {
                NameTally::Span { .. } => spans.push(SpanRow::new(name, &entries, *length_ns)),
                NameTally::Counter(_) => counters.push(CounterRow::new(name, &entries, *length_ns)),
                NameTally::Event(_) => events.push(CounterRow::new(name, &entries, *length_ns)),
            }
        }
        report.spans.sort_by_key(|row| (row.idle, Reverse(row.self_ns)));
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
    fn new(name: &str, entries: &[Entry<'_>], length_ns: u64) -> Self {
        let mut row = Self { name: name.into(), ..Self::default() };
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

impl CounterRow {
    fn new(name: &str, entries: &[Entry<'_>], length_ns: u64) -> Self {
        let mut row = Self { name: name.into(), ..Self::default() };
        let mut covered = CounterTally::default();
        for entry in entries {
            let (count, values) = match *entry.tally {
                NameTally::Counter(values) => (values.count, Some(values)),
                NameTally::Event(count) => (count, None),
                NameTally::Span { .. } => continue,
            };
            entry.plot(&mut row.rates, per_second(count, entry.length_ns));
            values.inspect(|values| entry.plot(&mut row.means, values.sum as f64 / count as f64));
            if entry.is_covered {
                row.count += count;
                values.inspect(|&values| covered.merge(values));
            }
        }
        let CounterTally { count, min, max, sum, last, .. } = covered;
        let values = (count > 0).then_some(Values { min, max, sum, last });
        Self { rate: per_second(row.count, length_ns), values, ..row }
    }
}

impl Entry<'_> {
    fn plot(&self, series: &mut Series, value: f64) {
        series.resize(PERIODS, None);
        series[self.periods_ago] = Some(value);
    }
}

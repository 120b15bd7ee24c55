//! Defines the metrics, and renders them in the Prometheus text format.

use std::io;

use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};
use runtime_events::tools::Loss;
use runtime_events_analysis::aggregate::{CounterTally, Durations, SpanTally};

use super::table::{Buckets, Labels, RowKind, Totals};
use crate::serve::Delivery;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const METRICS_IN_PIECE: usize = 16;
/// The encoder starts every piece with `# HELP` and `# TYPE`, but a family may have them only once.
const HEADING_LINES: usize = 2;

/// A metric's name, type and help.
struct Family(&'static str, MetricType, &'static str);

const PROCESSES: Family = Family("rte_processes", MetricType::GAUGE, "Processes being read.");
const SPANS: Family =
    Family("rte_span_duration_seconds", MetricType::HISTOGRAM, "Wall time of spans that ended.");
const SPAN_TIME: Family =
    counter("rte_span_seconds_total", "Wall time of spans that ended. Recursion counts once.");
const FAILURES: Family =
    counter("rte_span_failures_total", "Spans that returned an error or panicked.");
const CANCELLATIONS: Family =
    counter("rte_span_cancellations_total", "Async spans that were dropped before their end.");
const EVENTS: Family = counter("rte_events_total", "Records of events other than spans.");
const LAST_VALUE: Family = Family("rte_value", MetricType::GAUGE, "An int event's latest value.");
const VALUES: Family = counter("rte_values_total", "The sum of an int event's positive values.");
const PAUSES: Family =
    Family("rte_gc_pause_seconds", MetricType::HISTOGRAM, "Pauses of the garbage collector.");
const LOST_RECORDS: Family = counter("rte_lost_records_total", "Records that were never read.");
const LOST_WORDS: Family =
    counter("rte_lost_words_total", "Words of OCaml's rings that were never read.");
const OVERFLOW: Family =
    counter("rte_series_overflow_total", "Observations dropped because of --max-series.");
const SENT: Family = counter("rte_otlp_sent_spans_total", "Spans that the collector accepted.");
const QUEUED: Family =
    Family("rte_otlp_queued_spans", MetricType::GAUGE, "Spans waiting to be sent.");
const DROPPED: Family = counter("rte_otlp_dropped_spans_total", "Spans that were not delivered.");
const RETRIES: Family = counter("rte_otlp_retries_total", "Requests with a temporary failure.");

const fn counter(name: &'static str, help: &'static str) -> Family {
    Family(name, MetricType::COUNTER, help)
}

/// A value of the `cause` label, and the function that reads its count.
type Cause = (&'static str, fn(&Loss) -> u64);

const CAUSES_OF_LOST_RECORDS: &[Cause] = &[
    ("before_attach", |loss| loss.before_attach),
    ("fell_behind", |loss| loss.fell_behind),
    ("damaged", |loss| loss.damaged),
    ("reentrant", |loss| loss.dropped_reentrant),
    ("no_ring", |loss| loss.dropped_no_ring),
    ("no_event", |loss| loss.dropped_no_event),
];
const CAUSES_OF_LOST_WORDS: &[Cause] = &[
    ("before_attach", |loss| loss.words_before_attach),
    ("fell_behind", |loss| loss.words_fell_behind),
    ("damaged", |loss| loss.words_damaged),
];

/// A copy of all the values in a scrape, so that another thread can render them at its own pace.
pub struct Snapshot {
    pub rows: Vec<(Labels, Totals)>,
    pub overflow: u64,
    pub delivery: Option<Delivery>,
}

impl Snapshot {
    /// The number of bytes that [`write`](Self::write) produces.
    pub fn bytes(&self) -> usize {
        let mut bytes = 0;
        _ = self.write(|piece| {
            bytes += piece.len();
            Ok(())
        });
        bytes
    }

    /// Passes the page to `out` in small pieces, so that a long page needs little memory.
    pub fn write(&self, out: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
        let mut page = Page(out);
        let numbers = |kind, value: fn(&Totals) -> f64| {
            self.rows(kind).map(move |(labels, totals)| (labels, value(totals)))
        };
        let histograms = |kind| self.rows(kind).map(|(labels, row)| histogram(labels, row));
        let by_cause = |causes: &'static [Cause]| {
            self.rows(RowKind::Program).flat_map(move |(labels, totals)| {
                let loss = totals.loss.as_deref().copied().unwrap_or_default();
                causes.iter().map(move |&(cause, lost)| {
                    ([&labels[..], &[("cause", cause)]].concat(), lost(&loss) as f64)
                })
            })
        };
        page.numbers(&PROCESSES, numbers(RowKind::Program, |row| row.users as f64))?;
        page.numbers(&LOST_RECORDS, by_cause(CAUSES_OF_LOST_RECORDS))?;
        page.numbers(&LOST_WORDS, by_cause(CAUSES_OF_LOST_WORDS))?;
        page.family(&SPANS, histograms(RowKind::Span))?;
        let seconds = |row: &Totals| spans(row).total_ns as f64 / 1e9;
        page.numbers(&SPAN_TIME, numbers(RowKind::Span, seconds))?;
        let failures = |row: &Totals| spans(row).failed as f64 + spans(row).panicked as f64;
        page.numbers(&FAILURES, numbers(RowKind::Span, failures))?;
        page.numbers(&CANCELLATIONS, numbers(RowKind::Span, |row| spans(row).cancelled as f64))?;
        page.numbers(&EVENTS, numbers(RowKind::Count, |row| row.count as f64))?;
        page.numbers(&LAST_VALUE, numbers(RowKind::Value, |row| values(row).last as f64))?;
        page.numbers(&VALUES, numbers(RowKind::Value, |row| values(row).positive_sum as f64))?;
        page.family(&PAUSES, histograms(RowKind::Pauses))?;
        page.number(&OVERFLOW, self.overflow)?;
        let Some(delivery) = &self.delivery else { return Ok(()) };
        page.number(&SENT, delivery.sent)?;
        page.number(&QUEUED, delivery.queued)?;
        page.number(&RETRIES, delivery.retries)?;
        let dropped = delivery.dropped().into_iter();
        page.numbers(&DROPPED, dropped.map(|(cause, spans)| (vec![("cause", cause)], spans as f64)))
    }

    fn rows(&self, kind: RowKind) -> impl Iterator<Item = (Pairs<'_>, &Totals)> {
        let rows = self.rows.iter().filter(move |(labels, _)| labels.kind == kind);
        rows.map(move |(Labels { program, event, .. }, totals)| match kind {
            RowKind::Program | RowKind::Pauses => (vec![("program", &**program)], totals),
            _ => (vec![("program", &**program), ("event", &**event)], totals),
        })
    }
}

/// The names and values of a series' labels.
type Pairs<'a> = Vec<(&'static str, &'a str)>;

/// Passes each piece of the page to a callback.
struct Page<W>(W);

impl<W: FnMut(&str) -> io::Result<()>> Page<W> {
    fn number(&mut self, family: &Family, value: u64) -> io::Result<()> {
        self.numbers(family, [(Pairs::new(), value as f64)].into_iter())
    }

    fn numbers<'a>(
        &mut self,
        family: &Family,
        values: impl Iterator<Item = (Pairs<'a>, f64)>,
    ) -> io::Result<()> {
        let all = values.map(|(labels, value)| {
            let mut series = series(labels);
            if family.1 == MetricType::GAUGE {
                series.set_gauge(build(|gauge: &mut Gauge| gauge.set_value(value)));
            } else {
                series.set_counter(build(|counter: &mut Counter| counter.set_value(value)));
            }
            series
        });
        self.family(family, all)
    }

    fn family(
        &mut self,
        &Family(name, kind, help): &Family,
        all: impl Iterator<Item = Metric>,
    ) -> io::Result<()> {
        let (mut all, mut repeated_lines) = (all.peekable(), 0);
        while all.peek().is_some() {
            let part = build(|part: &mut MetricFamily| {
                part.set_name(name.into());
                part.set_field_type(kind);
                part.set_help(help.into());
                part.set_metric(all.by_ref().take(METRICS_IN_PIECE).collect());
            });
            let piece = TextEncoder.encode_to_string(&[part]).map_err(io::Error::other)?;
            self.0(piece.splitn(repeated_lines + 1, '\n').last().unwrap_or_default())?;
            repeated_lines = HEADING_LINES;
        }
        Ok(())
    }
}

fn spans(row: &Totals) -> SpanTally<Buckets> {
    row.spans.as_deref().cloned().unwrap_or_default()
}

fn values(row: &Totals) -> CounterTally {
    row.values.as_deref().copied().unwrap_or_default()
}

fn histogram(labels: Pairs<'_>, row: &Totals) -> Metric {
    let (mut cumulative, spans) = (0, spans(row));
    let buckets = spans.durations.counts().map(|(bound_ns, count)| {
        cumulative += count;
        build(|bucket: &mut Bucket| {
            bucket.set_upper_bound(bound_ns as f64 / 1e9);
            bucket.set_cumulative_count(cumulative);
        })
    });
    let mut series = series(labels);
    series.set_histogram(build(|histogram: &mut Histogram| {
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(spans.count);
        histogram.set_sample_sum(spans.sum_ns as f64 / 1e9);
    }));
    series
}

fn series(labels: Pairs<'_>) -> Metric {
    let pairs = labels.into_iter().map(|(name, value)| {
        build(|pair: &mut LabelPair| {
            pair.set_name(name.into());
            pair.set_value(value.into());
        })
    });
    Metric::from_label(pairs.collect())
}

/// Builds one of the prometheus crate's types, which offer only setters.
fn build<T: Default>(fill: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    fill(&mut value);
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_page_comes_in_small_pieces_with_each_heading_and_series_once() {
        let rows = (0..5000).map(|count| {
            let (program, event) = ("app".into(), format!("event.{count}").into());
            (Labels { kind: RowKind::Count, program, event }, Totals { count, ..Totals::default() })
        });
        let snapshot = Snapshot { rows: rows.collect(), overflow: 0, delivery: None };
        let mut page = String::new();
        let keep = |piece: &str| {
            assert!(piece.len() < 2000, "{} bytes", piece.len());
            page.push_str(piece);
            Ok(())
        };
        snapshot.write(keep).unwrap();
        assert_eq!(page.len(), snapshot.bytes());

        let lines: Vec<_> = page.lines().collect();
        assert_eq!((lines[1], lines.len()), ("# TYPE rte_events_total counter", 2 + 5000 + 3));
        for (count, line) in lines[2..5002].iter().enumerate() {
            let labels = format!(r#"program="app",event="event.{count}""#);
            assert_eq!(*line, format!("rte_events_total{{{labels}}} {count}"));
        }
    }
}

//! Defines the metrics, and renders them in the Prometheus text format.

use std::io;

use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};
use runtime_events::tools::Loss;
use runtime_events_analysis::aggregate::{Durations, Figures, Number, SpanTally};

use super::samples::{PERCENTILES_SHOWN, cumulative_counts};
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
const LAST_VALUE: Family =
    Family("rte_value", MetricType::GAUGE, "A counter event's latest value.");
const VALUES: Family = counter("rte_values_total", "The sum of a counter event's positive values.");
const SAMPLES: Family =
    Family("rte_samples", MetricType::HISTOGRAM, "The samples in an event's histograms.");
const PERCENTILES: Family = Family(
    "rte_samples_percentile",
    MetricType::GAUGE,
    "Percentiles of all of rte_samples so far.",
);
const PERCENTILE_ERROR: Family = Family(
    "rte_samples_percentile_error_ratio",
    MetricType::GAUGE,
    "The bound on the relative error of rte_samples_percentile.",
);
const UNMERGED: Family =
    counter("rte_samples_unmerged_records_total", "Records whose histograms could not be read.");
const INFO: Family =
    Family("rte_event_info", MetricType::GAUGE, "An event's unit and doc comment. Always 1.");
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
        let histograms = |kind| self.rows(kind).map(|(labels, row)| durations(labels, row));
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
        self.write_values(&mut page)?;
        self.write_samples(&mut page)?;
        page.numbers(&UNMERGED, numbers(RowKind::Unmerged, |row| row.count as f64))?;
        page.numbers(&INFO, self.rows(RowKind::Info).filter_map(info))?;
        page.family(&PAUSES, histograms(RowKind::Pauses))?;
        page.number(&OVERFLOW, self.overflow)?;
        let Some(delivery) = &self.delivery else { return Ok(()) };
        page.number(&SENT, delivery.sent)?;
        page.number(&QUEUED, delivery.queued)?;
        page.number(&RETRIES, delivery.retries)?;
        let dropped = delivery.dropped().into_iter();
        page.numbers(&DROPPED, dropped.map(|(cause, spans)| (vec![("cause", cause)], spans as f64)))
    }

    fn write_values(&self, page: &mut Page<impl FnMut(&str) -> io::Result<()>>) -> io::Result<()> {
        let rows = || self.rows(RowKind::Value);
        let last = rows().filter_map(|(labels, row)| {
            let latest = figures(row).max_by_key(|figures| figures.last_ns)?;
            Some((labels, in_base_unit(latest.last)))
        });
        page.numbers(&LAST_VALUE, last)?;
        let sum = |row| figures(row).fold(0.0, |sum, part| sum + in_base_unit(part.positive_sum));
        page.numbers(&VALUES, rows().map(|(labels, row)| (labels, sum(row).min(f64::MAX))))
    }

    fn write_samples(&self, page: &mut Page<impl FnMut(&str) -> io::Result<()>>) -> io::Result<()> {
        let rows = || {
            let rows = self.rows(RowKind::Samples);
            rows.filter_map(|(labels, row)| Some((labels, row.samples.as_deref()?)))
        };
        let histograms = rows().map(|(labels, samples)| {
            histogram(labels, cumulative_counts(samples), samples.count(), samples.sum() as f64)
        });
        page.family(&SAMPLES, histograms)?;
        let percentiles = rows().flat_map(|(labels, samples)| {
            PERCENTILES_SHOWN.into_iter().filter_map(move |(text, percent)| {
                let labels = [&labels[..], &[("percentile", text)]].concat();
                Some((labels, samples.percentile(percent)? as f64))
            })
        });
        page.numbers(&PERCENTILES, percentiles)?;
        let errors = rows().map(|(labels, samples)| (labels, samples.relative_error()));
        page.numbers(&PERCENTILE_ERROR, errors)
    }

    fn rows(&self, kind: RowKind) -> impl Iterator<Item = (Pairs<'_>, &Totals)> {
        let rows = self.rows.iter().filter(move |(labels, _)| labels.kind == kind);
        rows.map(move |(Labels { program, event, field, .. }, totals)| match kind {
            RowKind::Program | RowKind::Pauses => (vec![("program", &**program)], totals),
            RowKind::Samples => {
                (vec![("program", &**program), ("event", &**event), ("field", &**field)], totals)
            }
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

fn figures(row: &Totals) -> impl Iterator<Item = Figures> {
    row.values.iter().flat_map(|values| values.figures())
}

/// Prometheus measures time in seconds.
fn in_base_unit(value: Number) -> f64 {
    if matches!(value, Number::Nanoseconds(_)) { value.as_f64() / 1e9 } else { value.as_f64() }
}

fn info<'a>((mut labels, row): (Pairs<'a>, &'a Totals)) -> Option<(Pairs<'a>, f64)> {
    let (_, meaning) = row.meaning.as_deref()?;
    labels.extend(meaning.unit.as_deref().map(|unit| ("unit", unit)));
    labels.extend(meaning.doc.as_deref().map(|doc| ("doc", doc)));
    labels.extend(meaning.is_id.then_some(("id", "true")));
    Some((labels, 1.0))
}

fn durations(labels: Pairs<'_>, row: &Totals) -> Metric {
    let (mut cumulative, spans) = (0, spans(row));
    let buckets = spans.durations.counts().map(|(bound_ns, count)| {
        cumulative += count;
        (bound_ns as f64 / 1e9, cumulative)
    });
    histogram(labels, buckets, spans.count, spans.sum_ns as f64 / 1e9)
}

/// `buckets` yields each upper bound with its cumulative count.
fn histogram(
    labels: Pairs<'_>,
    buckets: impl Iterator<Item = (f64, u64)>,
    count: u64,
    sum: f64,
) -> Metric {
    let buckets = buckets.map(|(bound, cumulative)| {
        build(|bucket: &mut Bucket| {
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(cumulative);
        })
    });
    let mut series = series(labels);
    series.set_histogram(build(|histogram: &mut Histogram| {
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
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
            let labels = Labels { kind: RowKind::Count, program, event, field: "".into() };
            (labels, Totals { count, ..Totals::default() })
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

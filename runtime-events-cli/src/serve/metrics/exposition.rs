//! The names of the metrics, and Prometheus' text format.

use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

use super::table::{BOUNDS_NS, Figures, Kind, Labels};
use crate::serve::Delivery;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A metric's name, type and help.
struct Family(&'static str, MetricType, &'static str);

const PROCESSES: Family = Family("rte_processes", MetricType::GAUGE, "Processes being read.");
const SPANS: Family =
    Family("rte_span_duration_seconds", MetricType::HISTOGRAM, "Wall time of spans that ended.");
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
    counter("rte_series_overflow_total", "Observations that got no series, for --max-series.");
const SENT: Family = counter("rte_otlp_sent_spans_total", "Spans that the collector took.");
const QUEUED: Family =
    Family("rte_otlp_queued_spans", MetricType::GAUGE, "Spans that wait for the collector.");
const DROPPED: Family = counter("rte_otlp_dropped_spans_total", "Spans that were given up.");
const RETRIES: Family = counter("rte_otlp_retries_total", "Requests that failed for the moment.");

const fn counter(name: &'static str, help: &'static str) -> Family {
    Family(name, MetricType::COUNTER, help)
}

/// All that a scrape shows, copied so that another thread can take its time over it.
pub struct Snapshot {
    pub rows: Vec<(Labels, Figures)>,
    pub overflow: u64,
    pub delivery: Option<Delivery>,
}

impl Snapshot {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        for (Labels { kind, program, event }, figures) in &self.rows {
            let labels = [("program", &**program), ("event", &**event)];
            match kind {
                Kind::Program => page.program(program, figures),
                Kind::Span => {
                    page.histogram(&SPANS, &labels, figures);
                    page.number(&FAILURES, &labels, figures.failed as f64);
                    page.number(&CANCELLATIONS, &labels, figures.cancelled as f64);
                }
                Kind::Count => page.number(&EVENTS, &labels, figures.count as f64),
                Kind::Value => {
                    page.number(&LAST_VALUE, &labels, figures.last as f64);
                    page.number(&VALUES, &labels, figures.sum as f64);
                }
                Kind::Pauses => page.histogram(&PAUSES, &labels[..1], figures),
            }
        }
        page.number(&OVERFLOW, &[], self.overflow as f64);
        if let Some(delivery) = &self.delivery {
            page.number(&SENT, &[], delivery.sent as f64);
            page.number(&QUEUED, &[], delivery.queued as f64);
            page.number(&RETRIES, &[], delivery.retries as f64);
            for (cause, spans) in delivery.dropped() {
                page.number(&DROPPED, &[("cause", cause)], spans as f64);
            }
        }
        TextEncoder.encode_to_string(&page.0).expect("every family has a name and a series")
    }
}

#[derive(Default)]
struct Page(Vec<MetricFamily>);

impl Page {
    fn program(&mut self, program: &str, Figures { holders, loss, .. }: &Figures) {
        self.number(&PROCESSES, &[("program", program)], *holders as f64);
        for (family, cause, lost) in [
            (&LOST_RECORDS, "before_attach", loss.before_attach),
            (&LOST_RECORDS, "fell_behind", loss.fell_behind),
            (&LOST_RECORDS, "damaged", loss.damaged),
            (&LOST_RECORDS, "reentrant", loss.dropped_reentrant),
            (&LOST_RECORDS, "no_ring", loss.dropped_no_ring),
            (&LOST_RECORDS, "no_event", loss.dropped_no_event),
            (&LOST_WORDS, "before_attach", loss.words_before_attach),
            (&LOST_WORDS, "fell_behind", loss.words_fell_behind),
            (&LOST_WORDS, "damaged", loss.words_damaged),
        ] {
            self.number(family, &[("program", program), ("cause", cause)], lost as f64);
        }
    }

    fn number(&mut self, family: &Family, labels: &[(&str, &str)], value: f64) {
        let series = self.series(family, labels);
        if family.1 == MetricType::GAUGE {
            series.set_gauge(built(|gauge: &mut Gauge| gauge.set_value(value)));
        } else {
            series.set_counter(built(|counter: &mut Counter| counter.set_value(value)));
        }
    }

    fn histogram(&mut self, family: &Family, labels: &[(&str, &str)], figures: &Figures) {
        let mut so_far = 0;
        let buckets = BOUNDS_NS.iter().zip(figures.buckets).map(|(&bound_ns, count)| {
            so_far += count;
            built(|bucket: &mut Bucket| {
                bucket.set_upper_bound(bound_ns as f64 / 1e9);
                bucket.set_cumulative_count(so_far);
            })
        });
        self.series(family, labels).set_histogram(built(|histogram: &mut Histogram| {
            histogram.set_bucket(buckets.collect());
            histogram.set_sample_count(figures.count);
            histogram.set_sample_sum(figures.sum as f64 / 1e9);
        }));
    }

    /// Adds a series to its family, whose lines must stand together.
    fn series(
        &mut self,
        &Family(name, kind, help): &Family,
        labels: &[(&str, &str)],
    ) -> &mut Metric {
        let index = self.0.iter().position(|family| family.name() == name).unwrap_or_else(|| {
            self.0.push(built(|family: &mut MetricFamily| {
                family.set_name(name.into());
                family.set_field_type(kind);
                family.set_help(help.into());
            }));
            self.0.len() - 1
        });
        let pairs = labels.iter().map(|&(name, value)| {
            built(|pair: &mut LabelPair| {
                pair.set_name(name.into());
                pair.set_value(value.into());
            })
        });
        let all = self.0[index].mut_metric();
        all.push(Metric::from_label(pairs.collect()));
        all.last_mut().expect("it was just pushed")
    }
}

/// The crate's types are made only through setters.
fn built<T: Default>(fill: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    fill(&mut value);
    value
}

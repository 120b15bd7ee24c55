//! Each span's totals since its process began: the report of `rte stats --lifetime`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use runtime_events::Error;
use runtime_events::tools::{HistoryAreas, KeyKind, Reader};
use serde::Serialize;

use crate::aggregate::Sums;
use crate::collections::ByKey;
use crate::read::{Analysis, Sealed};
use crate::records::{is_default, is_idle};
use crate::rows::{Rows, SpanEvent};
use crate::spans::{OpenSpans, SpanSink};
use crate::stats::ProcessRow;

/// The key of the instances whose own value was past the limit on keys.
#[doc(hidden)]
pub const OTHER_KEYS: &str = "(other)";

/// The analysis behind `rte stats --lifetime`. Pass it to [`analyze`](crate::analyze) for a
/// [`Report`]. It reads the histories, so it needs no record.
#[derive(Default)]
pub struct Lifetime {
    rows: Rows,
    spans: ByKey<NamedSums>,
    report: Report,
}

struct NamedSums {
    event: SpanEvent,
    /// The key is `None` for the instances that have none.
    by_key: BTreeMap<Option<String>, Sums>,
    unfinished: u64,
    oldest_unfinished_ns: Option<u64>,
}

/// Totals by name, over all threads and processes.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The processes whose totals were read.
    pub processes: Vec<ProcessRow>,
    /// The processes that have no history, and so are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_history: Vec<ProcessRow>,
    /// When the first process started to record, in nanoseconds since 1970.
    pub from_utc_ns: Option<u64>,
    /// The time up to which the totals count. `None` if that is not known for every process: one
    /// was killed, or its history was saved while it ran.
    pub to_utc_ns: Option<u64>,
    /// Instances that are not counted, because the history had no room for their totals.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_spans: u64,
    /// How many async spans found no room when they began, and so may be missing from `unfinished`.
    #[serde(skip_serializing_if = "is_default")]
    pub refused_open_spans: u64,
    /// Whether any instance is not counted: it was refused, or the program dropped its records.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// A field that a process has chosen as its key, but that has split no span.
    #[doc(hidden)]
    #[serde(skip)]
    pub unused_key_field: Option<String>,
    /// Sorted by total time, the largest first. Idle spans come last.
    pub spans: Vec<SpanRow>,
}

/// The spans of one name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SpanRow {
    /// The span's name. A `tracing` span's is extended by its module if another has the same name.
    pub name: String,
    /// The totals of all its instances that have ended.
    #[serde(flatten)]
    pub totals: Totals,
    /// Instances of an async span that are still open.
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: u64,
    /// The age of the oldest, if the process is known to have run until then.
    #[serde(skip_serializing_if = "is_default")]
    pub oldest_unfinished_ns: Option<u64>,
    /// Whether the span is a thread's sleep while it has nothing to do, such as `tokio.park`.
    #[serde(skip_serializing_if = "is_default")]
    pub idle: bool,
    /// The same instances by their key, if any has one. Sorted by total time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<KeyRow>,
}

/// The instances of a span that have the same key.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeyRow {
    /// A route, a task's spawn site, an `otel.name` or the value of the program's chosen field.
    /// `(other)` stands for the values past the limit, and `None` for the instances without one.
    pub key: Option<String>,
    /// Their totals.
    #[serde(flatten)]
    pub totals: Totals,
}

/// Exact counts and sums, and percentiles within 7%.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Totals {
    /// How many instances ended.
    pub count: u64,
    /// The sum of the durations. Recursive calls count once.
    pub total_ns: u64,
    /// The median duration.
    pub p50_ns: u64,
    /// The 99th percentile.
    pub p99_ns: u64,
    /// The 99.9th percentile.
    pub p999_ns: u64,
    /// The longest duration.
    pub max_ns: u64,
    /// Instances that returned `Err`.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u64,
    /// Futures that were dropped before they finished.
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: u64,
    /// Instances that a panic unwound through.
    #[serde(skip_serializing_if = "is_default")]
    pub panicked: u64,
}

impl Totals {
    fn of(sums: &Sums) -> Self {
        let Sums { count, max_ns, failed, cancelled, panicked, .. } = *sums;
        let [p50_ns, p99_ns, p999_ns] = [0.5, 0.99, 0.999].map(|fraction| sums.quantile(fraction));
        let total_ns = sums.total_ns.try_into().unwrap_or(u64::MAX);
        Self { count, total_ns, p50_ns, p99_ns, p999_ns, max_ns, failed, cancelled, panicked }
    }
}

impl Lifetime {
    /// An analysis that has read no history yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn named(&mut self, event: SpanEvent) -> &mut NamedSums {
        self.spans.get_or_insert_with(event.key(), || NamedSums {
            event: event.clone(),
            by_key: BTreeMap::new(),
            unfinished: 0,
            oldest_unfinished_ns: None,
        })
    }
}

impl<E: From<Error>> SpanSink<E> for Lifetime {
    const NEEDS_SPANS: bool = false;
    const NEEDS_TIME_ORDER: bool = false;

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result<(), E> {
        let history =
            reader.history(index, HistoryAreas { incidents: false, ..HistoryAreas::ALL })?;
        let (process, report) = (&reader.processes()[index], &mut self.report);
        let Some(history) = history.filter(|history| history.areas.totals) else {
            report.without_history.push(ProcessRow::of(process));
            return Ok(());
        };
        let (info, status) = (process.info(), process.status());
        let end_ns = status.last_alive_ns();
        // A recording may end before its totals were copied, or long after. Only a copy that follows
        // its last state has the open spans.
        let is_dated = !info.recorded || !status.alive && history.areas.open_spans;
        let end_utc_ns = end_ns.filter(|_| is_dated).and_then(|ns| info.utc_ns(ns));
        report.to_utc_ns = match report.processes.is_empty() {
            true => end_utc_ns,
            false => report.to_utc_ns.zip(end_utc_ns).map(|(known, more)| known.max(more)),
        };
        report.processes.push(ProcessRow::of(process));
        let start_utc_ns = info.start_ns.and_then(|ns| info.utc_ns(ns));
        report.from_utc_ns = report.from_utc_ns.into_iter().chain(start_utc_ns).min();
        report.refused_spans = report.refused_spans.saturating_add(history.refused.totals);
        report.refused_open_spans =
            report.refused_open_spans.saturating_add(history.refused.open_spans);
        report.partial |= history.refused.totals > 0 || process.loss().dropped() > 0;
        let is_used = history.totals().any(|(_, totals)| totals.key_kind == KeyKind::Field);
        if !is_used && !history.key_field.is_empty() {
            report.unused_key_field = Some(history.key_field.clone());
        }
        for (event, totals) in history.totals() {
            let key = match totals.key_kind {
                KeyKind::None => None,
                KeyKind::Other => Some(OTHER_KEYS.into()),
                _ => Some(totals.key.clone()),
            };
            let event = self.rows.of_event(event);
            self.named(event).by_key.entry(key).or_default().merge(&Sums::of(totals));
        }
        for open in history.open_spans() {
            let event = self.rows.of_event(open.event);
            let named = self.named(event);
            named.unfinished += 1;
            let age_ns = end_ns.map(|end_ns| end_ns.saturating_sub(open.begin_ns));
            named.oldest_unfinished_ns = named.oldest_unfinished_ns.max(age_ns);
        }
        Ok(())
    }
}

impl fmt::Debug for Lifetime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lifetime").finish_non_exhaustive()
    }
}

impl Sealed for Lifetime {}

impl Analysis for Lifetime {
    type Report = Report;

    fn finish(self, _: &Reader) -> Report {
        let mut spans = Vec::from_iter(self.spans.values().map(NamedSums::row));
        spans.sort_by_cached_key(|row| (row.idle, Reverse(row.totals.total_ns), row.name.clone()));
        Report { spans, ..self.report }
    }
}

impl NamedSums {
    fn row(&self) -> SpanRow {
        let mut all = Sums::default();
        self.by_key.values().for_each(|sums| all.merge(sums));
        let has_keys = self.by_key.keys().any(Option::is_some);
        let keys = self.by_key.iter().filter(|_| has_keys);
        let mut keys = Vec::from_iter(
            keys.map(|(key, sums)| KeyRow { key: key.clone(), totals: Totals::of(sums) }),
        );
        keys.sort_by_key(|row| Reverse(row.totals.total_ns));
        SpanRow {
            name: self.event.label().into(),
            totals: Totals::of(&all),
            unfinished: self.unfinished,
            oldest_unfinished_ns: self.oldest_unfinished_ns,
            idle: is_idle(&self.event),
            keys,
        }
    }
}

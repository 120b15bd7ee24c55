//! The figures of `rte stats`. The field names are the keys of its JSON.

use std::cmp::Reverse;

use runtime_events::tools::{Event, Origin, ProcessInfo, Reader, Runtime};
use serde::Serialize;

use super::Stats;
use super::outliers::{LONG_NS, Outliers};
use crate::analysis::latency::Latency;
use crate::output::json::is_default;

/// A begin and an end cost some tens of nanoseconds, which is a tenth or more of a span this short.
const DISTORTED_BELOW_NS: u64 = 250;
/// Fewer instances than this cannot have disturbed the program.
const DISTORTING_COUNT: u64 = 100;

#[derive(Serialize)]
pub struct Report {
    pub records: u64,
    /// Records that were written and not read. `loss` tells why.
    pub lost: u64,
    /// The same for OCaml, which tells only words.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_words: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    pub loss: LossRow,
    pub processes: Vec<ProcessRow>,
    pub threads: u64,
    /// From the first record to the last.
    pub history_ns: u64,
    /// Where a ring had wrapped, the part of that which every ring still held.
    #[serde(skip_serializing_if = "is_default")]
    pub full_history_ns: Option<u64>,
    /// By self time, the largest first.
    pub spans: Vec<SpanRow>,
    pub counters: Vec<CounterRow>,
    pub events: Vec<EventRow>,
}

#[derive(Serialize)]
pub struct LossRow {
    before_attach: u64,
    fell_behind: u64,
    damaged: u64,
    /// Never written to a ring, and so not part of `lost`.
    dropped: u64,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct ProcessRow {
    pub pid: u32,
    pub program: String,
}

impl ProcessRow {
    pub fn of(info: &ProcessInfo) -> Self {
        Self { pid: info.pid, program: info.program.clone() }
    }
}

/// All but `unfinished` and `oldest_unfinished_ns` are over the instances that ended.
#[derive(Clone, Default, Serialize)]
pub struct SpanRow {
    pub name: &'static str,
    pub count: u64,
    pub total_ns: u64,
    pub self_ns: u64,
    pub min_ns: u64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    pub max_ns: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub busy_ns: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub polls: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub scheduled_ns: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub allocated_bytes: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub panicked: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub oldest_unfinished_ns: Option<u64>,
    /// So short that its probes distort it.
    #[serde(skip_serializing_if = "is_default")]
    pub distorted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    #[serde(skip)]
    pub has_switch: bool,
    #[serde(skip)]
    pub outliers: Outliers,
    /// Those of the unfinished whose ages are not known.
    #[serde(skip)]
    pub forgotten: u64,
}

impl SpanRow {
    pub(super) fn new(event: &'static Event, runtime: Runtime) -> Self {
        let has_switch = event.origin() == Origin::User && runtime == Runtime::Rust;
        Self { name: event.name(), has_switch, ..Self::default() }
    }

    /// Whether some instances were slow, failed or are stuck, which switching it off would hide.
    pub fn has_telling_instances(&self) -> bool {
        self.outliers.matter(self.total_ns)
            || self.failed + self.panicked > 0
            || self.oldest_unfinished_ns >= Some(LONG_NS)
            || self.forgotten > 0
    }

    fn completed(&self, latency: &Latency, has_holes: bool) -> Self {
        let (count, p50_ns) = (latency.count(), latency.quantile(0.5));
        Self {
            count,
            min_ns: latency.min(),
            p50_ns,
            p99_ns: latency.quantile(0.99),
            p999_ns: latency.quantile(0.999),
            max_ns: latency.max(),
            distorted: self.has_switch && count >= DISTORTING_COUNT && p50_ns < DISTORTED_BELOW_NS,
            unfinished: self.unfinished + self.forgotten,
            partial: self.partial || has_holes,
            ..*self
        }
    }
}

#[derive(Clone, Serialize)]
pub struct CounterRow {
    pub name: String,
    pub count: u64,
    pub min: i128,
    pub max: i128,
    pub sum: i128,
    pub last: i128,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

impl CounterRow {
    pub(super) fn new(name: &str, first: i128) -> Self {
        let name = name.into();
        Self { name, count: 0, min: first, max: first, sum: 0, last: first, partial: false }
    }
}

/// A unit or custom event.
#[derive(Clone, Serialize)]
pub struct EventRow {
    pub name: String,
    pub count: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
}

impl Stats {
    /// The figures so far.
    pub fn report(&self, reader: &Reader) -> Report {
        let loss = reader.loss();
        let partial = self.has_holes || loss.dropped() > 0;
        let mut spans: Vec<_> =
            self.spans.values().map(|(row, latency)| row.completed(latency, partial)).collect();
        spans.sort_by_key(|row| (Reverse(row.self_ns), row.name));
        let mut counters: Vec<_> =
            self.counters.values().map(|(row, _)| CounterRow { partial, ..row.clone() }).collect();
        counters.sort_by(|a, b| a.name.cmp(&b.name));
        let mut events: Vec<_> =
            self.events.values().map(|row| EventRow { partial, ..row.clone() }).collect();
        events.sort_by(|a, b| a.name.cmp(&b.name));
        let infos = reader.processes().iter().map(|process| process.info());
        Report {
            records: self.records,
            lost: loss.records(),
            lost_words: loss.words(),
            partial: partial || loss.records() > 0 || loss.words() > 0,
            loss: LossRow {
                before_attach: loss.before_attach,
                fell_behind: loss.fell_behind,
                damaged: loss.damaged,
                dropped: loss.dropped(),
            },
            processes: infos.map(|it| ProcessRow::of(it)).collect(),
            threads: self.threads,
            history_ns: self.first_ns.map_or(0, |first_ns| self.last_ns - first_ns),
            full_history_ns: self.all_held_from_ns.map(|ns| self.last_ns.saturating_sub(ns)),
            spans,
            counters,
            events,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_frequent_short_spans_with_a_switch_are_distorted() {
        let is_distorted = |count, ns, has_switch| {
            let mut latency = Latency::fine();
            (0..count).for_each(|_| latency.record(ns));
            SpanRow { has_switch, ..SpanRow::default() }.completed(&latency, false).distorted
        };
        assert!(is_distorted(100, 40, true));
        assert!(!is_distorted(100, 400, true));
        assert!(!is_distorted(3, 40, true));
        assert!(!is_distorted(100, 40, false));
    }
}

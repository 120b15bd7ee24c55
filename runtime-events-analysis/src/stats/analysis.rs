//! Totals and distributions by name. A record costs no allocation and no hashing.

mod outliers;
mod report;

use runtime_events::tools::{GapCause, Item, Order, Reader, Runtime, SyncRecord, Thread};
use runtime_events::{Record, RecordKind};

use self::outliers::{LONG_NS, Preemptions, Suspect};
pub use self::report::{CounterRow, EventRow, ProcessRow, Report, SpanRow};
use super::ByKey;
use super::latency::Latency;
use super::spans::{Outcome, Span, SpanSink};
use crate::failure::Result;

/// Later names get coarser histograms, so that thousands of them still fit in memory.
const FINE_HISTOGRAMS: usize = 256;

#[derive(Default)]
pub struct Stats {
    spans: ByKey<(SpanRow, Latency)>,
    span_names: usize,
    preemptions: Preemptions,
    /// Each with the time of its last value.
    counters: ByKey<(CounterRow, u64)>,
    events: ByKey<EventRow>,
    records: u64,
    threads: u64,
    /// By ring, the last thread to have owned it.
    owners: ByKey<u32>,
    first_ns: Option<u64>,
    last_ns: u64,
    /// When the last ring that had wrapped takes up the story.
    all_held_from_ns: Option<u64>,
    /// Records of any name may be missing from the middle.
    has_holes: bool,
}

impl SpanSink for Stats {
    const ORDER: Order = Order::ByBlock;

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        match item {
            Item::Record(record) => self.record(record),
            // Pauses from outside come in a ring that no thread owns.
            Item::Sync(SyncRecord { thread, .. })
                if thread.tid == 0 && thread.info.runtime == Runtime::Rust => {}
            Item::Sync(sync) => {
                let owner = self.owners.get_or_insert_with(sync.thread.ring, || u32::MAX);
                self.threads += u64::from(std::mem::replace(owner, sync.thread.tid) != *owner);
            }
            Item::Gap(gap) if gap.cause == GapCause::BeforeAttach => {
                self.all_held_from_ns = self.all_held_from_ns.max(Some(gap.time_ns));
            }
            Item::Gap(_) => self.has_holes = true,
            Item::Sample(sample) => self.preemptions.sample(sample),
        }
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Thread, span: &Span, _: &[Span]) -> Result {
        let (row, latency) = self.row(thread, span);
        if span.partial {
            row.partial = true;
            row.forgotten = row.forgotten.saturating_sub(span.task.is_some().into());
        }
        match span.outcome {
            Outcome::Done | Outcome::Suspended => {}
            Outcome::Failed => row.failed += 1,
            Outcome::Cancelled => row.cancelled += 1,
            Outcome::Panicked => row.panicked += 1,
            Outcome::Lost => return Ok(()),
            Outcome::Unfinished => {
                row.unfinished += 1;
                row.oldest_unfinished_ns = row.oldest_unfinished_ns.max(Some(span.duration_ns()));
                return Ok(());
            }
        }
        latency.record(span.duration_ns());
        row.total_ns = row.total_ns.saturating_add(span.total_ns);
        row.self_ns = row.self_ns.saturating_add(span.self_ns);
        add(&mut row.allocated_bytes, span.allocated_bytes);
        if let Some(task) = &span.task {
            add(&mut row.busy_ns, Some(task.busy_ns));
            add(&mut row.polls, Some(task.polls));
            add(&mut row.scheduled_ns, task.scheduled_ns);
        }
        if span.duration_ns() >= LONG_NS {
            self.preemptions.suspect(thread, span);
            self.take_outliers();
        }
        Ok(())
    }

    fn forgotten(&mut self, thread: &Thread, span: &Span) {
        self.row(thread, span).0.forgotten += 1;
    }

    fn closed(&mut self, process: usize, _: &mut Reader) -> Result {
        self.preemptions.close(process);
        self.take_outliers();
        Ok(())
    }
}

impl Stats {
    fn take_outliers(&mut self) {
        for Suspect { key, ns, preempted_ns, .. } in self.preemptions.judged.drain(..) {
            self.spans
                .get_mut(key)
                .into_iter()
                .for_each(|(row, _)| row.outliers.add(ns, preempted_ns));
        }
    }

    #[inline]
    fn row(&mut self, thread: &Thread, span: &Span) -> &mut (SpanRow, Latency) {
        self.spans.get_or_insert_with(span.event.key(), || {
            self.span_names += 1;
            let is_fine = self.span_names <= FINE_HISTOGRAMS;
            let latency = if is_fine { Latency::fine() } else { Latency::coarse() };
            (SpanRow::new(span.event, thread.info.runtime), latency)
        })
    }

    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) {
        let (key, time_ns) = (record.event().key(), record.time_ns());
        match record.kind() {
            // These are the recorder's own, and so not among the records written or lost.
            RecordKind::Lifecycle => return,
            RecordKind::Int => self.count(record),
            RecordKind::Unit | RecordKind::Custom if record.instance().is_none() => {
                let new = || EventRow { name: record.name().into(), count: 0, partial: false };
                self.events.get_or_insert_with(key, new).count += 1;
            }
            _ => {}
        }
        self.records += 1;
        self.first_ns = Some(self.first_ns.map_or(time_ns, |first| first.min(time_ns)));
        self.last_ns = self.last_ns.max(time_ns);
    }

    #[inline]
    fn count(&mut self, record: &Record<'_>) {
        let Some(value) = record.int() else { return };
        let (row, last_ns) = self.counters.get_or_insert_with(record.event().key(), || {
            (CounterRow::new(record.name(), value), 0)
        });
        row.count += 1;
        (row.min, row.max) = (row.min.min(value), row.max.max(value));
        row.sum = row.sum.wrapping_add(value);
        if record.time_ns() >= *last_ns {
            (row.last, *last_ns) = (value, record.time_ns());
        }
    }
}

/// Adds to a sum that exists only once something has carried the figure.
#[inline]
fn add(sum: &mut Option<u64>, amount: Option<u64>) {
    if let Some(amount) = amount {
        *sum = Some(amount.saturating_add(sum.unwrap_or(0)));
    }
}

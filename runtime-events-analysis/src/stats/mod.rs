//! Totals and percentiles by name: the report of `rte stats`.

mod distribution;
mod events;
mod parents;
mod report;
#[doc(hidden)]
pub mod split;

use std::cmp::Reverse;
use std::fmt;
use std::rc::Rc;

use runtime_events::tools::{
    GapCause, Item, Origin, ProcessInfo, Reader, Runtime, Sampling, StackSample, Thread,
};
use runtime_events::{Record, RecordKind};

use self::distribution::StretchTally;
#[doc(hidden)]
pub use self::distribution::{Distribution, Stretches};
#[doc(hidden)]
pub use self::events::EventLabel;
pub use self::events::{CounterRow, EventRow, HistogramRow};
pub use self::parents::ParentRow;
use self::parents::{Lineage, ParentTally};
pub use self::report::{LossRow, ProcessRow, Report, SpanRow};
#[doc(inline)]
pub use crate::aggregate::Number;
use crate::aggregate::{EventTally, Histogram, SpanTally};
use crate::collections::ByKey;
use crate::coverage::Coverage;
use crate::native::SpanProfiler;
use crate::periods::{ProcessWindow, ProcessWindows};
use crate::read::{Analysis, Sealed};
use crate::records::{has_owner, is_event, is_idle};
use crate::spans::{OpenSpans, Span, SpanEvent, SpanSink};

/// Later names get coarser histograms, so that thousands of names still fit in memory.
const FINE_HISTOGRAMS: usize = 256;
/// A begin and an end cost some tens of nanoseconds, which is a tenth or more of a span this short.
const DISTORTED_BELOW_NS: u64 = 250;
/// Fewer instances than this cannot have disturbed the program.
const DISTORTING_COUNT: u64 = 100;

/// The analysis behind `rte stats`. Pass it to [`analyze`](crate::analyze) for a [`Report`].
#[derive(Default)]
pub struct Stats {
    spans: ByKey<NamedSpans>,
    span_names: usize,
    lineage: Lineage,
    events: ByKey<(EventLabel, EventTally)>,
    records: u64,
    /// The records of preludes. They count as lost, with the rest of their period.
    repeated: u64,
    threads: u64,
    /// By ring, the id of its latest owner.
    owners: ByKey<u32>,
    /// With a time window or `--where`, a thread counts only if it has a record there.
    has_window: bool,
    first_ns: Option<u64>,
    last_ns: u64,
    /// The earliest time from which every ring has data, if any ring had wrapped.
    complete_from_ns: Option<u64>,
    /// Records were lost after reading began, and so may be of any name.
    has_gaps: bool,
    coverage: Option<Coverage>,
    profiler: SpanProfiler,
    windows: ProcessWindows,
}

struct NamedSpans {
    event: SpanEvent,
    tally: SpanTally<Histogram>,
    stretches: StretchTally,
    parents: ParentTally,
    /// Whether `RUNTIME_EVENTS_FILTER` can switch the span off.
    has_switch: bool,
}

// A record costs no allocation, and most cost no hashing.
impl<E> SpanSink<E> for Stats {
    const NEEDS_TIME_ORDER: bool = false;

    fn picked(&mut self, _: &crate::spans::Picked) {
        self.has_window = true;
    }

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.has_window = true;
        self.windows.set(process, window);
    }

    fn sampling(&mut self, process: usize, sampling: Option<Sampling>) {
        self.profiler.note_sampling(process, sampling);
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        self.profiler.sampled((thread, around), sample, &self.windows);
        Ok(())
    }

    #[inline(always)]
    fn elapsed(&mut self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
        self.profiler.elapsed((thread, around), (from_ns, to_ns), &self.windows);
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        match item {
            Item::Record(record) if record.thread().prelude.is_some() => self.repeated += 1,
            // Lifecycle records are the recorder's own, and count as neither written nor lost.
            Item::Record(record) if record.kind() != RecordKind::Lifecycle => self.record(record),
            Item::Sync(sync) if !self.has_window => self.count_thread(sync.thread),
            Item::Gap(gap) if gap.cause == GapCause::BeforeAttach => {
                self.complete_from_ns = self.complete_from_ns.max(Some(item.covered_ns()));
            }
            Item::Gap(_) => self.has_gaps = true,
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        self.lineage.begin(record, thread, span, around);
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        self.lineage.rename(record.thread().process, span);
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        let (named, lineage) = self.named_spans(&span.event, &thread.info);
        named.tally.add(span);
        if span.outcome.is_measured() {
            named.stretches.add(span);
            lineage.add(&mut named.parents, thread.process, span, around);
        }
        lineage.forget(thread.process, span);
        Ok(())
    }

    fn outside_window(&mut self, thread: &Thread, span: &Span) {
        self.lineage.forget(thread.process, span);
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, _: bool) {
        self.lineage.forget(thread.process, span);
    }

    fn covered(&mut self, _: usize, coverage: &Coverage) {
        Coverage::merge(&mut self.coverage, coverage);
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        self.profiler.note_sampling(process, reader.processes()[process].status().sampling);
        for (event, count) in open.untracked_of(process) {
            let (named, _) = self.named_spans(event, reader.processes()[process].info());
            named.tally.add_untracked(count);
        }
        Ok(())
    }
}

impl Stats {
    /// An analysis that has seen no records yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether records of any name may be missing from the period that was read.
    #[doc(hidden)]
    pub fn has_gaps(&self, reader: &Reader) -> bool {
        self.has_gaps || reader.loss().dropped() > 0
    }

    #[inline]
    fn named_spans(
        &mut self,
        event: &SpanEvent,
        info: &ProcessInfo,
    ) -> (&mut NamedSpans, &mut Lineage) {
        let named = self.spans.get_or_insert_with(event.key(), || {
            self.span_names += 1;
            let is_fine = self.span_names <= FINE_HISTOGRAMS;
            let tally =
                SpanTally::new(if is_fine { Histogram::fine() } else { Histogram::coarse() });
            let has_switch = event.origin() == Origin::User && info.runtime == Runtime::Rust;
            let (stretches, parents) = Default::default();
            NamedSpans { event: event.clone(), tally, stretches, parents, has_switch }
        });
        (named, &mut self.lineage)
    }

    #[inline(never)]
    fn count_thread(&mut self, thread: &Thread) {
        if has_owner(thread) {
            let owner = self.owners.get_or_insert_with(thread.ring, || u32::MAX);
            self.threads += u64::from(*owner != thread.tid);
            *owner = thread.tid;
        }
    }

    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) {
        let (key, time_ns) = (record.event().key(), record.time_ns());
        if is_event(record) {
            let new = || (EventLabel::of(record.event()), EventTally::default());
            self.events.get_or_insert_with(key, new).1.add(record);
        }
        if self.has_window {
            self.count_thread(record.thread());
        }
        self.records += 1;
        self.first_ns = Some(self.first_ns.map_or(time_ns, |first| first.min(time_ns)));
        self.last_ns = self.last_ns.max(time_ns);
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stats").finish_non_exhaustive()
    }
}

impl Sealed for Stats {}

impl Analysis for Stats {
    type Report = Report;

    fn finish(mut self, reader: &Reader) -> Report {
        let mut loss = reader.loss();
        loss.before_attach = loss.before_attach.saturating_add(self.repeated);
        let partial = self.has_gaps(reader);
        let mut spans: Vec<_> = self.spans.values().map(|named| named.row(partial)).collect();
        spans.sort_by(|a, b| {
            (a.idle, Reverse(a.self_ns), &a.name).cmp(&(b.idle, Reverse(b.self_ns), &b.name))
        });
        let mut named = Vec::from_iter(self.events.values());
        named.sort_by_key(|(label, _)| &label.name);
        let (mut counters, mut events, mut histograms) = (Vec::new(), Vec::new(), Vec::new());
        for (label, tally) in named {
            counters.extend(label.counters(tally, partial));
            events.extend(label.event(tally, partial));
            for (field, samples) in &tally.histograms {
                histograms.push(label.histogram(field, samples, partial || tally.unmerged > 0));
            }
        }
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
            processes: reader.processes().iter().map(ProcessRow::of).collect(),
            threads: self.threads,
            history_ns: self.first_ns.map_or(0, |first_ns| self.last_ns - first_ns),
            full_history_ns: self.complete_from_ns.map(|ns| self.last_ns.saturating_sub(ns)),
            coverage: self.coverage,
            spans,
            parents_left_out: self.lineage.left_out,
            counters,
            events,
            histograms,
            profile: self.profiler.take().report(),
            before_samples_ns: (self.profiler.earliest_ns().zip(self.first_ns))
                .map_or(0, |(since_ns, record_ns)| since_ns.saturating_sub(record_ns)),
        }
    }
}

impl NamedSpans {
    fn row(&self, has_gaps: bool) -> SpanRow {
        let tally = &self.tally;
        let p50_ns = tally.durations.quantile(0.5);
        let (label, name) = (self.event.label(), self.event.name());
        SpanRow {
            event: (label != name).then(|| name.into()),
            name: label.into(),
            count: tally.count,
            total_ns: tally.total_ns.try_into().unwrap_or(u64::MAX),
            self_ns: tally.self_ns,
            min_ns: tally.min_ns,
            mean_ns: (tally.sum_ns / u128::from(tally.count.max(1))) as u64,
            p50_ns,
            p90_ns: tally.durations.quantile(0.9),
            p99_ns: tally.durations.quantile(0.99),
            p999_ns: tally.durations.quantile(0.999),
            max_ns: tally.max_ns,
            busy_ns: tally.busy_ns,
            polls: tally.polls,
            scheduled_ns: tally.scheduled_ns,
            allocated_bytes: tally.allocated_bytes,
            failed: tally.failed,
            cancelled: tally.cancelled,
            panicked: tally.panicked,
            outlived: tally.outlived,
            held_across_await: tally.held,
            unfinished: tally.unfinished,
            may_have_ended: tally.kept_open,
            oldest_unfinished_ns: tally.oldest_unfinished_ns,
            distorted: is_distorted(tally.count, p50_ns, self.has_switch),
            idle: is_idle(&self.event),
            partial: tally.partial || has_gaps,
            untracked: tally.untracked,
            doc: self.event.doc().map(String::from),
            parents: self.parents.rows(),
            distribution: self.stretches.report(&tally.durations, tally.count),
        }
    }
}

fn is_distorted(count: u64, p50_ns: u64, has_switch: bool) -> bool {
    has_switch && count >= DISTORTING_COUNT && p50_ns < DISTORTED_BELOW_NS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_frequent_short_spans_with_a_switch_are_distorted() {
        assert!(is_distorted(100, 40, true));
        assert!(!is_distorted(100, 400, true));
        assert!(!is_distorted(3, 40, true));
        assert!(!is_distorted(100, 40, false));
    }
}

//! Adds up the current interval, with no hashing for each record.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::{CpuSample, Event, ProcessInfo, Thread};
use runtime_events::{Record, RecordKind};

use super::interval::{Interval, NameTally, OpenSpan, PERIODS, ThreadRow, per_second};
use crate::aggregate::{EventTally, Histogram, Missed, SpanTally};
use crate::collections::ByKey;
use crate::records::{has_owner, is_event, is_idle};
use crate::spans::{OpenSpans, Outcome, Span, SpanEvent};
use crate::stats::EventLabel;

/// Of a deeper stack, the outermost span and the innermost ones are kept.
const MAX_SPANS_OF_THREAD: usize = 64;

#[derive(Default)]
pub(super) struct CurrentInterval {
    /// The record and loss counts of the current interval.
    pub counts: Interval,
    dropped_before: u64,
    /// The process whose UTC times are shown.
    info: Option<Arc<ProcessInfo>>,
    /// By [`NameKind::key`].
    names: ByKey<Name>,
    /// By ring.
    threads: ByKey<Owner>,
    /// The threads of the processes that were closed in this interval.
    closed: Vec<Owner>,
}

#[derive(Clone, Copy)]
enum NameKind {
    /// By event, since the history has spans of which no record was read.
    Span,
    /// By row: the spans of an event that have one `otel.name`.
    NamedSpan,
    Event,
}

impl NameKind {
    #[inline]
    fn key(self, index: usize) -> usize {
        3 * index + self as usize
    }
}

#[derive(Default)]
struct Name {
    label: Arc<EventLabel>,
    /// Keeps the reader from reusing the key for another name. The engine does that for its rows.
    _event: Option<Arc<Event>>,
    is_idle: bool,
    /// How many intervals have passed since the name last occurred.
    absent_for: usize,
    /// The row of a span, whose label may change.
    row: Option<SpanEvent>,
    /// A name uses one of these, by its kind.
    spans: Option<Box<SpanTally<Histogram>>>,
    events: EventTally,
}

/// The thread that owns a ring.
struct Owner {
    thread: Thread,
    records: u64,
    has_ended: bool,
    /// The time and CPU time of the last sample before this interval, and of the last one in it.
    samples: [Option<(u64, u64)>; 2],
    /// The name and begin of each span that was open when the process was closed.
    open_at_close: Vec<(String, u64)>,
}

impl CurrentInterval {
    #[inline(always)]
    pub fn record(&mut self, record: &Record<'_>) {
        let Some(owner) = self.threads.get_mut(record.thread().ring) else { return };
        if record.kind() == RecordKind::Lifecycle {
            owner.has_ended |= record.name() == Lifecycle::DomainTerminate.name();
            return;
        }
        owner.records += 1;
        self.counts.records += 1;
        if is_event(record) {
            let event = record.event();
            let new = || Name { _event: Some(Arc::clone(event)), ..Name::new(event) };
            self.names.get_or_insert_with(NameKind::Event.key(event.key()), new).events.add(record);
        }
    }

    /// Counts a span that ended, or one that is still open.
    #[inline]
    pub fn span(&mut self, span: &Span) {
        self.tally(&span.event).add(span);
    }

    /// The spans' `otel.name` is not known, so they count under their recorded name.
    pub fn add_missed(&mut self, Missed { event, sums, .. }: &Missed) {
        let new = || Name { _event: Some(Arc::clone(event)), ..Name::new(event) };
        let name = self.names.get_or_insert_with(NameKind::Span.key(event.key()), new);
        name.spans.get_or_insert_default().add_missed(sums);
    }

    #[inline]
    fn tally(&mut self, event: &SpanEvent) -> &mut SpanTally<Histogram> {
        let key = match event.has_otel_name() {
            true => NameKind::NamedSpan.key(event.key()),
            false => NameKind::Span.key(event.event_key()),
        };
        let name = self.names.get_or_insert_with(key, || Name::new(event));
        name.row.get_or_insert_with(|| event.clone());
        name.spans.get_or_insert_default()
    }

    /// Notes who owns a ring.
    pub fn note_owner(&mut self, thread: &Thread) {
        self.info = Some(Arc::clone(&thread.info));
        if !has_owner(thread) {
            return;
        }
        let new = || Owner {
            thread: thread.clone(),
            records: 0,
            has_ended: false,
            samples: [None; 2],
            open_at_close: Vec::new(),
        };
        let owner = self.threads.get_or_insert_with(thread.ring, new);
        if owner.thread.tid != thread.tid {
            *owner = new();
        }
        owner.thread.name.clone_from(&thread.name);
    }

    pub fn sample(&mut self, sample: &CpuSample<'_>) {
        if let Some(owner) = self.threads.get_mut(sample.thread.ring) {
            let is_first = owner.samples[0].is_none();
            owner.samples[usize::from(!is_first)] = Some((sample.time_ns, sample.cpu_ns));
        }
    }

    /// Keeps the stack of a closing process. Its spans arrive innermost first.
    #[inline]
    pub fn keep_if_unfinished(&mut self, thread: &Thread, span: &Span, around: &[Span]) {
        if span.outcome == Outcome::Unfinished
            && let Some(owner) = self.threads.get_mut(thread.ring)
            && owner.thread.tid == thread.tid
            && owner.open_at_close.is_empty()
        {
            owner.open_at_close = begins(around);
            owner.open_at_close.push((span.event.label().into(), span.begin_ns));
        }
    }

    /// Frees the process's rings, whose indexes later processes may reuse.
    pub fn close(&mut self, process: usize, open: &OpenSpans) {
        open.untracked_of(process)
            .for_each(|(event, count)| self.tally(event).add_untracked(count));
        let rings = open.stacks_of(process).map(|(thread, _)| thread.ring);
        self.closed.extend(rings.filter_map(|ring| self.threads.remove(ring)));
    }

    /// Discards what has been counted in the current interval.
    pub fn discard(&mut self) {
        self.counts.records = 0;
        self.names.values_mut().for_each(|name| _ = name.take());
        self.threads.values_mut().chain(&mut self.closed).for_each(|owner| owner.records = 0);
    }

    /// Fills in an interval that has only its times. `dropped` is the total since the start.
    pub fn drain_into(&mut self, interval: &mut Interval, open: &OpenSpans, dropped: u64) {
        open.spans().for_each(|(_, span)| self.span(span));
        open.untracked().for_each(|(event, count)| self.tally(event).add_untracked(count));
        let Interval { records, lost, lost_words, partial, .. } = mem::take(&mut self.counts);
        *interval = Interval { records, lost, lost_words, ..mem::take(interval) };
        interval.dropped = dropped.saturating_sub(mem::replace(&mut self.dropped_before, dropped));
        interval.partial = partial || interval.dropped > 0;
        interval.utc_offset_ns =
            self.info.as_ref().and_then(|info| info.utc_offset_at(interval.end_ns));
        interval.names = self.take_names();
        interval.threads = self.take_threads(interval, open);
    }

    /// Takes each name's tally, and drops the names that no longer appear in any history.
    fn take_names(&mut self) -> Vec<(usize, Arc<EventLabel>, NameTally)> {
        let mut taken = Vec::new();
        self.names.extract_if(|key, name| {
            let tally = name.take();
            name.absent_for = if tally.is_some() { 0 } else { name.absent_for + 1 };
            taken.extend(tally.map(|tally| (key, Arc::clone(&name.label), tally)));
            name.absent_for >= PERIODS
        });
        taken
    }

    fn take_threads(&mut self, interval: &Interval, open: &OpenSpans) -> Vec<ThreadRow> {
        let stacks: BTreeMap<_, _> =
            open.stacks().map(|(thread, stack)| (thread.ring, stack)).collect();
        let is_active = |row: &ThreadRow| row.records > 0 || !row.spans.is_empty();
        let closed = self.closed.drain(..).map(|mut owner| owner.take(interval, None));
        let mut rows: Vec<_> = closed.filter(is_active).collect();
        for owner in self.threads.values_mut() {
            let row = owner.take(interval, stacks.get(&owner.thread.ring).copied());
            rows.extend(Some(row).filter(|row| !owner.has_ended || is_active(row)));
        }
        rows.sort_by_key(|row| (row.pid, row.tid));
        rows
    }
}

impl Name {
    fn new(event: &Event) -> Self {
        Self { label: Arc::new(EventLabel::of(event)), is_idle: is_idle(event), ..Self::default() }
    }

    /// Takes the name's tally, if the name occurred in this interval.
    fn take(&mut self) -> Option<NameTally> {
        if let Some(spans) = self.spans.take().filter(|spans| spans.count + spans.unfinished > 0) {
            let mut tally = Box::new(SpanTally::new(Vec::new()));
            tally.merge(&spans);
            let p99_ns = spans.durations.quantile(0.99);
            if let Some(row) = self.row.as_ref().filter(|row| row.label() != self.label.name) {
                Arc::make_mut(&mut self.label).name = row.label().into();
            }
            Some(NameTally::Span { tally, p99_ns, is_idle: self.is_idle })
        } else {
            (self.events.count > 0).then(|| NameTally::Event(Box::new(mem::take(&mut self.events))))
        }
    }
}

impl Owner {
    fn take(&mut self, interval: &Interval, stack: Option<&[Span]>) -> ThreadRow {
        let spans = stack.map_or_else(|| mem::take(&mut self.open_at_close), begins).into_iter();
        let age = |begin_ns| interval.end_ns.saturating_sub(begin_ns);
        let mut cpu = None;
        if let [Some(before), Some(last)] = self.samples {
            let elapsed_ns = last.0.saturating_sub(before.0).max(1);
            cpu = Some((last.1.saturating_sub(before.1) as f64 / elapsed_ns as f64).min(1.0));
            self.samples = [Some(last), None];
        }
        let records = mem::take(&mut self.records);
        ThreadRow {
            pid: self.thread.pid,
            tid: self.thread.tid,
            name: self.thread.name.clone(),
            records,
            rate: per_second(records, interval.end_ns - interval.start_ns),
            cpu,
            spans: spans.map(|(name, begin_ns)| OpenSpan { name, age_ns: age(begin_ns) }).collect(),
        }
    }
}

fn begins(stack: &[Span]) -> Vec<(String, u64)> {
    let inner = stack.iter().skip(1 + stack.len().saturating_sub(MAX_SPANS_OF_THREAD));
    stack
        .first()
        .into_iter()
        .chain(inner)
        .map(|span| (span.event.label().into(), span.begin_ns))
        .collect()
}

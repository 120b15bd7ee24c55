//! Why the slowest instances of a span were slow: the report of `rte explain`.

// The analysis takes one pass, and bounded memory:
// 1. Each open span builds a `Breakdown` of its time, and adds a summary to its parent's.
// 2. `Kinds` sorts the instances into kinds. `Slowest` learns what is typical of each kind, and
//    keeps the slowest instances and the latest slow ones.
// 3. `Recent` remembers what every thread was doing. Before it forgets anything, the kept
//    instances copy the part that concerns them.
// 4. At the end each kept instance is compared with the typical one of its kind, and instances
//    with the same cause become one finding.
// 5. The incidents of the histories join the kept instances, and their totals say what is typical
//    where the rings have lost records.
// 6. A span keeps the wake that ended its longest wait. That names a culprit, or leads to another
//    kept instance, in which the path goes on.
// 7. A stack sample joins the breakdown of its innermost span, and a log from which the kept
//    instances copy what their hog, worker or holder was doing.

mod collect;
mod diagnose;
mod kind;
mod outermost;
mod period;
#[doc(hidden)]
pub mod phrases;
mod report;
mod role;
mod samples;
mod sharing;

use std::fmt;
use std::mem;
use std::rc::Rc;

use runtime_events::tools::{HistoryAreas, Item, OpenAsync, RawWake, Reader, StackSample, Thread};
use runtime_events::{Error, Record, RecordKind};

use self::collect::async_spans::AsyncStates;
use self::collect::breakdown::{Breakdown, FinishedSpan, NOTABLE_NS};
use self::collect::kept::KeptIncidents;
use self::collect::lifetimes::Lifetimes;
use self::collect::open_spans::OpenStates;
use self::collect::payload::{Payload, values};
use self::collect::recent::Recent;
use self::collect::slowest::Slowest;
use self::collect::threads::ThreadState;
use self::diagnose::ages::ProcessEnd;
use self::diagnose::context::Surroundings;
use self::diagnose::findings;
use self::diagnose::waits::Waits;
#[doc(hidden)]
pub use self::kind::MAX_BASELINES;
use self::kind::{Baselines, Kinds};
use self::period::Period;
pub use self::report::{
    Activity, AgeAt, AsyncTime, Cause, CauseKind, EventCount, Finding, Instance, Label, Link,
    LinkKind, Remark, RemarkKind, Report, Samples, Share, Step, Wait, Waker,
};
use self::role::Role;
pub(crate) use self::sharing::{Candidate, Purpose, WaitNames};
use crate::by_field::Field;
use crate::collections::ByKey;
use crate::coverage::Coverage;
pub use crate::cpu::{CpuState, CpuTime};
use crate::native::Site;
use crate::periods::ProcessWindow;
use crate::read::{Analysis, Sealed};
use crate::records::is_event;
use crate::spans::{KeptIncident, OpenSpans, Outcome, Picked, Span, SpanEvent, SpanSink};
use crate::symbols::Symbols;
use crate::wakes::WakeEvents;

const MAX_FIELD_RECORDS: usize = 16;

/// The analysis behind `rte explain`. Pass it to [`analyze`](crate::analyze) for a [`Report`].
#[derive(Default)]
pub struct Explain {
    /// By ring.
    threads: ByKey<ThreadState>,
    /// By process.
    ends: ByKey<ProcessEnd>,
    open: OpenStates,
    async_spans: AsyncStates,
    recent: Recent,
    slowest: Slowest,
    kept: KeptIncidents,
    lifetimes: Lifetimes,
    wake_events: WakeEvents,
    /// By event key.
    rows: ByKey<SpanEvent>,
    /// The wake of the poll in which a future has just been dropped.
    wake_at_drop: Option<Rc<RawWake>>,
    coverage: Option<Coverage>,
    /// The unfinished async spans of the process that is closing. They arrive outermost first.
    unfinished: Vec<(Rc<Thread>, Span)>,
    untracked: u64,
    top: Option<usize>,
}

impl Explain {
    /// Explains the spans whose slowest instances are furthest from their typical duration.
    pub fn new() -> Self {
        Self::default()
    }

    /// Explains the spans that match `globs` instead, as `--span` does: `db.*,-db.ping`.
    #[must_use]
    pub fn spans(mut self, globs: &str) -> Self {
        self.slowest.globs = Some(globs.into());
        self
    }

    /// Reports up to this many causes, as `--top` does. By default, it reports up to five.
    #[must_use]
    pub fn top(self, causes: usize) -> Self {
        Self { top: Some(causes), ..self }
    }

    /// Compares an instance only with those that have its value of `field`, as `--by` does.
    #[doc(hidden)]
    #[must_use]
    pub fn by(mut self, field: Rc<dyn Field>) -> Self {
        self.slowest.kinds.baselines = Some(Baselines::new(field));
        self
    }

    /// About how many instances had a value past the limit on baselines.
    #[doc(hidden)]
    pub fn without_baseline(&self) -> u64 {
        self.slowest.kinds.baselines.as_ref().map_or(0, |baselines| baselines.others)
    }

    /// The event of every span that was read.
    #[doc(hidden)]
    pub fn span_events(&self) -> impl Iterator<Item = &SpanEvent> {
        self.slowest.iter().map(|(kind, _)| &self.slowest.kinds.variant(kind.variant).event)
    }

    /// Whether any span was read, other than a worker's idle time.
    #[doc(hidden)]
    pub fn has_spans(&self) -> bool {
        let kinds = &self.slowest.kinds;
        self.slowest.iter().any(|(kind, _)| kinds.variant(kind.variant).role != Role::Idle)
    }

    pub(crate) fn report(&self) -> Report {
        let report = findings::report(
            (&self.slowest, &self.recent),
            (&self.kept, &self.lifetimes),
            self.waits(),
            &self.ends,
            self.top,
        );
        Report { untracked: self.untracked, coverage: self.coverage.clone(), ..report }
    }

    fn waits(&self) -> Waits<'_> {
        Waits { events: &self.wake_events, rows: &self.rows, symbols: Symbols::default() }
    }

    #[inline(always)]
    fn record(&mut self, record: &Record<'_>, since_ns: u64, around: &[Span]) {
        let role = is_event(record).then(|| self.slowest.role(record.event()));
        if role == Some(Role::Handover) {
            self.recent.add_handover(record);
        }
        if record.kind() == RecordKind::Lifecycle && record.name() == "ring_resume" {
            self.threads.values_mut().for_each(ThreadState::interrupt);
        }
        if record.is_close() {
            self.wake_at_drop = around.last().and_then(|poll| self.open.of(poll).wake.clone());
        }
        let Some(innermost) = around.last() else { return };
        let state = self.open.of(innermost);
        if role == Some(Role::Wake) && innermost.is_async() {
            (state.wake, state.was_waiting) = (RawWake::of(record).map(Rc::new), true);
        }
        let breakdown = &mut state.breakdown;
        let silence = Period { begin_ns: since_ns, end_ns: record.time_ns() };
        if silence.ns() > breakdown.silence.ns() {
            breakdown.silence = Period { begin_ns: since_ns.max(innermost.begin_ns), ..silence };
        }
        if role.is_some_and(|role| !matches!(role, Role::Handover | Role::Wake | Role::Metric)) {
            breakdown.add_event(record, around);
        }
    }

    /// The breakdown of an open sync span, or of the whole async span that a poll belongs to.
    #[inline]
    fn breakdown(&mut self, span: &Span) -> Option<&mut Breakdown> {
        match span.is_async() {
            true => self.async_spans.breakdown(span),
            false => Some(&mut self.open.of(span).breakdown),
        }
    }

    /// Remembers the sync span or poll that is ending, as context for the spans of other threads.
    #[inline]
    fn remember(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        if span.duration_ns() >= NOTABLE_NS && !span.was_held {
            self.recent.slices.push(self.open.slice(thread, span, around, &mut self.async_spans));
        }
    }

    /// Notes the fields of a span that has just begun, and finds its variant.
    fn describe(&mut self, begin: &Record<'_>, thread: &Thread, span: &Span, around: &[Span]) {
        let fields = Payload::inside(begin, around);
        if begin.kind() == RecordKind::Begin {
            let outer = around.last().and_then(|parent| self.breakdown(parent)?.variant);
            let variant = self.slowest.identify(thread, span, fields.as_ref(), outer);
            if let Some(breakdown) = self.breakdown(span) {
                breakdown.variant = Some(variant);
            }
        }
        match fields {
            Some(fields) if span.is_async() => self.async_spans.set_fields(span, fields),
            Some(fields) => self.open.of(span).breakdown.fields.push(fields),
            None => {}
        }
    }

    /// Gives a context to each instance that was kept since the last call.
    fn add_context(&mut self, open: &OpenSpans) {
        let mut kept = Vec::from_iter(self.slowest.take_newly_kept());
        kept.sort_by_key(|span| span.thread.process);
        for kept in kept.chunk_by(|a, b| a.thread.process == b.thread.process) {
            let stacks = open.stacks_of(kept[0].thread.process);
            let open_slices = self.open.slices(stacks, &mut self.async_spans);
            let surroundings =
                Surroundings { recent: &self.recent, threads: &self.threads, open_slices, open };
            kept.iter().for_each(|span| surroundings.add_context(span));
        }
    }

    fn finish_async(&mut self, thread: &Rc<Thread>, span: &Span) {
        if let Some(wake) = self.wake_at_drop.take().filter(|_| span.outcome == Outcome::Cancelled)
        {
            self.async_spans.add_wake(span, &wake);
        }
        let (state, async_parent) = self.async_spans.end(span);
        let last_thread = state.suspended.as_ref().map_or(thread, |(_, thread)| thread);
        let parent = async_parent.or_else(|| self.open.breakdown_in(state.awaited_by?.stack_slot));
        finish(&mut self.slowest, last_thread, span, &mut state.breakdown, parent);
        self.async_spans.forget(span);
    }
}

/// Adds an instance to its kind's statistics and its parent's breakdown. Keeps its detail if it is
/// slow for its kind, or is its parent's longest child of that name.
#[inline]
fn finish(
    slowest: &mut Slowest,
    thread: &Rc<Thread>,
    span: &Span,
    breakdown: &mut Breakdown,
    parent: Option<&mut Breakdown>,
) {
    let (kind, calls) = slowest.kind(thread, span, breakdown);
    slowest.last_variant = Some(kind.variant);
    let leaf = breakdown.leaf(span);
    let keeping = slowest.observe(kind, thread, span, breakdown, leaf);
    let child = parent.and_then(|parent| {
        parent.calls = parent.calls.with(calls);
        parent.add_child(span, leaf)
    });
    let child = child.filter(|_| span.duration_ns() >= NOTABLE_NS);
    if keeping.is_some() || child.is_some() {
        let finished = Rc::new(FinishedSpan::new(kind, thread, span, breakdown));
        if let Some(child) = child {
            child.longest = Some(Rc::clone(&finished));
        }
        if let Some(keeping) = keeping {
            slowest.last_kept = Some(Rc::downgrade(&finished));
            slowest.keep(finished, leaf, keeping);
        }
    }
}

impl fmt::Debug for Explain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Explain").field("top", &self.top).finish_non_exhaustive()
    }
}

impl Sealed for Explain {}

impl Analysis for Explain {
    type Report = Report;

    fn finish(self, _: &Reader) -> Report {
        self.report()
    }
}

impl<E: From<Error>> SpanSink<E> for Explain {
    const NEEDS_INCIDENTS: bool = true;
    const APPLIES_WINDOW: bool = true;
    const APPLIES_WHERE: bool = true;

    fn picked(&mut self, picked: &Picked) {
        self.slowest.picked = Some(picked.clone());
    }

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.slowest.windows.set(process, window);
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        let thread = self.threads.get_or_insert_with(item.thread().ring, ThreadState::default);
        thread.follow(item.thread());
        match item {
            Item::Record(record) => {
                let since_ns = thread.record(record);
                self.record(record, since_ns, around);
            }
            Item::CpuSample(sample) => {
                if let Some((cpu, innermost)) = thread.sample(sample).zip(around.last()) {
                    let state = self.open.of(innermost);
                    state.cpu.add(cpu);
                    state.breakdown.own_cpu.add(cpu);
                }
            }
            Item::Gap(gap) => {
                thread.interrupt();
                let begin_ns = mem::replace(&mut thread.last_record_ns, gap.time_ns);
                self.recent.add_loss(gap.thread, Period { begin_ns, end_ns: gap.time_ns });
            }
            _ => {}
        }
        Ok(())
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        let site = Site::of(sample);
        if let Some(innermost) = around.and_then(<[Span]>::last) {
            let samples = self.open.of(innermost).breakdown.samples.get_or_insert_default();
            samples.add(&site, sample.weight_ns);
        }
        self.recent.samples.add(thread.process, sample, site);
        Ok(())
    }

    #[inline(always)]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        let role = self.slowest.role(&span.event);
        let state = self.threads.get_mut(thread.ring);
        if let Some(unspanned) = state.and_then(|state| state.begin(thread, span, role, around)) {
            self.recent.unspanned.push(unspanned);
        }
        self.wake_events.note(record);
        if !span.event.has_otel_name() {
            self.rows.get_or_insert_with(span.event.event_key(), || span.event.clone());
        }
        let state = self.open.begin(span, around);
        if let Some(wake) = state.wake.as_ref().filter(|_| record.kind() == RecordKind::Resume) {
            state.was_waiting = self.async_spans.was_waiting(span, wake);
        }
        if span.is_async() {
            self.async_spans.resume(thread, span, state.scheduled_ns);
        }
        if record.kind() == RecordKind::Begin || !record.bytes().is_empty() {
            self.describe(record, thread, span, around);
        }
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        self.wake_events.note(record);
        let breakdown = match span.is_async() {
            true => self.async_spans.breakdown(span),
            false => Some(&mut self.open.of(span).breakdown),
        };
        let Some((breakdown, more)) = breakdown.zip(Payload::of(record)) else { return };
        let late = more.value();
        let is_route = Kinds::are_part_of_route(&span.event, late.as_slice());
        if let Some(variant) = &mut breakdown.variant {
            *variant = self.slowest.kinds.with_late_baseline(*variant, late.as_slice());
        }
        // The first payload may be the begin's, and so is the last to go.
        let same = breakdown.fields.iter().position(|earlier| earlier.has_same_fields(&more));
        if let Some(replaced) = same.or((breakdown.fields.len() >= MAX_FIELD_RECORDS).then_some(1))
        {
            breakdown.fields.remove(replaced);
        }
        breakdown.fields.push(more);
        if let Some(variant) = breakdown.variant.as_mut().filter(|_| is_route) {
            let fields = values(&breakdown.fields);
            *variant = self.slowest.kinds.identify_again(*variant, span, &fields);
        }
    }

    #[inline]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        self.remember(thread, poll, around);
        let state = self.open.of(poll);
        if let Some(wake) =
            state.wake.as_ref().filter(|_| state.was_waiting && !state.has_waiting_child)
        {
            self.async_spans.add_wake(poll, wake);
        }
        self.open.end(
            poll,
            around,
            #[inline(always)]
            |breakdown, _| self.async_spans.suspend(thread, poll, around, breakdown),
        );
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        if !span.is_async() {
            self.remember(thread, span, around);
            self.open.end(span, around, |breakdown, parent| {
                finish(&mut self.slowest, thread, span, breakdown, parent);
            });
        } else if span.outcome == Outcome::Unfinished && self.slowest.is_chosen() {
            self.unfinished.push((Rc::clone(thread), span.clone()));
        } else {
            self.finish_async(thread, span);
        }
        Ok(())
    }

    fn noted(&mut self, span: &Span, note: &OpenAsync<'_>) {
        if self.slowest.is_wanted(&span.event) {
            self.async_spans.restore_fields(span, note.fields.iter().map(Payload::kept));
        }
    }

    fn kept(&mut self, incident: &KeptIncident) -> Result<(), E> {
        self.kept.add(incident, &mut self.slowest);
        Ok(())
    }

    fn covered(&mut self, _: usize, coverage: &Coverage) {
        Coverage::merge(&mut self.coverage, coverage);
    }

    fn evicted(&mut self, _: &Thread, span: &Span, _: bool) {
        self.async_spans.forget(span);
    }

    #[inline]
    fn alarm_ns(&self) -> u64 {
        if self.recent.is_full() { 0 } else { u64::MAX }
    }

    fn alarm(&mut self, _: u64, open: &OpenSpans) -> Result<(), E> {
        self.add_context(open);
        self.recent.thin_out();
        Ok(())
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        // Innermost first, so that each child is counted before its parent finishes.
        while let Some((thread, span)) = self.unfinished.pop() {
            self.finish_async(&thread, &span);
        }
        self.add_context(open);
        let rings = open.stacks_of(process);
        let states = rings.filter_map(|(thread, _)| self.threads.remove(thread.ring));
        let last_record_ns = states.map(|state| state.last_record_ns).max().unwrap_or(0);
        let end = ProcessEnd::of(&reader.processes()[process], last_record_ns);
        *self.ends.get_or_insert_with(process, || end) = end;
        if let Some(history) = reader.history(process, HistoryAreas::TOTALS)? {
            let closed = &reader.processes()[process];
            let has_kept = self.kept.roots.iter().rev().any(|root| root.thread.process == process);
            let is_whole = closed.loss().records() == 0 && !has_kept;
            self.lifetimes.add(process, closed.info(), &history, is_whole);
        }
        self.slowest.kinds.forget_process(process);
        self.untracked += open.untracked_of(process).map(|(_, count)| count).sum::<u64>();
        Ok(())
    }
}

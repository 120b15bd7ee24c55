//! Why the slowest instances of a span were slow: the report of `rte explain`.

// The analysis takes one pass, and bounded memory:
// 1. Each open span builds a `Breakdown` of its time, and adds a summary to its parent's.
// 2. `Slowest` learns what is typical of each name, and keeps the slowest instances.
// 3. `Recent` remembers what every thread was doing. Before it forgets anything, the kept
//    instances copy the part that concerns them.
// 4. At the end each kept instance is compared with the typical one, and instances with the same
//    cause become one finding.

mod collect;
mod diagnose;
mod period;
#[doc(hidden)]
pub mod phrases;
mod report;
mod role;

use std::mem;
use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Item, Reader, Thread};

use self::collect::async_spans::AsyncStates;
use self::collect::breakdown::{Breakdown, FinishedSpan, NOTABLE_NS};
use self::collect::open_spans::OpenStates;
use self::collect::payload::Payload;
use self::collect::recent::Recent;
use self::collect::slowest::Slowest;
use self::diagnose::context::Surroundings;
use self::diagnose::findings;
use self::period::Period;
pub use self::report::{
    Activity, AsyncTime, Cause, CauseKind, EventCount, Finding, Instance, Label, Report, Step,
};
use self::role::Role;
use crate::collections::ByKey;
use crate::cpu::CpuCounters;
pub use crate::cpu::{CpuState, CpuTime};
use crate::read::Analysis;
use crate::records::is_event;
use crate::spans::{OpenSpans, Outcome, Span, SpanSink};

/// The analysis behind `rte explain`. Pass it to [`analyze`](crate::analyze) for a [`Report`].
#[derive(Default)]
pub struct Explain {
    rings: ByKey<RingProgress>,
    open: OpenStates,
    async_spans: AsyncStates,
    recent: Recent,
    slowest: Slowest,
    /// The unfinished async spans of the process that is closing. They arrive outermost first.
    unfinished: Vec<(Rc<Thread>, Span)>,
    top: Option<usize>,
}

#[derive(Default)]
struct RingProgress {
    last_record_ns: u64,
    /// The thread that took the last CPU sample, and its counters then.
    last_sample: Option<(u32, CpuCounters)>,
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

    /// The name of every span that was read.
    #[doc(hidden)]
    pub fn span_names(&self) -> impl Iterator<Item = &str> {
        self.slowest.iter().map(|name| name.event.name())
    }

    #[inline]
    fn record(&mut self, record: &Record<'_>, since_ns: u64, around: &[Span]) {
        let role = is_event(record).then(|| self.slowest.role(record.event()));
        if role == Some(Role::Handover) {
            self.recent.add_handover(record);
        }
        let Some(innermost) = around.last() else { return };
        let breakdown = &mut self.open.of(innermost).breakdown;
        let silence = Period { begin_ns: since_ns, end_ns: record.time_ns() };
        if silence.ns() > breakdown.silence.ns() {
            breakdown.silence = Period { begin_ns: since_ns.max(innermost.begin_ns), ..silence };
        }
        if role.is_some_and(|role| !matches!(role, Role::Handover | Role::Metric)) {
            breakdown.add_event(record);
        }
    }

    /// Remembers the sync span or poll that is ending, as context for the spans of other threads.
    #[inline]
    fn remember(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        if span.duration_ns() >= NOTABLE_NS {
            self.recent.slices.push(self.open.slice(thread, span, around, &mut self.async_spans));
        }
    }

    /// Gives a context to each instance that was kept since the last call.
    fn add_context(&mut self, open: &OpenSpans) {
        let mut kept = self.slowest.take_newly_kept().peekable();
        if kept.peek().is_some() {
            let open_slices = self.open.slices(open, &mut self.async_spans);
            let surroundings = Surroundings { recent: &self.recent, open_slices, open };
            kept.for_each(|span| surroundings.add_context(&span));
        }
    }

    fn finish_async(&mut self, thread: &Rc<Thread>, span: &Span) {
        let mut state = self.async_spans.take(span);
        let last_thread = state.suspended.as_ref().map_or(thread, |(_, thread)| thread);
        let parent = state.awaited_by.and_then(|parent| {
            let whole = self.async_spans.breakdown_of_parent(parent.async_slot, Period::of(span));
            whole.or_else(|| self.open.breakdown_in(parent.stack_slot))
        });
        finish(&mut self.slowest, last_thread, span, &mut state.breakdown, parent);
    }
}

/// Adds an instance to its name's statistics and its parent's breakdown. Keeps its detail if it is
/// among the slowest of its name, or is its parent's longest child of that name.
#[inline]
fn finish(
    slowest: &mut Slowest,
    thread: &Rc<Thread>,
    span: &Span,
    breakdown: &mut Breakdown,
    parent: Option<&mut Breakdown>,
) {
    let (key, leaf) = (slowest.key(span, breakdown), breakdown.leaf(span));
    let is_among_slowest = slowest.observe(key, span, breakdown, leaf);
    let child = parent.and_then(|parent| parent.add_child(span, leaf));
    let child = child.filter(|_| span.duration_ns() >= NOTABLE_NS);
    if is_among_slowest || child.is_some() {
        let finished = Rc::new(FinishedSpan::new(key, thread, span, breakdown));
        if let Some(child) = child {
            child.longest = Some(Rc::clone(&finished));
        }
        if is_among_slowest {
            slowest.keep(finished, leaf);
        }
    }
}

impl Analysis for Explain {
    type Report = Report;

    fn finish(self, _: &Reader) -> Report {
        findings::report(&self.slowest, &self.recent, self.top)
    }
}

impl<E> SpanSink<E> for Explain {
    #[inline]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        let ring = self.rings.get_or_insert_with(item.thread().ring, RingProgress::default);
        match item {
            Item::Record(record) => {
                let since_ns = mem::replace(&mut ring.last_record_ns, record.time_ns());
                self.record(record, since_ns, around);
            }
            Item::CpuSample(sample) => {
                let (tid, counters) = (sample.thread.tid, CpuCounters::of(sample));
                if let Some((previous_tid, previous)) = ring.last_sample.replace((tid, counters))
                    && let Some(innermost) = around.last().filter(|_| previous_tid == tid)
                {
                    let (state, cpu) = (self.open.of(innermost), counters.since(previous));
                    state.cpu.add(cpu);
                    state.breakdown.own_cpu.add(cpu);
                }
            }
            Item::Gap(gap) => {
                ring.last_sample = None;
                let begin_ns = mem::replace(&mut ring.last_record_ns, gap.time_ns);
                self.recent.add_loss(gap.thread, Period { begin_ns, end_ns: gap.time_ns });
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        let state = self.open.begin(span, around);
        match span.is_async() {
            false => state.breakdown.fields.extend(Payload::of(record)),
            true => self.async_spans.resume(thread, span, Payload::of(record), state.scheduled_ns),
        }
    }

    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        self.async_spans.add_fields(span, Payload::of(record));
    }

    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, around: &[Span]) -> Result<(), E> {
        self.remember(thread, poll, around);
        self.open.end(poll, around, |breakdown, _| {
            self.async_spans.suspend(thread, poll, around, breakdown);
        });
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        if !span.is_async() {
            self.remember(thread, span, around);
            self.open.end(span, around, |breakdown, parent| {
                finish(&mut self.slowest, thread, span, breakdown, parent);
            });
        } else if span.outcome == Outcome::Unfinished && self.slowest.globs.is_some() {
            self.unfinished.push((Rc::clone(thread), span.clone()));
        } else {
            self.finish_async(thread, span);
        }
        Ok(())
    }

    fn evicted(&mut self, _: &Thread, span: &Span, _: bool) {
        self.async_spans.take(span);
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

    fn closed(&mut self, process: usize, _: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        // Innermost first, so that each child is counted before its parent finishes.
        while let Some((thread, span)) = self.unfinished.pop() {
            self.finish_async(&thread, &span);
        }
        self.add_context(open);
        for (thread, _) in open.stacks().filter(|(thread, _)| thread.process == process) {
            self.rings.remove(thread.ring);
        }
        Ok(())
    }
}

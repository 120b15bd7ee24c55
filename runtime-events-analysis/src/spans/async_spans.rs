//! Async spans, assembled from their polls in any ring and in any order.

use std::mem::take;
use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::Thread;

use super::limits::{InstanceSet, MAX_OPEN, Untracked};
use super::slots::{Slot, SlotPool};
use super::span::{Amount, AsyncInfo, Outcome, Span, SpanId};
use crate::collections::{ByKey, InstanceMap, add_if_known};
use crate::rows::SpanEvent;

/// Beside the oldest spans, this many of the most recently polled are kept.
const RECENT: usize = 8192;
const MAX_PENDING: usize = MAX_OPEN + 2 * RECENT;
/// How far to look for a span's ancestors, so that deep nesting costs no more.
const MAX_ANCESTORS: usize = 32;

/// An async span that has not been emitted yet.
pub(super) struct Pending {
    pub span: Span,
    /// The thread that last polled the span.
    pub thread: Rc<Thread>,
    pub begin_was_read: bool,
    /// The history has it as open, so its end cannot have been in a gap.
    pub is_known_open: bool,
    /// It was last polled before a gap, and the history no longer has it: its end was lost.
    pub is_known_over: bool,
    /// The history has given it its fields.
    pub was_adopted: bool,
    pub was_evicted: bool,
    /// A later record has set `otel.name`, which the begin must not undo if it is read after that.
    was_renamed: bool,
    /// The span has been polled outside its parent, and counts in its ancestors' `keepers`.
    pub is_detached: bool,
    /// How many descendants may be all that keeps this span open.
    keepers: u32,
    polls_read: u64,
    /// The pass in which the end was read.
    ended_in: Option<u64>,
}

impl Pending {
    fn new(
        thread: &Rc<Thread>,
        (instance, slot): (u64, Slot),
        event: &SpanEvent,
        time_ns: u64,
        was_evicted: bool,
    ) -> Box<Self> {
        // Allocating first lets the compiler build the value in place.
        let memory = Box::new_uninit();
        let span = Span {
            async_info: Some(AsyncInfo { instance, slot, ..AsyncInfo::default() }),
            ..Span::open(event.clone(), SpanId::of_instance(instance), time_ns)
        };
        let pending = Self {
            span,
            thread: Rc::clone(thread),
            begin_was_read: false,
            is_known_open: false,
            is_known_over: false,
            was_adopted: false,
            polls_read: 0,
            was_evicted,
            was_renamed: false,
            is_detached: false,
            keepers: 0,
            ended_in: None,
        };
        Box::write(memory, pending)
    }

    /// Applies the begin record of the first poll, which is on the stack as `poll`.
    #[inline]
    pub fn begin(&mut self, poll: &Span) {
        self.begin_was_read = true;
        if !self.has_ended() {
            self.span.begin_ns = poll.begin_ns;
        }
        self.span.parent = poll.parent;
        if poll.event.is_divided() && !self.was_renamed {
            self.span.event = poll.event.clone();
        }
    }

    pub fn rename(&mut self, event: SpanEvent) {
        self.span.event = event;
        self.was_renamed = true;
    }

    #[inline(always)]
    pub fn add_poll(&mut self, poll: &Span, thread: &Rc<Thread>) {
        let span = &mut self.span;
        self.polls_read += 1;
        self.is_known_over = false;
        if poll.was_held {
            return;
        }
        span.repeated = span.repeated.plus(poll.repeated);
        span.self_ns = span.self_ns.saturating_add(poll.self_ns);
        span.partial |= poll.partial;
        let whole = span.async_info.get_or_insert_default();
        let repeated_ns = poll.repeated.ns.min(poll.duration_ns());
        whole.repeated_busy_ns = whole.repeated_busy_ns.saturating_add(repeated_ns);
        add_if_known(&mut whole.scheduled_ns, poll.async_info.and_then(|poll| poll.scheduled_ns));
        // Once the end record has been read, its exact totals stand.
        if self.ended_in.is_none() {
            whole.polls = self.polls_read;
            whole.busy_ns = whole.busy_ns.saturating_add(poll.duration_ns());
            span.begin_ns = span.begin_ns.min(poll.begin_ns);
            if poll.end_ns >= span.end_ns {
                span.end_ns = poll.end_ns;
                self.set_thread(thread);
            }
        }
    }

    #[inline(always)]
    fn set_thread(&mut self, thread: &Rc<Thread>) {
        if !Rc::ptr_eq(&self.thread, thread) {
            self.thread = Rc::clone(thread);
        }
    }

    #[inline(always)]
    pub fn end(&mut self, end: &Record<'_>, thread: &Rc<Thread>, pass: u64) {
        let span = &mut self.span;
        span.end_ns = end.time_ns().saturating_sub(end.close_delay_ns());
        span.is_outlived = end.is_outlived();
        span.was_held = end.is_held();
        span.outcome = Outcome::of(end);
        if let Some(wall_ns) = end.duration_ns() {
            span.begin_ns = span.end_ns.saturating_sub(wall_ns);
        }
        span.allocated_bytes = end.allocated_bytes();
        let whole = span.async_info.get_or_insert_default();
        whole.is_busy_time_unknown = end.busy_ns().is_none();
        whole.busy_ns = end.busy_ns().unwrap_or(whole.busy_ns);
        whole.polls = end.recorded_polls().unwrap_or(whole.polls);
        self.set_thread(thread);
        self.ended_in = Some(pass);
    }

    /// Returns true the first time that a poll of a `tracing` span is not inside its parent's.
    #[inline]
    pub fn detaches(&mut self, around: &[Span]) -> bool {
        let Some(parent) = self.span.parent.filter(|_| !self.is_detached) else { return false };
        self.is_detached = around.iter().rev().take(MAX_ANCESTORS).all(|outer| outer.id != parent);
        self.is_detached
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.ended_in.is_some()
    }

    /// Whether the begin and every poll so far have been read.
    #[inline]
    pub fn is_whole(&self) -> bool {
        self.begin_was_read
            && self.span.async_info.is_some_and(|whole| self.polls_read >= whole.polls)
    }

    /// Makes the last corrections to the span, before a sink gets it.
    pub fn complete(&mut self) {
        self.span.partial |= !self.is_whole();
        // The empty poll at a `tracing` span's creation is no part of its time.
        if let Some(busy_ns) = self.span.busy_ns().filter(|_| self.span.event.is_tracing_span()) {
            self.span.self_ns = self.span.self_ns.min(busy_ns);
        }
        // Such a span was only on the same stack as another of its name, and not called by it.
        let is_root = self.begin_was_read && self.span.parent.is_none();
        if self.span.was_held || is_root && self.span.event.is_tracing_span() {
            self.span.repeated = Amount::default();
        }
    }
}

/// A process's index and an instance id.
pub(super) type Key = (usize, u64);

#[derive(Default)]
pub(super) struct AsyncSpans {
    processes: ByKey<ProcessSpans>,
    /// Spans whose end was read before all of their polls.
    awaiting_polls: Vec<Key>,
    slots: SlotPool,
    /// How many passes over the rings are complete.
    pub pass: u64,
}

#[derive(Default)]
struct ProcessSpans {
    /// Boxed, because removing an entry moves two.
    pending: InstanceMap<Box<Pending>>,
    evicted: InstanceSet,
    untracked: Untracked,
}

impl AsyncSpans {
    #[inline(always)]
    pub fn entry(
        &mut self,
        thread: &Rc<Thread>,
        instance: u64,
        event: &SpanEvent,
        time_ns: u64,
    ) -> &mut Pending {
        let ProcessSpans { pending, evicted, untracked } =
            self.processes.get_or_insert_with(thread.process, ProcessSpans::default);
        pending.get_or_insert_with(
            instance,
            #[inline(always)]
            || {
                let was_evicted = evicted.remove(instance);
                if was_evicted {
                    untracked.subtract(event);
                }
                let slot = self.slots.acquire();
                Pending::new(thread, (instance, slot), event, time_ns, was_evicted)
            },
        )
    }

    /// If `span` is a poll, gives it the slot of its async span and returns that span.
    #[inline(always)]
    pub fn link(&mut self, thread: &Rc<Thread>, span: &mut Span) -> Option<&mut Pending> {
        let poll = span.async_info.as_mut()?;
        let pending = self.entry(thread, poll.instance, &span.event, span.begin_ns);
        poll.slot = pending.span.async_slot();
        Some(pending)
    }

    pub fn get_mut(&mut self, process: usize, instance: u64) -> Option<&mut Pending> {
        self.processes.get_mut(process)?.pending.get_mut(instance).map(|pending| &mut **pending)
    }

    #[inline]
    pub fn remove(&mut self, process: usize, instance: u64) -> Option<Box<Pending>> {
        let pending = self.processes.get_mut(process)?.pending.remove(instance)?;
        self.slots.release(pending.span.async_slot());
        // The subscriber makes a span with a held guard the parent of others, which keep it open.
        match (pending.is_detached, pending.span.was_held) {
            (true, false) => self.for_ancestors(process, pending.span.parent, |ancestor| {
                ancestor.keepers = ancestor.keepers.saturating_sub(1);
                ancestor.span.kept_open_by.take_if(|_| ancestor.keepers == 0);
            }),
            (false, true) => self.add_keeper(process, &pending.span.event, pending.span.parent),
            _ => {}
        }
        Some(pending)
    }

    /// Notes that a span of `event` may be all that keeps `parent` and its ancestors open.
    #[cold]
    pub fn add_keeper(&mut self, process: usize, event: &SpanEvent, parent: Option<SpanId>) {
        self.for_ancestors(process, parent, |ancestor| {
            ancestor.keepers = ancestor.keepers.saturating_add(1);
            if ancestor.span.event.is_tracing_span() {
                ancestor.span.kept_open_by = Some(event.clone());
            }
        });
    }

    fn for_ancestors(
        &mut self,
        process: usize,
        mut next: Option<SpanId>,
        change: impl Fn(&mut Pending),
    ) {
        for _ in 0..MAX_ANCESTORS {
            let ancestor = next.and_then(|id| self.get_mut(process, id.instance()?));
            let Some(ancestor) = ancestor else { return };
            change(ancestor);
            next = ancestor.span.parent;
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Pending> {
        self.processes
            .values()
            .flat_map(|process| process.pending.iter())
            .map(|(_, pending)| &**pending)
    }

    pub fn values_of(&mut self, process: usize) -> impl Iterator<Item = &mut Pending> {
        let spans = self.processes.get_mut(process).into_iter();
        spans.flat_map(|spans| spans.pending.values_mut()).map(|pending| &mut **pending)
    }

    /// Counts an open span for which there is no room, unless it has been counted.
    pub fn add_untracked(&mut self, process: usize, instance: u64, event: &SpanEvent) {
        let process = self.processes.get_or_insert_with(process, ProcessSpans::default);
        if !process.evicted.remove(instance) {
            process.untracked.add(event);
        }
        process.evicted.insert(instance);
    }

    pub fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        let pending = self.processes.values_mut().flat_map(|process| process.pending.values_mut());
        pending.map(|pending| &mut pending.span)
    }

    pub fn untracked(&self) -> impl Iterator<Item = &Untracked> {
        self.processes.values().map(|process| &process.untracked)
    }

    pub fn untracked_of(&self, process: usize) -> Option<&Untracked> {
        self.processes.get(process).map(|process| &process.untracked)
    }

    /// Notes that a span has ended, but that other rings may still hold some of its polls.
    pub fn await_polls(&mut self, process: usize, instance: u64) {
        if self.awaiting_polls.len() >= 2 * MAX_PENDING {
            self.awaiting_polls.retain(|(process, instance)| {
                self.processes
                    .get(*process)
                    .is_some_and(|spans| spans.pending.get(*instance).is_some())
            });
        }
        self.awaiting_polls.push((process, instance));
    }

    /// Returns the spans whose end was read before this pass. No more of their polls will come.
    pub fn end_pass(&mut self) -> Vec<Key> {
        let pass = self.pass;
        self.pass += 1;
        let mut overdue = Vec::new();
        for (process, instance) in take(&mut self.awaiting_polls) {
            match self.get_mut(process, instance).and_then(|pending| pending.ended_in) {
                Some(ended_in) if ended_in >= pass => self.awaiting_polls.push((process, instance)),
                Some(_) => overdue.push((process, instance)),
                None => {}
            }
        }
        overdue
    }

    /// The `tracing` spans of a process that have ended, but lack some polls.
    pub fn incomplete_of(&self, process: usize) -> Vec<Key> {
        let pending =
            self.processes.get(process).into_iter().flat_map(|spans| spans.pending.iter());
        pending
            .filter(|(_, pending)| pending.has_ended() && pending.span.event.is_tracing_span())
            .map(|(id, _)| (process, id))
            .collect()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.slots.in_use() >= MAX_PENDING
    }

    /// Keeps the oldest spans and the most recently polled, and from now on only counts the others.
    /// Passes each of those to `removed`.
    #[cold]
    pub fn evict<E>(
        &mut self,
        mut removed: impl FnMut(&mut Pending) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut ranked = Vec::from_iter(self.values().map(|Pending { span, thread, .. }| {
            (
                span.begin_ns,
                span.async_info.map_or(0, |info| info.instance),
                thread.process,
                span.end_ns,
            )
        }));
        ranked.select_nth_unstable(MAX_OPEN);
        let newer = &mut ranked[MAX_OPEN..];
        newer.sort_unstable_by_key(|&(_, instance, _, polled_ns)| (polled_ns, instance));
        for &(_, instance, process, _) in &newer[..newer.len() - RECENT] {
            let Some(mut pending) = self.remove(process, instance) else { continue };
            if let Some(process) = self.processes.get_mut(process).filter(|_| !pending.has_ended())
            {
                process.evicted.insert(instance);
                process.untracked.add(&pending.span.event);
            }
            removed(&mut pending)?;
        }
        Ok(())
    }

    /// Takes the spans of a process, oldest first.
    pub fn take_all(&mut self, process: usize) -> impl Iterator<Item = Box<Pending>> + use<> {
        let pending = self.processes.get_mut(process).map(|spans| take(&mut spans.pending));
        let mut taken = pending.unwrap_or_default().into_values();
        taken.iter().for_each(|pending| self.slots.release(pending.span.async_slot()));
        taken.sort_unstable_by_key(|pending| (pending.span.begin_ns, pending.span.id));
        taken.into_iter()
    }

    pub fn forget(&mut self, process: usize) {
        self.processes.remove(process);
    }
}

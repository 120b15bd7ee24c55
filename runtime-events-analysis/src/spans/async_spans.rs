//! Async spans, assembled from their polls in any ring and in any order.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::Thread;

use super::sink::SpanSink;
use super::slots::SlotPool;
use super::span::{AsyncInfo, Outcome, Span, SpanEvent, SpanId};
use crate::collections::{DenseMap, add_if_known, median};

/// The most async spans that are kept. An evicted span still counts when it ends.
const MAX_PENDING: usize = 100_000;

/// An async span that has not been emitted yet.
pub(super) struct Pending {
    pub span: Span,
    /// The thread that last polled the span.
    pub thread: Rc<Thread>,
    begin_was_read: bool,
    polls_read: u64,
    /// The span ran inside another of its name, whose total includes it.
    is_recursive: bool,
    /// The pass in which the end was read.
    ended_in: Option<u64>,
}

impl Pending {
    /// Applies the begin record of the first poll, which is on the stack as `poll`.
    pub fn begin(&mut self, poll: &Span, begin: &Record<'_>, keeps_fields: bool) {
        self.begin_was_read = true;
        self.span.begin_ns = poll.begin_ns;
        self.span.parent = begin.parent().map(SpanId::of_instance).or(poll.parent);
        if keeps_fields {
            self.span.add_fields(begin);
        }
    }

    #[inline]
    pub fn add_poll(&mut self, poll: &Span, around: &[Span], thread: &Rc<Thread>) {
        let span = &mut self.span;
        self.polls_read += 1;
        let has_same_name =
            |outer: &Span| outer.event.key() == span.event.key() && outer.id != span.id;
        self.is_recursive |= around.iter().rev().any(has_same_name);
        span.self_ns = span.self_ns.saturating_add(poll.self_ns);
        span.partial |= poll.partial;
        let whole = span.async_info.get_or_insert_default();
        add_if_known(&mut whole.scheduled_ns, poll.async_info.and_then(|poll| poll.scheduled_ns));
        // Once the end record has been read, its exact totals stand.
        if self.ended_in.is_none() {
            whole.polls = self.polls_read;
            whole.busy_ns = whole.busy_ns.saturating_add(poll.duration_ns());
            span.begin_ns = span.begin_ns.min(poll.begin_ns);
            if poll.end_ns >= span.end_ns {
                span.end_ns = poll.end_ns;
                self.thread = Rc::clone(thread);
            }
        }
    }

    #[inline]
    pub fn end(&mut self, end: &Record<'_>, thread: &Rc<Thread>, pass: u64) {
        let span = &mut self.span;
        span.end_ns = end.time_ns();
        span.outcome = Outcome::of(end);
        if let Some(wall_ns) = end.duration_ns() {
            span.begin_ns = span.end_ns.saturating_sub(wall_ns);
        }
        span.allocated_bytes = end.allocated_bytes();
        let whole = span.async_info.get_or_insert_default();
        whole.busy_ns = end.busy_ns().unwrap_or(whole.busy_ns);
        whole.polls = end.polls().unwrap_or(whole.polls);
        self.thread = Rc::clone(thread);
        self.ended_in = Some(pass);
    }

    pub fn has_ended(&self) -> bool {
        self.ended_in.is_some()
    }

    /// Whether the begin and every poll so far have been read.
    pub fn is_whole(&self) -> bool {
        self.begin_was_read
            && self.span.async_info.is_some_and(|whole| self.polls_read >= whole.polls)
    }

    pub fn emit<E>(&mut self, sink: &mut impl SpanSink<E>) -> Result<(), E> {
        self.span.partial |= !self.is_whole();
        self.span.total_ns = if self.is_recursive { 0 } else { self.span.duration_ns() };
        sink.span(&self.thread, &self.span, &[])
    }
}

/// A process's index and an instance id.
type Key = (usize, u64);

#[derive(Default)]
pub(super) struct AsyncSpans {
    pending: DenseMap<Key, Pending>,
    /// Spans whose end was read before all of their polls.
    awaiting_polls: Vec<Key>,
    slots: SlotPool,
    /// How many passes over the rings are complete.
    pub pass: u64,
}

impl AsyncSpans {
    #[inline]
    pub fn entry(
        &mut self,
        thread: &Rc<Thread>,
        instance: u64,
        event: &SpanEvent,
        time_ns: u64,
    ) -> &mut Pending {
        self.pending.entry((thread.process, instance)).or_insert_with(|| {
            let mut span = Span::open(event.clone(), SpanId::of_instance(instance), time_ns);
            let slot = self.slots.acquire();
            span.async_info = Some(AsyncInfo { instance, slot, ..AsyncInfo::default() });
            Pending {
                span,
                thread: Rc::clone(thread),
                begin_was_read: false,
                polls_read: 0,
                is_recursive: false,
                ended_in: None,
            }
        })
    }

    /// If `span` is a poll, gives it the slot of its async span and returns that span.
    #[inline]
    pub fn link(&mut self, thread: &Rc<Thread>, span: &mut Span) -> Option<&mut Pending> {
        let poll = span.async_info.as_mut()?;
        let pending = self.entry(thread, poll.instance, &span.event, span.begin_ns);
        poll.slot = pending.span.async_slot();
        Some(pending)
    }

    pub fn get_mut(&mut self, process: usize, instance: u64) -> Option<&mut Pending> {
        self.pending.get_mut(&(process, instance))
    }

    pub fn remove(&mut self, process: usize, instance: u64) -> Option<Pending> {
        let pending = self.pending.swap_remove(&(process, instance))?;
        self.slots.release(pending.span.async_slot());
        Some(pending)
    }

    pub fn values(&self) -> impl Iterator<Item = &Pending> {
        self.pending.values()
    }

    /// Notes that a span has ended, but that other rings may still hold some of its polls.
    pub fn await_polls(&mut self, process: usize, instance: u64) {
        if self.awaiting_polls.len() >= 2 * MAX_PENDING {
            self.awaiting_polls.retain(|key| self.pending.contains_key(key));
        }
        self.awaiting_polls.push((process, instance));
    }

    /// Takes the spans whose end was read before this pass. The polls that they lack are lost.
    pub fn end_pass(&mut self) -> Vec<Pending> {
        let pass = self.pass;
        self.pass += 1;
        let mut overdue = Vec::new();
        for (process, instance) in std::mem::take(&mut self.awaiting_polls) {
            match self.get_mut(process, instance).and_then(|pending| pending.ended_in) {
                Some(ended_in) if ended_in >= pass => self.awaiting_polls.push((process, instance)),
                Some(_) => overdue.extend(self.remove(process, instance)),
                None => {}
            }
        }
        overdue
    }

    /// Drops the half of the spans that has been idle the longest, if there are too many.
    #[inline]
    pub fn evict_if_full<E>(&mut self, sink: &mut impl SpanSink<E>) -> Result<(), E> {
        if self.pending.len() >= MAX_PENDING {
            let median_ns = median(self.values().map(|pending| pending.span.end_ns));
            for mut pending in self.take_if(|pending| pending.span.end_ns <= median_ns) {
                match pending.has_ended() {
                    true => pending.emit(sink)?,
                    false => sink.evicted(&pending.thread, &pending.span, pending.begin_was_read),
                }
            }
        }
        Ok(())
    }

    /// Takes the spans that match, oldest first.
    pub fn take_if(&mut self, matches: impl Fn(&Pending) -> bool) -> Vec<Pending> {
        let taken = self.pending.extract_if(.., |_, pending| matches(pending));
        let mut taken: Vec<_> = taken.map(|(_, pending)| pending).collect();
        taken.iter().for_each(|pending| self.slots.release(pending.span.async_slot()));
        taken.sort_unstable_by_key(|pending| (pending.span.begin_ns, pending.span.id));
        taken
    }
}

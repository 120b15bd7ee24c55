//! The spans that are open in one ring.
//!
//! Time is charged to the innermost open span as each record passes, which stays right when guards
//! drop out of order. An end finds its begin by time, never by position.

use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Event, SyncRecord, Thread};

use super::events::Events;
use super::span::{Outcome, Span, SpanId, Task};
use crate::analysis::ByKey;

/// Only forgotten guards or a damaged file pile up this high.
const MAX_DEPTH: usize = 1 << 16;

pub(super) struct Nesting {
    pub thread: Rc<Thread>,
    /// Outermost first, and so in the order of their begins. While a span is open its `total_ns`
    /// holds what `counted` was for its name when it began.
    pub stack: Vec<Span>,
    pub last_ns: u64,
    /// By event key, the time that finished spans have added to the total since the last gap.
    counted: ByKey<u64>,
    /// Open spans that the sync after a gap had no frames for. They lie inside those it had.
    hidden: u32,
    hidden_self_ns: u64,
    rebuilt_ns: u64,
    pub needs_rebuilding: bool,
}

impl Nesting {
    pub fn new(thread: &Thread, time_ns: u64) -> Self {
        Self {
            thread: Rc::new(thread.clone()),
            stack: Vec::new(),
            last_ns: time_ns,
            counted: ByKey::default(),
            hidden: 0,
            hidden_self_ns: 0,
            rebuilt_ns: 0,
            needs_rebuilding: true,
        }
    }

    /// Charges the time since the last record.
    #[inline]
    pub fn advance(&mut self, time_ns: u64) {
        let elapsed = time_ns.saturating_sub(self.last_ns);
        self.last_ns += elapsed;
        match self.stack.last_mut() {
            Some(span) if self.hidden == 0 || span.begin_ns >= self.rebuilt_ns => {
                span.self_ns = span.self_ns.saturating_add(elapsed);
            }
            _ if self.hidden > 0 => self.hidden_self_ns += elapsed,
            _ => {}
        }
    }

    #[inline]
    pub fn is_overflowing(&self) -> bool {
        self.stack.len() >= MAX_DEPTH
    }

    /// Opens a span, or a poll if there is an `instance`.
    #[inline]
    pub fn push(
        &mut self,
        event: &'static Event,
        begin_ns: u64,
        instance: Option<u64>,
        events: &mut Events,
    ) {
        let mut span = open(event, begin_ns, instance, events);
        span.parent = self.stack.last().map(|parent| parent.id);
        span.total_ns = self.counted.get(event.key()).copied().unwrap_or(0);
        self.stack.push(span);
    }

    /// Where on the stack the span stands that `end` ends. One whose begin was lost is put there.
    #[inline]
    pub fn find(&mut self, end: &Record<'_>, begin_ns: u64, events: &mut Events) -> usize {
        let key = end.event().key();
        let candidates = self.stack.iter().enumerate().rev();
        let found = candidates
            .take_while(|(_, span)| span.begin_ns >= begin_ns)
            .find(|(_, span)| span.begin_ns == begin_ns && span.event.key() == key);
        match found {
            Some((index, _)) => index,
            None => self.insert_orphan(end, begin_ns, events),
        }
    }

    #[cold]
    fn insert_orphan(&mut self, end: &Record<'_>, begin_ns: u64, events: &mut Events) -> usize {
        let mut span = open(events.intern(end.event()), begin_ns, end.instance(), events);
        let index = self.stack.partition_point(|open| open.begin_ns <= begin_ns);
        span.parent = self.stack[..index].last().map(|parent| parent.id);
        span.partial = true;
        span.self_ns = std::mem::take(&mut self.hidden_self_ns);
        self.hidden = self.hidden.saturating_sub(1);
        self.stack.insert(index, span);
        index
    }

    /// Completes the figures of the span at `index`, which [`Nesting::remove`] then takes off.
    #[inline(always)]
    pub fn settle(&mut self, index: usize, end_ns: u64, outcome: Outcome) {
        let (span, younger) = self.stack[index..].split_first_mut().expect("the span is open");
        (span.end_ns, span.outcome, span.outlived) = (end_ns, outcome, !younger.is_empty());
        let (key, duration_ns) = (span.event.key(), span.duration_ns());
        let counted = self.counted.get_or_insert_with(key, || 0);
        span.total_ns = duration_ns.saturating_sub(counted.wrapping_sub(span.total_ns));
        if let Some(task) = &mut span.task {
            task.busy_ns = duration_ns;
        }
        if outcome.is_measured() {
            *counted = counted.wrapping_add(span.total_ns);
            // Those that outlive it follow it; they are no recursion of it.
            for follower in younger.iter_mut().filter(|follower| follower.event.key() == key) {
                follower.total_ns = follower.total_ns.wrapping_add(span.total_ns);
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, index: usize) {
        if index + 1 == self.stack.len() {
            self.stack.truncate(index);
        } else {
            self.remove_out_of_order(index);
        }
    }

    #[cold]
    fn remove_out_of_order(&mut self, index: usize) {
        let removed = self.stack.remove(index);
        if self.stack[index].parent == Some(removed.id) {
            self.stack[index].parent = removed.parent;
        }
    }

    /// Makes the stack what a sync says, once the spans that it does not name have been ended.
    pub fn rebuild(&mut self, sync: &SyncRecord<'_>, events: &mut Events) {
        let mut survivors = std::mem::take(&mut self.stack).into_iter().peekable();
        for frame in sync.frames {
            let event = events.intern(&frame.event);
            let span = match survivors.next_if(|span| span.begin_ns == frame.begin_ns) {
                Some(mut span) => {
                    let counted = self.counted.get(event.key()).copied().unwrap_or(0);
                    span.total_ns = span.total_ns.wrapping_sub(counted);
                    span
                }
                None => Span {
                    parent: self.stack.last().map(|parent| parent.id),
                    ..open(event, frame.begin_ns, frame.instance, events)
                },
            };
            self.stack.push(Span { partial: true, ..span });
        }
        self.counted = ByKey::default();
        self.hidden = sync.depth.saturating_sub(sync.frames.len() as u32);
        (self.last_ns, self.rebuilt_ns) = (sync.time_ns, sync.time_ns);
        (self.hidden_self_ns, self.needs_rebuilding) = (0, false);
    }

    /// Takes what a sync in an unbroken ring can add.
    pub fn confirm(&mut self, sync: &SyncRecord<'_>) {
        // The ends of hidden spans never come if they are filtered out.
        self.hidden = self.hidden.min(sync.depth.saturating_sub(sync.frames.len() as u32));
    }
}

#[inline]
fn open(event: &'static Event, begin_ns: u64, instance: Option<u64>, events: &mut Events) -> Span {
    let id = instance.map_or_else(|| events.next_id(), SpanId::of_instance);
    let task = instance.map(|instance| Task { instance, polls: 1, ..Task::default() });
    Span { task, ..Span::open(event, id, begin_ns) }
}

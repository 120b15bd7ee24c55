//! The spans that are open in one ring, and the view that sinks get of all rings.
//!
//! Each record charges the time since the previous one to the innermost open span, which stays
//! right when guards drop out of order. An end finds its begin by timestamp, never by position.

use std::mem;
use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{SyncRecord, Thread};

use super::async_spans::AsyncSpans;
use super::factory::SpanFactory;
use super::span::{Outcome, Span};
use crate::collections::ByKey;

/// Only leaked guards or a damaged file nest this deep.
const MAX_DEPTH: usize = 1 << 16;

pub(super) struct Nesting {
    pub thread: Rc<Thread>,
    /// Outermost first, and so ordered by begin. While a span is open, its `total_ns` holds the
    /// value that `totals` had for its name when it began.
    pub stack: Vec<Span>,
    pub last_ns: u64,
    /// By event key, the `total_ns` of the spans that have ended since the last gap.
    totals: ByKey<u64>,
    /// How many open spans were too deep for the sync record after a gap to name.
    hidden: u32,
    hidden_self_ns: u64,
    rebuilt_ns: u64,
    /// Set at first and after a gap: the stack is unknown until the next sync record.
    pub needs_rebuilding: bool,
}

impl Nesting {
    pub fn new(thread: &Thread, time_ns: u64) -> Self {
        Self {
            thread: Rc::new(thread.clone()),
            stack: Vec::new(),
            last_ns: time_ns,
            totals: ByKey::default(),
            hidden: 0,
            hidden_self_ns: 0,
            rebuilt_ns: 0,
            needs_rebuilding: true,
        }
    }

    /// Charges the time since the last record to the innermost span.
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

    /// Opens the span or poll that `begin` begins.
    #[inline(always)]
    pub fn push(&mut self, begin: &Record<'_>, factory: &mut SpanFactory) {
        let parent = self.stack.last().map(|parent| parent.id);
        let total_ns = self.totals.get(begin.event().key()).copied().unwrap_or(0);
        let span = factory.open(begin.event(), begin.time_ns(), begin.instance());
        self.stack.push(Span { parent, total_ns, ..span });
    }

    /// The index of the span that `end` ends. If its begin was lost, the span is inserted first.
    #[inline(always)]
    pub fn find(&mut self, end: &Record<'_>, begin_ns: u64, factory: &mut SpanFactory) -> usize {
        let key = end.event().key();
        let candidates = self.stack.iter().enumerate().rev();
        let found = candidates
            .take_while(|(_, span)| span.begin_ns >= begin_ns)
            .find(|(_, span)| span.begin_ns == begin_ns && span.event.key() == key);
        match found {
            Some((index, _)) => index,
            None => self.insert_orphan(factory.open(end.event(), begin_ns, end.instance())),
        }
    }

    #[cold]
    fn insert_orphan(&mut self, mut span: Span) -> usize {
        let index = self.stack.partition_point(|open| open.begin_ns <= span.begin_ns);
        span.parent = self.stack[..index].last().map(|parent| parent.id);
        span.partial = true;
        span.self_ns = mem::take(&mut self.hidden_self_ns);
        self.hidden = self.hidden.saturating_sub(1);
        self.stack.insert(index, span);
        index
    }

    /// Fills in the end and the totals of the span at `index`, before [`Nesting::remove`].
    #[inline(always)]
    pub fn finish(&mut self, index: usize, end_ns: u64, outcome: Outcome) {
        let (span, younger) = self.stack[index..].split_first_mut().expect("the span is open");
        span.end_ns = end_ns;
        span.outcome = outcome;
        span.ended_before_child = !younger.is_empty();
        let (key, duration_ns) = (span.event.key(), span.duration_ns());
        let name_total = self.totals.get_or_insert_with(key, || 0);
        // What the name's total gained while this span was open came from recursive calls.
        span.total_ns = duration_ns.saturating_sub(name_total.wrapping_sub(span.total_ns));
        if let Some(poll) = &mut span.async_info {
            poll.busy_ns = duration_ns;
        }
        if outcome.is_measured() {
            *name_total = name_total.wrapping_add(span.total_ns);
            // Same-name spans that are still open are successors, not recursive calls.
            for successor in younger.iter_mut().filter(|other| other.event.key() == key) {
                successor.total_ns = successor.total_ns.wrapping_add(span.total_ns);
            }
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize, factory: &mut SpanFactory) {
        factory.slots.release(self.stack[index].slot);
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

    /// Makes the stack match a sync record. The spans that it does not name have been ended.
    pub fn rebuild(&mut self, sync: &SyncRecord<'_>, factory: &mut SpanFactory) {
        let mut survivors = mem::take(&mut self.stack).into_iter().peekable();
        for frame in sync.frames {
            let survivor = survivors.next_if(|span| span.begin_ns == frame.begin_ns);
            let is_new = survivor.is_none();
            let mut span = survivor
                .unwrap_or_else(|| factory.open(&frame.event, frame.begin_ns, frame.instance));
            if is_new {
                span.parent = self.stack.last().map(|parent| parent.id);
            } else {
                let name_total = self.totals.get(frame.event.key()).copied().unwrap_or(0);
                span.total_ns = span.total_ns.wrapping_sub(name_total);
            }
            span.partial = true;
            self.stack.push(span);
        }
        survivors.for_each(|unmatched| factory.slots.release(unmatched.slot));
        self.thread = Rc::new(sync.thread.clone());
        self.totals = ByKey::default();
        self.hidden = hidden_depth(sync);
        self.hidden_self_ns = 0;
        self.last_ns = sync.time_ns;
        self.rebuilt_ns = sync.time_ns;
        self.needs_rebuilding = false;
    }

    /// Handles a sync record that follows no gap.
    pub fn confirm(&mut self, sync: &SyncRecord<'_>) {
        if sync.thread.name != self.thread.name {
            self.thread = Rc::new(sync.thread.clone());
        }
        // The ends of hidden spans never come if a filter drops them.
        self.hidden = self.hidden.min(hidden_depth(sync));
    }
}

fn hidden_depth(sync: &SyncRecord<'_>) -> u32 {
    sync.depth.saturating_sub(sync.frames.len() as u32)
}

/// The spans that are open, as far as records have been read.
#[derive(Default)]
pub struct OpenSpans {
    pub(super) rings: ByKey<Nesting>,
    pub(super) async_spans: AsyncSpans,
}

impl OpenSpans {
    /// Each thread with its open sync spans and polls, outermost first.
    pub fn stacks(&self) -> impl Iterator<Item = (&Rc<Thread>, &[Span])> {
        self.rings.values().map(|ring| (&ring.thread, &ring.stack[..]))
    }

    /// Every open span: the sync ones, then the async ones with the thread that last polled each.
    pub fn spans(&self) -> impl Iterator<Item = (&Rc<Thread>, &Span)> {
        let on_stacks =
            self.stacks().flat_map(|(thread, stack)| stack.iter().map(move |span| (thread, span)));
        let pending = self.async_spans.values().filter(|pending| !pending.has_ended());
        on_stacks
            .filter(|(_, span)| !span.is_async())
            .chain(pending.map(|pending| (&pending.thread, &pending.span)))
    }
}

//! The spans that are open in one ring, and the view that sinks get of all rings.
//!
//! Each record charges the time since the previous one to the innermost open span, which stays
//! right when guards drop out of order. An end finds its begin by timestamp, never by position.

use std::mem;
use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Item, StackSample, SyncRecord, Thread, monotonic_ns};

use super::async_spans::AsyncSpans;
use super::factory::SpanFactory;
use super::fields::shorten_to_fit;
use super::limits::{MAX_OPEN, Untracked};
use super::middle::{INNER_SPANS, Middle, OUTER_SPANS};
use super::recursion::Recursion;
use super::span::{Outcome, Span, SpanId};
use crate::collections::ByKey;
use crate::rows::SpanEvent;

const FULL_STACK: usize = OUTER_SPANS + 2 * INNER_SPANS;

pub(super) struct Nesting {
    pub thread: Rc<Thread>,
    /// Outermost first, and so ordered by begin.
    pub stack: Vec<Span>,
    middle: Middle,
    /// The sync spans that were evicted.
    untracked: Untracked,
    pub last_ns: u64,
    recursion: Recursion,
    /// How many open spans were evicted, or too deep for the sync record after a gap to name.
    hidden: u32,
    hidden_self_ns: u64,
    /// Spans that began at this time or later are inside the hidden ones.
    hidden_until_ns: u64,
    /// Set at first and after a gap: the stack is unknown until the next sync record.
    pub needs_rebuilding: bool,
    /// Since when every record of the thread has been read, unless `needs_rebuilding`.
    pub read_since_ns: u64,
    /// The stack samples since the last item.
    pub samples: Vec<StackSample>,
}

impl Nesting {
    pub fn new(thread: &Thread, time_ns: u64) -> Self {
        Self {
            thread: Rc::new(thread.clone()),
            stack: Vec::new(),
            last_ns: time_ns,
            middle: Middle::default(),
            untracked: Untracked::default(),
            recursion: Recursion::default(),
            hidden: 0,
            hidden_self_ns: 0,
            hidden_until_ns: 0,
            needs_rebuilding: true,
            read_since_ns: 0,
            samples: Vec::new(),
        }
    }

    /// Whether the last span of `stack`, or its being empty, tells what the thread is in.
    pub fn knows_innermost(&self) -> bool {
        self.hidden == 0
            || self.stack.last().is_some_and(|span| span.begin_ns >= self.hidden_until_ns)
    }

    /// The open span that began at `begin_ns`, or else the innermost one, if that is known.
    pub fn open_span(&mut self, begin_ns: Option<u64>) -> Option<&mut Span> {
        let knows_innermost = self.knows_innermost();
        match begin_ns {
            Some(begin_ns) => self.stack.iter_mut().rfind(|span| span.begin_ns == begin_ns),
            None => self.stack.last_mut().filter(|_| knows_innermost),
        }
    }

    /// Charges the time since the last record to the innermost span.
    #[inline]
    pub fn advance(&mut self, time_ns: u64) {
        let elapsed = time_ns.saturating_sub(self.last_ns);
        self.last_ns += elapsed;
        match self.stack.last_mut() {
            Some(span) if self.hidden == 0 || span.begin_ns >= self.hidden_until_ns => {
                span.self_ns = span.self_ns.saturating_add(elapsed);
            }
            _ if self.hidden > 0 => self.hidden_self_ns += elapsed,
            _ => {}
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.stack.len() >= FULL_STACK
    }

    /// Moves spans to the middle. Returns those that are past the limit, which are now only counted.
    #[cold]
    pub fn make_room(&mut self, factory: &mut SpanFactory) -> Vec<Span> {
        let mut moved =
            Vec::from_iter(self.stack.drain(OUTER_SPANS..self.stack.len() - INNER_SPANS));
        let excess = factory.slots.in_use().saturating_sub(MAX_OPEN + INNER_SPANS);
        let mut evicted = moved.split_off(moved.len().saturating_sub(excess));
        moved.into_iter().for_each(|span| self.middle.push(span));
        for span in &mut evicted {
            span.end_ns = self.last_ns;
            self.recursion.evict(span, &mut factory.links);
            factory.slots.release(span.slot);
            self.hidden = self.hidden.saturating_add(1);
            self.hidden_until_ns = self.stack[OUTER_SPANS].begin_ns;
            if !span.is_async() {
                self.untracked.add(&span.event);
            }
        }
        evicted
    }

    /// Makes `stack` whole, before many of its spans are ended at once.
    pub fn gather(&mut self) {
        self.middle.drain_into(&mut self.stack);
    }

    /// Opens the span or poll that `begin` begins.
    #[inline(always)]
    pub fn push(&mut self, begin: &Record<'_>, event: SpanEvent, factory: &mut SpanFactory) {
        let (parent, depth) = match self.stack.last() {
            Some(parent) => (Some(parent.id), parent.depth.saturating_add(1)),
            None => (None, 0),
        };
        let parent =
            begin.parent().map(SpanId::of_instance).or(parent.filter(|_| !begin.is_root()));
        let (begin_ns, instance) = (begin.time_ns(), begin.instance());
        let identity = factory.identify(instance);
        // Knowing that there is room lets the compiler build the span in place.
        while self.stack.len() == self.stack.capacity() {
            self.stack.reserve(1);
        }
        self.stack.push(Span {
            parent,
            depth,
            ..Span::on_stack(event, identity, begin_ns, instance)
        });
        self.recursion.open(self.stack.last().expect("it was just added"), &mut factory.links);
    }

    /// The index of the span that `end` ends. If its begin was lost, the span is inserted first.
    #[inline(always)]
    pub fn find(&mut self, end: &Record<'_>, begin_ns: u64, factory: &mut SpanFactory) -> usize {
        let key = end.event().key();
        if !self.middle.is_empty() {
            self.middle.expose(&mut self.stack, begin_ns, key);
        }
        let candidates = self.stack.iter().enumerate().rev();
        let found = candidates
            .take_while(|(_, span)| span.begin_ns >= begin_ns)
            .find(|(_, span)| span.begin_ns == begin_ns && span.event.event_key() == key);
        match found {
            Some((index, _)) => index,
            None => {
                let event = factory.rows.of_event(end.event());
                let orphan = factory.open(event, begin_ns, end.instance());
                self.insert_orphan(orphan, factory)
            }
        }
    }

    #[cold]
    fn insert_orphan(&mut self, mut span: Span, factory: &mut SpanFactory) -> usize {
        let index = self.stack.partition_point(|open| open.begin_ns <= span.begin_ns);
        span.parent = self.stack[..index].last().map(|parent| parent.id);
        span.partial = true;
        span.self_ns = mem::take(&mut self.hidden_self_ns);
        self.hidden = self.hidden.saturating_sub(1);
        if self.recursion.open_orphan(&mut span, &mut factory.links) && !span.is_async() {
            self.untracked.subtract(&span.event);
        }
        self.stack.insert(index, span);
        self.middle.inserted(index);
        index
    }

    /// Fills in the end and the totals of the span at `index`, before [`Nesting::remove`].
    #[inline(always)]
    pub fn finish(
        &mut self,
        index: usize,
        end_ns: u64,
        outcome: Outcome,
        factory: &mut SpanFactory,
    ) {
        let (span, younger) = self.stack[index..].split_first_mut().expect("the span is open");
        span.end_ns = end_ns;
        span.outcome = outcome;
        span.ended_before_child = !younger.is_empty();
        let duration_ns = span.duration_ns();
        if let Some(poll) = &mut span.async_info {
            poll.busy_ns = duration_ns;
        }
        self.recursion.finish(span, &mut factory.links);
    }

    #[inline(always)]
    pub fn remove(&mut self, index: usize, factory: &mut SpanFactory) {
        factory.slots.release(self.stack[index].slot);
        if index + 1 == self.stack.len() && self.middle.is_empty() {
            self.stack.truncate(index);
        } else {
            self.remove_slowly(index);
        }
    }

    /// Removes a span that is not the innermost, or one of a very deep stack.
    #[cold]
    fn remove_slowly(&mut self, index: usize) {
        let removed = self.stack.remove(index);
        let is_deep = self.middle.is_in_use();
        let next = is_deep.then(|| self.middle.removed(index)).flatten();
        if let Some(child) = next.or(self.stack.get_mut(index))
            && child.parent == Some(removed.id)
        {
            child.parent = removed.parent;
        }
        if is_deep {
            self.middle.settle(&mut self.stack);
        }
    }

    /// Makes the stack match a sync record. The spans that it does not name have been ended.
    pub fn rebuild(&mut self, sync: &SyncRecord<'_>, factory: &mut SpanFactory) {
        let mut survivors = mem::take(&mut self.stack).into_iter().peekable();
        for frame in sync.frames {
            let survivor = survivors.next_if(|span| span.begin_ns == frame.begin_ns);
            let is_new = survivor.is_none();
            let mut span = survivor.unwrap_or_else(|| {
                let event = factory.rows.of_event(&frame.event);
                factory.open(event, frame.begin_ns, frame.instance)
            });
            if is_new {
                span.parent = self.stack.last().map(|parent| parent.id);
                span.depth = self.stack.len() as u32;
                self.recursion.open(&span, &mut factory.links);
            }
            span.partial = true;
            self.stack.push(span);
        }
        for mut unmatched in survivors {
            self.recursion.finish(&mut unmatched, &mut factory.links);
            factory.slots.release(unmatched.slot);
        }
        if self.needs_rebuilding {
            self.forget_untracked();
        }
        self.thread = Rc::new(sync.thread.clone());
        self.recursion.restart();
        self.hidden = hidden_depth(sync);
        self.hidden_self_ns = 0;
        self.last_ns = Item::Sync(*sync).covered_ns();
        self.read_since_ns = self.last_ns;
        self.hidden_until_ns = sync.time_ns;
        self.needs_rebuilding = false;
    }

    /// After a gap, it is not known whether the evicted spans are still open.
    pub fn forget_untracked(&mut self) {
        self.untracked = Untracked::default();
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
    pub(super) processes: ByKey<ProcessRings>,
    pub(super) async_spans: AsyncSpans,
    pub(super) held_from_ns: Option<u64>,
}

#[derive(Default)]
pub(super) struct ProcessRings {
    pub rings: Vec<usize>,
    /// When the latest gap in any of these rings ended.
    pub gap_ns: u64,
}

impl OpenSpans {
    /// The time now or, while `--where` holds records back, the time of the oldest of those.
    pub fn now_ns(&self) -> u64 {
        monotonic_ns().min(self.held_from_ns.unwrap_or(u64::MAX))
    }

    /// Each thread with its open sync spans and polls, as in a sink's `around`.
    pub fn stacks(&self) -> impl Iterator<Item = (&Rc<Thread>, &[Span])> {
        self.rings.values().map(|ring| (&ring.thread, &ring.stack[..]))
    }

    /// Like [`Self::stacks`], for one process.
    pub fn stacks_of(&self, process: usize) -> impl Iterator<Item = (&Rc<Thread>, &[Span])> {
        self.rings_of(process).map(|ring| (&ring.thread, &ring.stack[..]))
    }

    pub(super) fn rings_of(&self, process: usize) -> impl Iterator<Item = &Nesting> {
        let rings = self.processes.get(process).into_iter().flat_map(|process| &process.rings);
        rings.filter_map(|&ring| self.rings.get(ring))
    }

    /// Every open span: the sync ones, then the async ones with the thread that last polled each.
    pub fn spans(&self) -> impl Iterator<Item = (&Rc<Thread>, &Span)> {
        let on_stacks = self.rings.values().flat_map(|ring| {
            ring.stack.iter().chain(ring.middle.spans()).map(|span| (&ring.thread, span))
        });
        let pending = self
            .async_spans
            .values()
            .filter(|pending| !pending.has_ended() && !pending.is_known_over);
        on_stacks
            .filter(|(_, span)| !span.is_async())
            .chain(pending.map(|pending| (&pending.thread, &pending.span)))
    }

    /// The numbers of open spans that are past [`MAX_OPEN`], and so not among [`Self::spans`]. An
    /// event may occur more than once.
    pub fn untracked(&self) -> impl Iterator<Item = (&SpanEvent, u64)> {
        let on_stacks = self.rings.values().map(|ring| &ring.untracked);
        on_stacks.chain(self.async_spans.untracked()).flat_map(Untracked::counts)
    }

    /// Like [`Self::untracked`], for one process.
    pub fn untracked_of(&self, process: usize) -> impl Iterator<Item = (&SpanEvent, u64)> {
        let on_stacks = self.rings_of(process).flat_map(|ring| ring.untracked.counts());
        on_stacks.chain(self.untracked_async_of(process))
    }

    /// Like [`Self::untracked_of`], for async spans only.
    pub fn untracked_async_of(&self, process: usize) -> impl Iterator<Item = (&SpanEvent, u64)> {
        self.async_spans.untracked_of(process).into_iter().flat_map(Untracked::counts)
    }

    /// Bounds the memory of the spans' fields. Returns whether any had to be shortened.
    #[cold]
    pub(super) fn shorten_fields(&mut self) -> bool {
        let rings = self.rings.values_mut();
        let on_stacks = rings.flat_map(|ring| ring.stack.iter_mut().chain(ring.middle.spans_mut()));
        let spans = on_stacks.chain(self.async_spans.spans_mut());
        shorten_to_fit(
            spans.filter_map(|span| Some((span.begin_ns, span.large_fields()?))).collect(),
        )
    }
}

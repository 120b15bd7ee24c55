//! What each unfinished async span has gathered from its polls.

use std::mem;
use std::rc::Rc;

use runtime_events::tools::{RawWake, Thread};

use super::breakdown::{Breakdown, Suspension};
use super::payload::Payload;
use crate::collections::add_if_known;
use crate::explain::period::Period;
use crate::spans::{Outcome, Slot, Span, SpanData};

/// Past this many bytes, the oldest spans and the most recently polled keep a quarter each.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct AsyncState {
    pub breakdown: Breakdown,
    /// The span that awaits this one, judging by where this one was last polled.
    pub awaited_by: Option<Parent>,
    /// The same, as of the poll before the last.
    earlier_parent: Option<Parent>,
    first_poll_ns: Option<u64>,
    /// Between polls: when the last one ended, and on which thread.
    pub suspended: Option<(u64, Rc<Thread>)>,
    polls: u64,
    /// How many threads are in the span now. Only a `tracing` span can have several.
    open_polls: u32,
    /// The heap memory in use as of the last poll.
    bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Parent {
    pub stack_slot: Slot,
    /// Identifies no span if the parent is sync.
    pub async_slot: Slot,
}

#[derive(Default)]
pub struct AsyncStates {
    states: SpanData<AsyncState>,
    bytes: usize,
}

impl AsyncStates {
    /// A poll begins. `scheduled_ns` is the time since its wake.
    #[inline(always)]
    pub fn resume(&mut self, thread: &Rc<Thread>, poll: &Span, scheduled_ns: Option<u64>) {
        let AsyncState { breakdown, first_poll_ns, suspended, open_polls, .. } =
            self.states.entry(poll.async_slot());
        first_poll_ns.get_or_insert(poll.begin_ns);
        *open_polls += 1;
        let Some((begin_ns, previous_thread)) = suspended.take() else {
            breakdown.runnable_ns = breakdown.runnable_ns.or(scheduled_ns.map(|_| 0));
            return;
        };
        let period = Period { begin_ns, end_ns: poll.begin_ns };
        let scheduled_ns = scheduled_ns.map(|ns| ns.min(period.ns()));
        add_if_known(&mut breakdown.runnable_ns, scheduled_ns);
        breakdown.add_suspension(period, || {
            let threads = [previous_thread, Rc::clone(thread)];
            Suspension { period, scheduled_ns, threads, has_ended: true }
        });
    }

    /// Gives a span the fields of its begin.
    pub fn set_fields(&mut self, poll: &Span, fields: Payload) {
        self.states.entry(poll.async_slot()).breakdown.fields = vec![fields];
    }

    /// A poll ends, with this `breakdown` of its time.
    #[inline(always)]
    pub fn suspend(
        &mut self,
        thread: &Rc<Thread>,
        poll: &Span,
        around: &[Span],
        breakdown: &mut Breakdown,
    ) {
        let state = self.states.entry(poll.async_slot());
        // Nothing that the thread did during a poll that was left open is known to belong to it.
        if !poll.was_held {
            state.breakdown.absorb(breakdown, around.is_empty());
        }
        state.open_polls = state.open_polls.saturating_sub(1);
        if state.open_polls == 0 {
            let since_ns = if poll.was_held { poll.begin_ns } else { poll.end_ns };
            state.suspended = Some((since_ns, Rc::clone(thread)));
        }
        state.polls += 1;
        // A sync span that began after this async span cannot be its parent.
        let first_poll_ns = *state.first_poll_ns.get_or_insert(poll.begin_ns);
        let parent =
            around.iter().rfind(|outer| outer.is_async() || outer.begin_ns <= first_poll_ns);
        state.earlier_parent = state.awaited_by;
        state.awaited_by = parent
            .filter(|parent| parent.id != poll.id)
            .map(|parent| Parent { stack_slot: parent.slot, async_slot: parent.async_slot() });
        let samples = state.breakdown.samples.as_ref();
        let bytes = state.breakdown.bytes() + samples.map_or(0, |samples| samples.bytes());
        self.bytes = self.bytes + bytes - mem::replace(&mut state.bytes, bytes);
        if self.bytes > MAX_BYTES {
            self.evict();
        }
    }

    /// Whether the span of a poll that is about to begin has been suspended since before `wake`.
    pub fn was_waiting(&mut self, poll: &Span, wake: &RawWake) -> bool {
        let since =
            self.states.get_mut(poll.async_slot()).and_then(|state| state.suspended.as_ref());
        since.is_none_or(|(since_ns, _)| *since_ns <= wake.first().woken_ns)
    }

    pub fn add_wake(&mut self, span: &Span, wake: &Rc<RawWake>) {
        let state = self.states.entry(span.async_slot());
        // After a gap, the first poll that was read is not the span's first.
        let begin_ns = state.first_poll_ns.filter(|_| state.breakdown.variant.is_some());
        state.breakdown.add_wake(wake, begin_ns.unwrap_or(0));
    }

    /// Gives a span the fields of its begin, which the rings have lost.
    pub fn restore_fields(&mut self, span: &Span, fields: impl Iterator<Item = Payload>) {
        let known = &mut self.states.entry(span.async_slot()).breakdown.fields;
        let lost = Vec::from_iter(
            fields.filter(|kept| !known.iter().any(|read| read.has_same_fields(kept))),
        );
        known.splice(..0, lost);
    }

    /// The breakdown of the whole span, given the span or one of its polls.
    #[inline]
    pub fn breakdown(&mut self, span: &Span) -> Option<&mut Breakdown> {
        self.states.get_mut(span.async_slot()).map(|state| &mut state.breakdown)
    }

    pub fn fields(&mut self, span: &Span) -> &[Payload] {
        self.states.get_mut(span.async_slot()).map_or(&[], |state| &state.breakdown.fields)
    }

    pub fn forget(&mut self, span: &Span) {
        self.bytes -= self.states.get_mut(span.async_slot()).map_or(0, |state| state.bytes);
        self.states.discard(span.async_slot());
    }

    /// Completes the state of a span that is over. Returns it, with the breakdown of an async parent.
    #[inline]
    pub fn end(&mut self, span: &Span) -> (&mut AsyncState, Option<&mut Breakdown>) {
        let state = self.states.entry(span.async_slot());
        // A request that is dropped has a last poll, which may be outside the span that awaited it.
        if span.outcome == Outcome::Cancelled {
            state.awaited_by = state.awaited_by.or(state.earlier_parent);
        }
        state.breakdown.is_incomplete =
            span.async_info.is_some_and(|whole| state.polls < whole.polls);
        // A `tracing` span may have waited for its first entry, at which its duration starts.
        state.breakdown.suspensions.retain(|wait| wait.period.end_ns > span.begin_ns);
        if span.is_outlived {
            state.breakdown.drop_children_after(span.end_ns);
        }
        // The span was dropped between polls, or is still waiting for the next.
        if let Some((begin_ns, thread)) = state.suspended.as_ref().filter(|_| !span.partial) {
            let period = Period { begin_ns: *begin_ns, end_ns: span.end_ns };
            state.breakdown.add_suspension(period, || Suspension {
                period,
                scheduled_ns: None,
                threads: [Rc::clone(thread), Rc::clone(thread)],
                has_ended: span.outcome.is_measured(),
            });
        }
        let parent_slot = state.awaited_by.map_or_else(Slot::default, |parent| parent.async_slot);
        let (state, parent) = self.states.entry_and_other(span.async_slot(), parent_slot);
        let mut parent = parent.map(|parent| &mut parent.breakdown);
        if let Some(parent) = &mut parent {
            // The child now accounts for the parent's suspensions during it.
            let child = Period::of(span);
            parent.suspensions.retain(|wait| wait.period.overlap_ns(child) < wait.period.ns());
        }
        (state, parent)
    }

    #[cold]
    fn evict(&mut self) {
        let oldest_first = |state: &AsyncState| state.first_poll_ns.unwrap_or(0);
        let latest_first = |state: &AsyncState| state.suspended.as_ref().map_or(0, |(ns, _)| !ns);
        let (old, late) = (self.end_of_quarter(oldest_first), self.end_of_quarter(latest_first));
        self.states.retain(|state| {
            state.bytes == 0 || oldest_first(state) < old || latest_first(state) < late
        });
        self.bytes = self.states.values().map(|state| state.bytes).sum();
    }

    /// The spans that `rank` puts below the result take at most a quarter of [`MAX_BYTES`].
    fn end_of_quarter(&self, rank: impl Fn(&AsyncState) -> u64) -> u64 {
        let sized = self.states.values().filter(|state| state.bytes > 0);
        let mut ranked = Vec::from_iter(sized.map(|state| (rank(state), state.bytes)));
        ranked.sort_unstable();
        let mut bytes = 0;
        let first_over = ranked.into_iter().find(|(_, more)| {
            bytes += more;
            bytes > MAX_BYTES / 4
        });
        first_over.map_or(u64::MAX, |(rank, _)| rank)
    }
}

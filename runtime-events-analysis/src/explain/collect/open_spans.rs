//! What each open sync span and poll has gathered so far.

use std::rc::Rc;

use runtime_events::tools::{RawWake, Thread};

use super::async_spans::AsyncStates;
use super::breakdown::Breakdown;
use super::recent::{Frame, ThreadSlice};
use crate::cpu::CpuTime;
use crate::explain::period::Period;
use crate::spans::{Slot, Span, SpanData};

/// A frame links to at most this many of the spans around it, counted from the outermost.
const MAX_OUTER_FRAMES: usize = 16;

#[derive(Default)]
pub struct OpenState {
    /// The time from the wake to this poll, or to the enclosing poll of the task.
    pub scheduled_ns: Option<u64>,
    /// The wake that caused this poll, or the enclosing poll of the task.
    pub wake: Option<Rc<RawWake>>,
    /// Whether this poll continues a wait that `wake` ended.
    pub was_waiting: bool,
    /// Whether a poll inside this one does. This span then only waited for that one.
    pub has_waiting_child: bool,
    /// Includes the children's.
    pub cpu: CpuTime,
    frame: Option<Rc<Frame>>,
    pub breakdown: Breakdown,
}

#[derive(Default)]
pub struct OpenStates(SpanData<OpenState>);

impl OpenStates {
    #[inline(always)]
    pub fn of(&mut self, span: &Span) -> &mut OpenState {
        self.0.entry(span.slot)
    }

    /// The breakdown of the span in `slot`, if that span is still open.
    pub fn breakdown_in(&mut self, slot: Slot) -> Option<&mut Breakdown> {
        self.0.get_mut(slot).map(|state| &mut state.breakdown)
    }

    #[inline(always)]
    pub fn begin(&mut self, span: &Span, around: &[Span]) -> &mut OpenState {
        let parent = around.last().map(|parent| self.of(parent));
        let (inherited_ns, wake) =
            parent.map(|parent| (parent.scheduled_ns, parent.wake.clone())).unwrap_or_default();
        let state = self.of(span);
        state.wake = wake;
        state.scheduled_ns = span.async_info.and_then(|poll| poll.scheduled_ns).or(inherited_ns);
        state
    }

    /// Passes the breakdowns of an ending span and of its parent to `finish`, then frees the state.
    #[inline(always)]
    pub fn end(
        &mut self,
        span: &Span,
        around: &[Span],
        finish: impl FnOnce(&mut Breakdown, Option<&mut Breakdown>),
    ) {
        let parent_slot = around.last().map(|parent| parent.slot);
        let (state, mut parent) = self.0.entry_and_parent(span.slot, parent_slot);
        finish(&mut state.breakdown, parent.as_mut().map(|parent| &mut parent.breakdown));
        if let Some(parent) = parent {
            parent.cpu.add(state.cpu);
            parent.has_waiting_child |= state.was_waiting | state.has_waiting_child;
            parent.breakdown.add_events_of(&state.breakdown);
        }
        self.0.recycle(span.slot, |state| {
            state.scheduled_ns = None;
            (state.wake, state.was_waiting, state.has_waiting_child) = (None, false, false);
            state.cpu = CpuTime::default();
            state.frame = None;
            state.breakdown.clear();
        });
    }

    /// A slice for every span of `stacks`, down to the depth that frames link to. None has an end.
    pub fn slices<'a>(
        &mut self,
        stacks: impl Iterator<Item = (&'a Rc<Thread>, &'a [Span])>,
        async_spans: &mut AsyncStates,
    ) -> Vec<ThreadSlice> {
        let mut slices = Vec::new();
        for (thread, stack) in stacks {
            for (depth, span) in stack.iter().enumerate().take(MAX_OUTER_FRAMES) {
                let mut slice = self.slice(thread, span, &stack[..depth], async_spans);
                slice.period.end_ns = u64::MAX;
                slices.push(slice);
            }
        }
        slices
    }

    pub fn slice(
        &mut self,
        thread: &Rc<Thread>,
        span: &Span,
        around: &[Span],
        async_spans: &mut AsyncStates,
    ) -> ThreadSlice {
        ThreadSlice {
            period: Period::of(span),
            thread: Rc::clone(thread),
            frame: self.frame(span, around, async_spans),
            depth: around.len(),
            cpu: self.of(span).cpu,
            has_ended: span.outcome.is_measured(),
        }
    }

    fn frame(&mut self, span: &Span, around: &[Span], async_spans: &mut AsyncStates) -> Rc<Frame> {
        if let Some(frame) = &self.of(span).frame {
            return Rc::clone(frame);
        }
        let linked = &around[..around.len().min(MAX_OUTER_FRAMES)];
        let outer = linked.split_last().map(|(outer, rest)| self.frame(outer, rest, async_spans));
        let state = self.of(span);
        let fields =
            if span.is_async() { async_spans.fields(span) } else { &state.breakdown.fields };
        let frame = Rc::new(Frame { event: span.event.clone(), fields: fields.to_vec(), outer });
        Rc::clone(state.frame.insert(frame))
    }
}

//! Tracks the spans that a thread has entered. Whatever the program does, each poll ends on the
//! thread that began it, so that the spans in every ring nest properly.
//!
//! A guard that is held across an await leaves its span entered while the thread runs other tasks.
//! `tracing` does not report that, so an entry is ended, and its span marked, on this evidence:
//!
//! 1. The poll of a native async span around it ends, or the worker parks.
//! 2. The thread is in another tokio task than the one that made the entry.
//! 3. The span is exited on another thread.
//! 4. The entry outlasts the one around it. `guard = next.entered()` does that too, so one of these
//!    must also hold: the outer span is entered again, a second entry from the callsite has
//!    outlasted its own, or the callsite has had a held guard before.

use std::cell::RefCell;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;

use super::callsite::Callsite;
use super::spans;
use super::table::{SpanKey, SpanSlot};
use crate::producer::{END_ENTRIES_SINCE, SharedPoll};

thread_local! {
    static STACK: RefCell<EnteredStack> = const { RefCell::new(EnteredStack(Vec::new())) };
}

/// Outermost first.
struct EnteredStack(Vec<EnteredSpan>);

struct EnteredSpan {
    key: SpanKey,
    slot: &'static SpanSlot,
    poll: SharedPoll,
    task: Option<TaskId>,
    /// How many more times the thread has entered the span from inside this entry.
    reentries: u32,
    began_unwinding: bool,
    /// The instance around this entry that has been exited first, if any.
    outlasted: Option<u64>,
}

/// When the task that holds a guard was suspended.
#[derive(Clone, Copy)]
enum Suspended {
    Now,
    Earlier,
}

#[cfg(feature = "tokio")]
use tokio::task::{Id as TaskId, try_id as current_task};

#[cfg(not(feature = "tokio"))]
type TaskId = std::convert::Infallible;

#[cfg(not(feature = "tokio"))]
fn current_task() -> Option<TaskId> {
    None
}

/// Returns `None` if the thread is exiting, or if the call is re-entrant.
#[inline(always)]
fn with_stack<R>(action: impl FnOnce(&mut EnteredStack) -> Option<R>) -> Option<R> {
    STACK.try_with(|stack| action(&mut *stack.try_borrow_mut().ok()?)).ok()?
}

pub(super) fn listen_for_suspensions() {
    static CALLBACK: fn(u64) = |begin_ns| {
        with_stack(|stack| {
            stack.end_stale(current_task());
            while stack.0.last().is_some_and(|entry| entry.poll.begin_ns() > begin_ns) {
                stack.end_innermost(Suspended::Now);
            }
            Some(())
        });
    };
    _ = END_ENTRIES_SINCE.set(&CALLBACK);
}

/// The instance that this thread entered last.
#[inline]
pub(super) fn innermost() -> Option<u64> {
    with_stack(|stack| stack.innermost(current_task()).map(|entry| entry.poll.instance()))
}

/// Marks the innermost span as failed if one attribute made both it and this event, as
/// `#[instrument(err)]` does.
pub(super) fn fail_span_on_line_of(event: &Callsite) {
    with_stack(|stack| {
        let slot = stack.innermost(current_task())?.slot;
        slot.callsite()?.is_on_line_of(event).then(|| slot.marks.has_failed.store(true, Relaxed))
    });
}

pub(super) fn enter(key: SpanKey) {
    let Some(slot) = key.find() else { return };
    with_stack(|stack| {
        let task = current_task();
        // A span that was never entered before is in no stack, so deep recursion needs no search.
        if slot.marks.was_entered.load(Relaxed) {
            slot.marks.was_entered_again.store(true, Relaxed);
            while stack.innermost(task).is_some_and(|entry| entry.has_outlasted(slot)) {
                stack.end_innermost(Suspended::Earlier);
            }
            if let Some(position) = stack.position(key) {
                stack.0[position].reentries += 1;
                return None;
            }
        } else {
            slot.marks.was_entered.store(true, Relaxed);
        }
        let enclosing = stack.innermost(task).map(|entry| entry.poll.instance());
        stack.0.push(EnteredSpan {
            key,
            slot,
            poll: spans::open_poll(slot, enclosing)?,
            task,
            reentries: 0,
            began_unwinding: panicking(),
            outlasted: None,
        });
        Some(())
    });
}

pub(super) fn exit(key: SpanKey) {
    with_stack(|stack| {
        let task = current_task();
        stack.end_stale(task);
        match stack.0.last_mut().filter(|entry| entry.key == key && entry.reentries == 0) {
            Some(entry) => {
                entry.exit();
                // Drop in place: moving an entry so soon after it was written stalls the CPU.
                stack.0.truncate(stack.0.len() - 1);
            }
            None => stack.exit_unusually(key),
        }
        Some(())
    });
}

/// Ends this thread's entry into a span that is about to close. There is one only if its guard was
/// forgotten, or if the layer is being replaced.
#[inline]
pub(super) fn exit_all(slot: &'static SpanSlot) {
    with_stack(|stack| {
        // An entry that is further out is ended once it has become the innermost.
        stack.0.last().filter(|entry| ptr::eq(entry.slot, slot) && !entry.has_closed())?.exit();
        stack.0.pop()
    });
}

impl EnteredStack {
    #[inline]
    fn position(&self, key: SpanKey) -> Option<usize> {
        self.0.iter().rposition(|entry| entry.key == key)
    }

    #[inline]
    fn innermost(&mut self, task: Option<TaskId>) -> Option<&EnteredSpan> {
        self.end_stale(task);
        self.0.last()
    }

    /// Ends the innermost entries whose code has stopped running on this thread.
    #[inline]
    fn end_stale(&mut self, task: Option<TaskId>) {
        let is_stale =
            |entry: &EnteredSpan| entry.has_closed() || entry.task.is_some() && entry.task != task;
        while self.0.last().is_some_and(is_stale) {
            self.end_innermost(Suspended::Earlier);
        }
    }

    /// Ends the innermost entry, although its guard has not been dropped on this thread.
    #[cold]
    fn end_innermost(&mut self, suspended: Suspended) {
        let Some(entry) = self.0.pop() else { return };
        if entry.has_closed() {
            return entry.poll.suspend_late();
        }
        mark_held(entry.slot);
        match suspended {
            Suspended::Now => _ = entry.poll.suspend(),
            Suspended::Earlier => entry.poll.suspend_late(),
        }
    }

    /// Exits a span that was re-entered, is not the innermost, or has no entry on this thread.
    #[cold]
    fn exit_unusually(&mut self, key: SpanKey) {
        match self.position(key) {
            Some(position) if self.0[position].reentries > 0 => self.0[position].reentries -= 1,
            Some(position) => self.exit_outer(position),
            None => _ = key.find().filter(|slot| slot.span.instance().is_some()).map(exit_held),
        }
    }

    /// Exits the entry at `position`, which has other entries inside it.
    fn exit_outer(&mut self, position: usize) {
        let outer = self.0[position].poll.instance();
        for inner in &mut self.0[position + 1..] {
            inner.outlasted = Some(outer);
        }
        let is_held = |callsite: &&Callsite| {
            let is_twin =
                |entry: &&EnteredSpan| entry.outlasted.is_some() && entry.is_from(callsite);
            let (around, inside) = (&self.0[..position], &self.0[position + 1..]);
            callsite.gets_held.load(Relaxed)
                || around.iter().chain(inside).filter(is_twin).count() > 1
        };
        let held = self.0[position + 1].slot.callsite().filter(is_held);
        if let Some(callsite) = held {
            // An outer entry from the same callsite belongs to another task, not to a caller.
            let is_caller = !self.0[position].is_from(callsite);
            while self.0.len() > position + 1 {
                self.end_innermost(if is_caller { Suspended::Now } else { Suspended::Earlier });
            }
        }
        self.0.remove(position).exit();
        let is_held_too = |entry: &EnteredSpan| held.is_some_and(|held| entry.is_from(held));
        while self.0.last().is_some_and(|entry| entry.outlasted.is_some() && is_held_too(entry)) {
            self.end_innermost(Suspended::Earlier);
        }
    }
}

fn mark_held(slot: &SpanSlot) {
    slot.marks.was_held.store(true, Relaxed);
    slot.callsite().inspect(|callsite| callsite.gets_held.store(true, Relaxed));
}

/// Exits a span whose entry has been ended already, or is on another thread.
fn exit_held(slot: &SpanSlot) {
    mark_held(slot);
    slot.span.exit_without_poll();
    // The subscriber makes such a span the parent of other tasks' spans, which keep it open.
    if !slot.marks.was_entered_again.load(Relaxed) {
        spans::close_early(slot);
    }
}

impl EnteredSpan {
    #[inline]
    fn has_closed(&self) -> bool {
        self.slot.span.instance() != Some(self.poll.instance())
    }

    #[inline]
    fn has_outlasted(&self, slot: &SpanSlot) -> bool {
        self.outlasted.is_some() && self.outlasted == slot.span.instance()
    }

    fn is_from(&self, callsite: &Callsite) -> bool {
        self.slot.callsite().is_some_and(|own| ptr::eq(own, callsite))
    }

    #[inline]
    fn exit(&self) {
        if self.has_closed() {
            return self.poll.suspend_late();
        }
        self.slot.span.exit(self.poll);
        if panicking() && !self.began_unwinding {
            self.slot.marks.has_panicked.store(true, Relaxed);
        }
    }
}

impl Drop for EnteredStack {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(EnteredSpan::exit);
    }
}

//! Tracks the spans that a thread has entered. Whatever the program does, each poll ends on the
//! thread that began it, so that the spans in every ring nest properly.
//!
//! A guard that is held across an await leaves its span entered while the thread runs other tasks.
//! `tracing` does not report that, so an entry is ended, and its span marked, on this evidence:
//!
//! 1. The poll of a native async span around it ends, or the worker parks.
//! 2. The span is exited on another thread.
//! 3. The entry outlasts the one around it, and that span is entered again.
//! 4. Two entries from one callsite have each outlasted the one around it, or have each been
//!    interrupted by another tokio task. One alone is no evidence: `guard = next.entered()` does
//!    the first, and a nested `block_on` the second. Once a callsite is marked, one is enough.

use std::cell::RefCell;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::panicking;

use super::callsite::Callsite;
use super::spans;
use super::table::{SpanKey, SpanSlot};
use crate::producer::{ON_SUSPENSION, SharedPoll, Suspension};

thread_local! {
    static STACK: RefCell<EnteredStack> = const { RefCell::new(EnteredStack { entries: Vec::new(), interrupted: Vec::new() }) };
}

struct EnteredStack {
    /// Outermost first.
    entries: Vec<EnteredSpan>,
    /// The entries of other tasks, innermost first. Their polls have ended, and resume if their
    /// task runs again on this thread.
    interrupted: Vec<EnteredSpan>,
}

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
    static CALLBACK: fn(Suspension) = |suspension| {
        with_stack(|stack| {
            stack.end_stale(current_task());
            let Suspension::Poll(begin_ns) = suspension else {
                stack.interrupted.drain(..).for_each(|entry| mark_held(entry.slot));
                return None;
            };
            while stack.entries.last().is_some_and(|entry| entry.poll.begin_ns() > begin_ns) {
                stack.end_innermost(Suspended::Now);
            }
            Some(())
        });
    };
    _ = ON_SUSPENSION.set(&CALLBACK);
}

/// The instance that this thread entered last.
#[inline]
pub(super) fn innermost() -> Option<u64> {
    with_stack(|stack| stack.innermost(current_task()).map(|entry| entry.poll.instance()))
}

/// Ends the innermost entry if it is from `callsite`, whose guards get held. The span being created
/// there is then another future's, as in `join!`, and no recursive call.
#[cold]
pub(super) fn end_held_from(callsite: &Callsite) {
    with_stack(|stack| {
        let is_namesake = stack.innermost(current_task())?.is_from(callsite);
        is_namesake.then(|| stack.end_innermost(Suspended::Earlier))
    });
}

/// Marks the innermost span as failed if one attribute made both it and this event, as
/// `#[instrument(err)]` does. Returns whether it did.
pub(super) fn fail_span_on_line_of(event: &Callsite) -> bool {
    let marked = with_stack(|stack| {
        let slot = stack.innermost(current_task())?.slot;
        slot.callsite()?.is_on_line_of(event).then(|| slot.marks.has_failed.store(true, Relaxed))
    });
    marked.is_some()
}

pub(super) fn enter(key: SpanKey) {
    let Some(slot) = key.find() else { return };
    let task = current_task();
    with_stack(|stack| {
        if !stack.is_in_order(task) {
            stack.prepare_to_enter(slot, task);
        }
        // A span that was never entered before is in no stack, so deep recursion needs no search.
        if !slot.marks.was_entered.load(Relaxed) {
            slot.marks.was_entered.store(true, Relaxed);
            return stack.open_poll(key, slot, task, true);
        }
        slot.marks.was_entered_again.store(true, Relaxed);
        if let Some(position) = stack.position(key) {
            stack.entries[position].reentries += 1;
            return None;
        }
        match slot.span.resume_quickly() {
            Some(poll) => stack.push(key, slot, poll, task),
            None => stack.open_poll(key, slot, task, false)?,
        }
        Some(())
    });
}

pub(super) fn exit(key: SpanKey) {
    with_stack(|stack| {
        // While nothing is recorded, this is all that an exit costs.
        if stack.entries.is_empty() && stack.interrupted.is_empty() && key.find().is_none() {
            return None;
        }
        let task = current_task();
        let is_usual = |entry: &&EnteredSpan| {
            entry.key == key && entry.reentries == 0 && !entry.is_stale(task)
        };
        match stack.entries.last().filter(is_usual).filter(|_| stack.interrupted.is_empty()) {
            Some(entry) => {
                entry.exit_open();
                // Drop in place: moving an entry so soon after it was written stalls the CPU.
                stack.entries.truncate(stack.entries.len() - 1);
            }
            None => stack.exit_unusually(key, task),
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
        stack
            .entries
            .last()
            .filter(|entry| ptr::eq(entry.slot, slot) && !entry.has_closed())?
            .exit();
        stack.entries.pop()
    });
}

impl EnteredStack {
    #[inline(never)]
    fn open_poll(
        &mut self,
        key: SpanKey,
        slot: &'static SpanSlot,
        task: Option<TaskId>,
        is_first_entry: bool,
    ) -> Option<()> {
        match spans::try_begin(slot, || self.entries.last().map(|entry| entry.poll.instance())) {
            Some(first) => self.push(key, slot, first, task),
            None => self.push(key, slot, slot.span.instance().map(|_| slot.span.resume())?, task),
        }
        if is_first_entry && !slot.marks.has_child.load(Relaxed) {
            slot.span.start_with(&self.entries.last()?.poll);
        }
        Some(())
    }

    /// Inlined, since copying a poll from memory so soon after it was written stalls the CPU.
    #[inline(always)]
    fn push(
        &mut self,
        key: SpanKey,
        slot: &'static SpanSlot,
        poll: SharedPoll,
        task: Option<TaskId>,
    ) {
        let (reentries, began_unwinding, outlasted) = (0, panicking(), None);
        self.entries.push(EnteredSpan {
            key,
            slot,
            poll,
            task,
            reentries,
            began_unwinding,
            outlasted,
        });
    }

    #[inline]
    fn position(&self, key: SpanKey) -> Option<usize> {
        self.entries.iter().rposition(|entry| entry.key == key)
    }

    #[inline]
    fn innermost(&mut self, task: Option<TaskId>) -> Option<&EnteredSpan> {
        self.end_stale(task);
        self.entries.last()
    }

    /// Whether the innermost entry is sure to be what `task` is running.
    #[inline(always)]
    fn is_in_order(&self, task: Option<TaskId>) -> bool {
        let is_running = |entry: &EnteredSpan| !entry.is_stale(task) && entry.outlasted.is_none();
        self.interrupted.is_empty() && self.entries.last().is_none_or(is_running)
    }

    /// Ends the entries that cannot be around the span in `slot`.
    #[cold]
    #[inline(never)]
    fn prepare_to_enter(&mut self, slot: &SpanSlot, task: Option<TaskId>) {
        let was_entered = slot.marks.was_entered.load(Relaxed);
        while self.innermost(task).is_some_and(|entry| was_entered && entry.has_outlasted(slot)) {
            self.end_innermost(Suspended::Earlier);
        }
    }

    /// Ends the innermost entries whose code has stopped running on this thread.
    #[inline]
    fn end_stale(&mut self, task: Option<TaskId>) {
        while self.entries.last().is_some_and(|entry| entry.is_stale(task)) {
            self.interrupt_innermost();
        }
        if !self.interrupted.is_empty() {
            self.resume_interrupted(task);
        }
    }

    #[cold]
    fn interrupt_innermost(&mut self) {
        let Some(entry) = self.entries.pop() else { return };
        entry.poll.suspend_late();
        let Some(callsite) = entry.slot.callsite().filter(|_| !entry.has_closed()) else { return };
        let is_twin = |other: &EnteredSpan| other.task != entry.task && other.is_from(callsite);
        if self.interrupted.iter().any(is_twin) {
            mark_held(entry.slot);
        }
        entry.slot.marks.was_interrupted.store(true, Relaxed);
        self.interrupted.push(entry);
    }

    /// Drops the interrupted entries that are known to be held, and resumes those of `task`.
    #[cold]
    fn resume_interrupted(&mut self, task: Option<TaskId>) {
        self.interrupted.retain(|entry| !entry.has_closed());
        let gets_held = |entry: &EnteredSpan| {
            entry.slot.callsite().is_some_and(|callsite| callsite.gets_held.load(Relaxed))
        };
        for position in (0..self.interrupted.len()).rev() {
            if gets_held(&self.interrupted[position]) {
                mark_held(self.interrupted.remove(position).slot);
            } else if self.interrupted[position].task == task {
                let entry = self.interrupted.remove(position);
                self.entries.push(EnteredSpan { poll: entry.slot.span.resume(), ..entry });
            }
        }
    }

    /// Ends the innermost entry, although its guard has not been dropped on this thread.
    #[cold]
    fn end_innermost(&mut self, suspended: Suspended) {
        let Some(entry) = self.entries.pop() else { return };
        if entry.has_closed() {
            return entry.poll.suspend_late();
        }
        mark_held(entry.slot);
        match suspended {
            Suspended::Now => _ = entry.poll.suspend(),
            Suspended::Earlier => entry.poll.suspend_late(),
        }
    }

    /// Exits a span that may have been re-entered, not be the innermost, or have no entry here.
    #[cold]
    #[inline(never)]
    fn exit_unusually(&mut self, key: SpanKey, task: Option<TaskId>) {
        self.end_stale(task);
        match self.position(key) {
            Some(position) if self.entries[position].reentries > 0 => {
                self.entries[position].reentries -= 1
            }
            Some(position) if position + 1 == self.entries.len() => {
                self.entries.remove(position).exit()
            }
            Some(position) => self.exit_outer(position),
            None => _ = key.find().filter(|slot| slot.span.instance().is_some()).map(exit_held),
        }
    }

    /// Exits the entry at `position`, which has other entries inside it.
    fn exit_outer(&mut self, position: usize) {
        let outer = self.entries[position].poll.instance();
        for inner in &mut self.entries[position + 1..] {
            inner.outlasted = Some(outer);
        }
        let is_held = |callsite: &&Callsite| {
            let is_twin =
                |entry: &&EnteredSpan| entry.outlasted.is_some() && entry.is_from(callsite);
            let (around, inside) = (&self.entries[..position], &self.entries[position + 1..]);
            callsite.gets_held.load(Relaxed)
                || around.iter().chain(inside).filter(is_twin).count() > 1
        };
        let held = self.entries[position + 1].slot.callsite().filter(is_held);
        if let Some(callsite) = held {
            // An outer entry from the same callsite belongs to another task, not to a caller.
            let is_caller = !self.entries[position].is_from(callsite);
            while self.entries.len() > position + 1 {
                self.end_innermost(if is_caller { Suspended::Now } else { Suspended::Earlier });
            }
        }
        self.entries.remove(position).exit();
        let is_held_too = |entry: &EnteredSpan| held.is_some_and(|held| entry.is_from(held));
        while self
            .entries
            .last()
            .is_some_and(|entry| entry.outlasted.is_some() && is_held_too(entry))
        {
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

    /// Whether the entry's code cannot be running, now that `task` is.
    #[inline(always)]
    fn is_stale(&self, task: Option<TaskId>) -> bool {
        self.has_closed() || self.task.is_some() && self.task != task
    }

    #[inline]
    fn has_outlasted(&self, slot: &SpanSlot) -> bool {
        self.outlasted.is_some() && self.outlasted == slot.span.instance()
    }

    fn is_from(&self, callsite: &Callsite) -> bool {
        self.slot.callsite().is_some_and(|own| ptr::eq(own, callsite))
    }

    #[cold]
    #[inline(never)]
    fn exit(&self) {
        if self.has_closed() { self.poll.suspend_late() } else { self.exit_open() }
    }

    #[inline(always)]
    fn exit_open(&self) {
        self.slot.span.exit(&self.poll);
        if panicking() && !self.began_unwinding {
            self.slot.marks.has_panicked.store(true, Relaxed);
        }
    }
}

impl Drop for EnteredStack {
    fn drop(&mut self) {
        self.entries.iter().rev().for_each(EnteredSpan::exit);
    }
}

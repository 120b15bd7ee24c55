//! Tracks the spans that a thread has entered. Whatever the program does, each poll ends on the
//! thread that began it, so that the spans in every ring nest properly.

use std::cell::RefCell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::spans::PendingBegin;
use super::table::{SpanKey, SpanSlot};
use super::try_lock::Locked;
use crate::producer::{AsyncSpan, Cause, Outcome, Poll};

/// How many spans have closed while still entered. That happens when a guard is forgotten, when one
/// is held across an await and dropped on another thread, and when a layer is replaced.
static ABANDONED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static STACK: RefCell<EnteredStack> =
        const { RefCell::new(EnteredStack { entries: Vec::new(), abandoned: 0 }) };
}

struct EnteredStack {
    entries: Vec<EnteredSpan>,
    /// The value of `ABANDONED` when this thread last checked it.
    abandoned: u64,
}

struct EnteredSpan {
    key: SpanKey,
    slot: &'static SpanSlot,
    instance: u64,
    role: Role,
}

enum Role {
    /// This entry is a poll of the span's instance.
    Owner { poll: Poll, _lock: Locked<'static, PendingBegin> },
    /// Another thread had already entered the span, so this entry is a separate instance.
    Concurrent(AsyncSpan, Poll),
    /// This thread had already entered the span.
    Reentered,
}

/// Returns `None` if the thread is exiting, or if the call is re-entrant.
#[inline(always)]
fn with_stack<R>(action: impl FnOnce(&mut EnteredStack) -> Option<R>) -> Option<R> {
    STACK.try_with(|stack| action(&mut *stack.try_borrow_mut().ok()?)).ok()?
}

/// The instance that this thread entered last.
#[inline]
pub(super) fn innermost() -> Option<u64> {
    with_stack(|stack| stack.innermost())
}

pub(super) fn enter(key: SpanKey) {
    let Some(slot) = key.find() else { return };
    with_stack(|stack| {
        stack.end_abandoned();
        let (instance, role) = match slot.begin.try_lock() {
            Some(mut begin) => {
                let (span, poll) = match slot.span.get() {
                    Some(mut span) => {
                        let poll = span.resume(None);
                        (span, poll)
                    }
                    None => begin.write(stack.innermost())?,
                };
                slot.span.set(&span);
                slot.was_entered.store(true, Relaxed);
                (span.instance(), Role::Owner { poll, _lock: begin })
            }
            None => stack.enter_again(key, slot)?,
        };
        stack.entries.push(EnteredSpan { key, slot, instance, role });
        Some(())
    });
}

pub(super) fn exit(key: SpanKey) {
    with_stack(|stack| {
        let Some(position) = stack.entries.iter().rposition(|entry| entry.key == key) else {
            // The span may have been entered under a layer that has since been replaced.
            stack.end_abandoned();
            return None;
        };
        let EnteredSpan { slot, role: Role::Owner { poll, .. }, .. } = stack.entries[position]
        else {
            stack.entries.remove(position).finish();
            return None;
        };
        if let Some(mut span) = slot.span.get() {
            span.suspend(poll);
            slot.span.set(&span);
        }
        // Drop in place if possible: moving an entry so soon after it was written stalls the CPU.
        if position + 1 == stack.entries.len() {
            stack.entries.truncate(position);
        } else {
            stack.entries.remove(position);
        }
        Some(())
    });
}

/// Signals that a span closed while entered. The thread that entered it ends it: immediately if
/// that is this thread, and otherwise when it next enters a span.
#[cold]
pub(super) fn abandon() {
    // ORDERING: pairs with the Acquire load in `end_abandoned`, so that it finds the slot freed.
    ABANDONED.fetch_add(1, Release);
    with_stack(|stack| {
        stack.end_abandoned();
        Some(())
    });
}

impl EnteredStack {
    #[inline]
    fn innermost(&self) -> Option<u64> {
        self.entries.last().map(|entry| entry.instance)
    }

    /// Enters a span that this thread or another has already entered.
    #[cold]
    fn enter_again(&self, key: SpanKey, slot: &SpanSlot) -> Option<(u64, Role)> {
        if let Some(entry) = self.entries.iter().find(|entry| entry.key == key) {
            return Some((entry.instance, Role::Reentered));
        }
        let site = Some(slot.callsite()?.fieldless_site()).filter(|site| site.enabled())?;
        let cause = Cause { scheduled_ns: None, parent: slot.instance() };
        let (span, poll) = AsyncSpan::begin(site.event(), None, cause);
        Some((span.instance(), Role::Concurrent(span, poll)))
    }

    #[inline]
    fn end_abandoned(&mut self) {
        // ORDERING: pairs with the Release increment in `abandon`.
        let abandoned = ABANDONED.load(Acquire);
        if abandoned != self.abandoned {
            self.abandoned = abandoned;
            self.end_where(|entry| !entry.slot.holds(entry.key));
        }
    }

    #[cold]
    fn end_where(&mut self, is_over: impl Fn(&EnteredSpan) -> bool) {
        while let Some(position) = self.entries.iter().rposition(&is_over) {
            self.entries.remove(position).finish();
        }
    }
}

impl EnteredSpan {
    /// Ends both the poll and its instance.
    #[cold]
    fn finish(self) {
        match self.role {
            Role::Owner { poll, .. } => {
                if let Some(mut span) = self.slot.span.get() {
                    self.slot.span.clear();
                    span.finish(poll, Outcome::Done);
                }
            }
            Role::Concurrent(mut span, poll) => span.finish(poll, Outcome::Done),
            Role::Reentered => {}
        }
    }
}

impl Drop for EnteredStack {
    fn drop(&mut self) {
        self.end_where(|_| true);
    }
}

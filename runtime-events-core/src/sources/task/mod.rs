//! An async span that wraps its task's waker. Tasks and HTTP requests are such spans.

mod waker;
mod witness;

use std::task::Context;

use self::waker::TaskWaker;
use self::witness::LastWake;
use crate::producer::wakes::{Waiter, end_woken_poll};
use crate::producer::{AsyncSpan, Outcome, Poll};
#[cfg(feature = "tower")]
use crate::{
    payload::Encoded,
    producer::{Cause, EventId, late_fields::Target},
};

/// Dropping it ends the span as cancelled or, inside a poll, as panicked.
pub(crate) struct TaskSpan {
    /// `None` once it has ended.
    span: Option<AsyncSpan>,
    poll: Option<Poll>,
    /// `None` if a span around this one wraps the waker.
    waker: Option<TaskWaker<LastWake>>,
    /// Whether the open poll follows a long wait.
    is_woken_poll: bool,
}

impl TaskSpan {
    /// Begins the span, and leaves its first poll open.
    #[cfg(feature = "tower")]
    pub(crate) fn begin(event: EventId, fields: Encoded<'_>, cause: Cause) -> Self {
        Self::of(AsyncSpan::begin(event, Some(fields), cause))
    }

    pub(crate) fn of((span, poll): (AsyncSpan, Poll)) -> Self {
        Self { span: Some(span), poll: Some(poll), waker: None, is_woken_poll: false }
    }

    /// Opens a poll unless one is open, and calls `poll` with the wrapped waker.
    #[inline]
    pub(crate) fn poll<R>(
        &mut self,
        context: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> R,
    ) -> R {
        match self.open(context) {
            Some(waker) => {
                waker.lend(context.waker(), |waker| poll(&mut Context::from_waker(waker)))
            }
            None => poll(context),
        }
    }

    /// Opens a poll, unless one is open.
    #[inline]
    pub(crate) fn enter(&mut self) {
        let Some(span) = self.span.as_mut().filter(|_| self.poll.is_none()) else { return };
        let woken_ns = self.waker.as_mut().and_then(TaskWaker::resume);
        self.poll = Some(span.resume(woken_ns));
        if let Some((waker, woken_ns)) = self.waker.as_ref().zip(woken_ns) {
            waker.after_long_wait(woken_ns, |wake| self.is_woken_poll = wake.record(woken_ns));
        }
    }

    #[inline(never)]
    fn open(&mut self, context: &Context<'_>) -> Option<&mut TaskWaker<LastWake>> {
        self.enter();
        let span = self.span.as_mut()?;
        if TaskWaker::<LastWake>::is_wrapper(context.waker()) {
            return None;
        }
        Some(self.waker.get_or_insert_with(|| TaskWaker::new(LastWake::new(Waiter::of(span)))))
    }

    /// Ends the open poll, if there is one.
    #[inline(never)]
    pub(crate) fn suspend(&mut self) {
        let Some((span, poll)) = self.span.as_mut().zip(self.poll.take()) else { return };
        span.suspend(poll);
        if let Some(waker) = &mut self.waker {
            waker.suspend(poll.end_ns());
        }
        self.end_woken_poll();
    }

    /// The span as the target of late fields, if a poll is open and is being recorded.
    #[cfg(feature = "tower")]
    pub(crate) fn target(&self) -> Option<Target> {
        self.span.as_ref()?.target(self.poll.as_ref()?)
    }

    /// Ends the span, together with the open poll if there is one.
    #[inline(never)]
    pub(crate) fn end(&mut self, outcome: Outcome) {
        match (self.span.take(), self.poll.take()) {
            (Some(mut span), Some(poll)) => span.finish(poll, outcome),
            (Some(mut span), None) => span.close(outcome),
            (None, _) => {}
        }
        self.waker = None;
        self.end_woken_poll();
    }

    #[inline]
    fn end_woken_poll(&mut self) {
        if std::mem::take(&mut self.is_woken_poll) {
            end_woken_poll();
        }
    }
}

impl Drop for TaskSpan {
    #[inline]
    fn drop(&mut self) {
        if self.span.is_some() {
            self.end(if self.poll.is_some() { Outcome::Panicked } else { Outcome::Cancelled });
        }
    }
}

//! The trace that the code on this thread is working for.

use std::cell::RefCell;
use std::mem;

use http::HeaderValue;

use super::ids::{new_span_id, new_trace_id};

/// The flag that says that the caller may have recorded the trace.
pub(super) const SAMPLED: u8 = 1;

/// A span's place in a trace: what `traceparent` and `tracestate` carry.
#[derive(Clone)]
pub(super) struct Trace {
    pub(super) trace_id: u128,
    pub(super) span_id: u64,
    pub(super) flags: u8,
    pub(super) state: Option<HeaderValue>,
}

impl Trace {
    /// A new span in the trace of `parent`, or else in a new trace.
    pub(super) fn child_of(parent: Option<Self>) -> Self {
        let span_id = new_span_id();
        match parent {
            Some(parent) => Self { span_id, ..parent },
            None => Self { trace_id: new_trace_id(), span_id, flags: SAMPLED, state: None },
        }
    }
}

thread_local! {
    static CURRENT: RefCell<Option<Trace>> = const { RefCell::new(None) };
}

/// The trace, if any, that a request or a task carries from poll to poll.
pub(crate) struct TraceContext(pub(super) Option<Trace>);

impl TraceContext {
    pub(crate) fn current() -> Self {
        Self(CURRENT.try_with(|current| current.borrow().clone()).ok().flatten())
    }

    /// Runs `code` with this as the current context.
    pub(crate) fn scope<R>(&mut self, code: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a mut TraceContext);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.swap_with_current();
            }
        }
        self.swap_with_current();
        let _restore = Restore(self);
        code()
    }

    fn swap_with_current(&mut self) {
        // This fails only while the thread is ending.
        _ = CURRENT.try_with(|current| mem::swap(&mut *current.borrow_mut(), &mut self.0));
    }
}

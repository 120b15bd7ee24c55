//! The trace that the code on this thread is working for.

use http::HeaderValue;
use scoped_tls::scoped_thread_local;

use super::ids::new_ids;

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
        let (trace_id, span_id) = new_ids();
        match parent {
            Some(parent) => Self { span_id, ..parent },
            None => Self { trace_id, span_id, flags: SAMPLED, state: None },
        }
    }
}

scoped_thread_local!(static CURRENT: Option<Trace>);

/// The trace, if any, that a request or a task carries from poll to poll.
pub(crate) struct TraceContext(pub(super) Option<Trace>);

impl TraceContext {
    pub(crate) fn current() -> Self {
        Self(CURRENT.is_set().then(|| CURRENT.with(Option::clone)).flatten())
    }

    /// Runs `code` with this as the current context.
    #[inline]
    pub(crate) fn scope<R>(&self, code: impl FnOnce() -> R) -> R {
        CURRENT.set(&self.0, code)
    }
}

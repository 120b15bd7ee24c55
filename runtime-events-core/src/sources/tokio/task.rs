//! Records a task as an async span, with its spawner, its scheduling delays and its long waits.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tokio::task::JoinHandle;

use super::Task;
use super::worker::record_metrics_if_due;
use crate::payload::with_encoded;
use crate::producer::macro_support::{HAS_PROBES, span_site};
use crate::producer::{
    Cause, Name, Outcome, ReservedSpan, Site, innermost_instance, last_record_ns, now_ns,
};
use crate::sources::link::{Link, LinkKind};
use crate::sources::task::TaskSpan;
#[cfg(feature = "tower")]
use crate::sources::tower::context::TraceContext;

/// A second site for the [`Task`] event, since the one that `#[event]` generates is private.
static SITE: Site = span_site::<Task<'_>>(Name::Literal("tokio.task"), file!(), line!());

/// Spawns a task as [`tokio::spawn`] does, and records it as a [`Task`].
///
/// # Panics
///
/// Panics if called outside a tokio runtime.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    tokio::spawn(traced(future))
}

/// Runs `work` as [`tokio::task::spawn_blocking`] does, and records it as a [`Task`] with one poll.
///
/// # Panics
///
/// Panics if called outside a tokio runtime.
#[track_caller]
pub fn spawn_blocking<F, R>(work: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let (spawned, trace) = (Spawned::here(), TraceContext::current());
    tokio::task::spawn_blocking(move || {
        let span = spawned.and_then(Spawned::begin);
        let result = trace.scope(work);
        span.into_iter().for_each(|mut span| span.end(Outcome::Done));
        result
    })
}

/// Records `future` as a [`Task`], for a `JoinSet`, a `LocalSet` or any other executor.
///
/// ```
/// use runtime_events::sources::tokio::traced;
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let mut tasks = tokio::task::JoinSet::new();
/// tasks.spawn(traced(async { 42 }));
/// assert_eq!(tasks.join_all().await, [42]);
/// # });
/// ```
#[track_caller]
pub fn traced<F: Future>(future: F) -> Traced<F> {
    let trace = TraceContext::current();
    Traced { future: Some(future), spawned: Spawned::here(), span: None, trace }
}

pin_project! {
    /// The future that [`traced`] returns. It is `Send` and `Unpin` whenever `F` is.
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct Traced<F> {
        // Dropped first, so that the spans inside the future end before the task's span.
        #[pin]
        future: Option<F>,
        spawned: Option<Spawned>,
        span: Option<TaskSpan>,
        trace: TraceContext,
    }
}

/// Without `tower`, a task has no trace to inherit.
#[cfg(not(feature = "tower"))]
struct TraceContext;

#[cfg(not(feature = "tower"))]
impl TraceContext {
    #[inline]
    fn current() -> Self {
        Self
    }

    #[inline]
    fn scope<R>(&self, code: impl FnOnce() -> R) -> R {
        code()
    }
}

/// A task that has not run yet.
struct Spawned {
    at: &'static Location<'static>,
    time_ns: u64,
    parent: u64,
    span: ReservedSpan,
}

impl Spawned {
    #[track_caller]
    fn here() -> Option<Self> {
        let at = Location::caller();
        (HAS_PROBES && SITE.enabled()).then(|| {
            let (parent, span) = (innermost_instance().unwrap_or(0), ReservedSpan::new());
            Link { from: parent, to: span.instance(), kind: LinkKind::Spawn }.emit();
            Self { at, time_ns: now_ns(), parent, span }
        })
    }

    fn begin(self) -> Option<TaskSpan> {
        let cause = Cause {
            scheduled_ns: Some(now_ns().saturating_sub(self.time_ns)),
            parent: Some(self.parent).filter(|&parent| parent != 0),
        };
        let task = Task { file: self.at.file(), line: self.at.line() };
        let begin = || with_encoded(&task, |fields| self.span.begin(SITE.event(), fields, cause));
        SITE.enabled().then(begin).map(TaskSpan::of)
    }
}

impl<F: Future> Future for Traced<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut();
        let future = future.expect("a `traced` future was polled after it had finished");
        if this.spawned.is_some() || this.span.is_some() {
            record_metrics_if_due(last_record_ns());
        }
        if let Some(spawned) = this.spawned.take() {
            *this.span = spawned.begin();
        }
        // Held here during the poll, so that a panic ends the span on this thread.
        let mut span = this.span.take();
        let polled = this.trace.scope(|| match &mut span {
            Some(span) => span.poll(context, |context| future.poll(context)),
            None => future.poll(context),
        });
        if polled.is_ready() {
            this.future.set(None);
            span.iter_mut().for_each(|span| span.end(Outcome::Done));
        } else if let Some(mut span) = span {
            span.suspend();
            *this.span = Some(span);
        }
        polled
    }
}

impl<F: fmt::Debug> fmt::Debug for Traced<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Traced").field("future", &self.future).finish_non_exhaustive()
    }
}

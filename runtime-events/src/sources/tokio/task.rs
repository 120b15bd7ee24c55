//! A task as an async span whose polls tell how long they waited to be scheduled.

use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use tokio::task::JoinHandle;

use super::Task;
use super::worker::record_metrics_if_due;
use crate::__private::{Name, Site, span_site};
use crate::payload::with_encoded;
use crate::producer::{self, AsyncSpan, Cause, Outcome, now_ns};

/// The same event as [`Task`], whose own site is out of reach.
static SITE: Site = span_site::<Task<'_>>(Name::Literal("tokio.task"), file!(), line!());

/// Does what [`tokio::spawn`] does, and records the task as a [`Task`].
///
/// # Panics
///
/// Outside a tokio runtime.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    let stage = if SITE.enabled() {
        Stage::Spawned { at: Location::caller(), time_ns: now_ns() }
    } else {
        Stage::Off
    };
    tokio::spawn(Recorded { future, stage })
}

struct Recorded<F> {
    // Dropped first, so that cancelled spans inside it end before the task's.
    future: F,
    stage: Stage,
}

enum Stage {
    Spawned { at: &'static Location<'static>, time_ns: u64 },
    Running(Running),
    Off,
}

struct Running {
    span: AsyncSpan,
    /// Set from the start of a poll until it returns `Pending`.
    poll: Option<producer::Poll>,
    /// How the span ends if it is dropped inside a poll.
    outcome: Outcome,
    alarm: Arc<Alarm>,
    /// Wakes `alarm`.
    waker: Waker,
}

/// Stands between a task and its waker, to note when it is woken.
struct Alarm {
    /// The time of the first wake since the last poll began, or 0.
    woken_ns: AtomicU64,
    /// Tokio polls a task with the same waker all its life.
    task: Waker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.woken_ns.load(Relaxed) == 0 {
            self.woken_ns.store(now_ns(), Relaxed);
        }
        self.task.wake_by_ref();
    }
}

impl Stage {
    fn open_poll(&mut self, task: &Waker) -> Option<&mut Running> {
        match *self {
            Self::Off => return None,
            Self::Spawned { at, time_ns } if SITE.enabled() => {
                *self = Self::Running(Running::begin(at, time_ns, task));
            }
            Self::Spawned { .. } => *self = Self::Off,
            Self::Running(ref mut running) => running.resume(),
        }
        if let Self::Running(running) = self { Some(running) } else { None }
    }
}

impl Running {
    fn begin(at: &Location<'_>, spawned_ns: u64, task: &Waker) -> Self {
        let alarm = Arc::new(Alarm { woken_ns: AtomicU64::new(0), task: task.clone() });
        record_metrics_if_due();
        let cause = Cause { scheduled_ns: Some(now_ns().saturating_sub(spawned_ns)), parent: None };
        let (span, poll) = with_encoded(&Task { file: at.file(), line: at.line() }, |fields| {
            AsyncSpan::begin(SITE.event(), Some(fields), cause)
        });
        let waker = Waker::from(Arc::clone(&alarm));
        Self { span, poll: Some(poll), outcome: Outcome::Panicked, alarm, waker }
    }

    fn resume(&mut self) {
        record_metrics_if_due();
        let woken_ns = self.alarm.woken_ns.swap(0, Relaxed);
        let scheduled_ns = (woken_ns != 0).then(|| now_ns().saturating_sub(woken_ns));
        self.poll = Some(self.span.resume(scheduled_ns));
    }

    fn suspend(&mut self) {
        if let Some(poll) = self.poll.take() {
            self.span.suspend(poll);
        }
        // A task that was woken while it ran has waited only from now.
        if self.alarm.woken_ns.load(Relaxed) != 0 {
            self.alarm.woken_ns.store(now_ns(), Relaxed);
        }
    }
}

/// Tokio drops a task's future straight after a poll that finished or unwound, on the same thread.
impl Drop for Running {
    fn drop(&mut self) {
        match self.poll {
            Some(poll) => self.span.finish(poll, self.outcome),
            None => self.span.close(Outcome::Cancelled),
        }
    }
}

impl<F: Future> Future for Recorded<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: only `future` is pinned. It is never moved, since `Recorded` has no `Drop` of its
        // own and is `Unpin` only if `F` is.
        let Self { future, stage } = unsafe { self.get_unchecked_mut() };
        // SAFETY: as above.
        let future = unsafe { Pin::new_unchecked(future) };
        let Some(running) = stage.open_poll(context.waker()) else { return future.poll(context) };
        let poll = future.poll(&mut Context::from_waker(&running.waker));
        match poll {
            Poll::Ready(_) => running.outcome = Outcome::Done,
            Poll::Pending => running.suspend(),
        }
        poll
    }
}

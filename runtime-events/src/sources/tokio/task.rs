//! Records a task as an async span, with the scheduling delay of each poll.

use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use pin_project_lite::pin_project;
use tokio::task::JoinHandle;

use super::Task;
use super::worker::record_metrics_if_due;
use crate::payload::with_encoded;
use crate::producer::macro_support::span_site;
use crate::producer::{self, AsyncSpan, Cause, Name, Outcome, Site, now_ns};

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
    let stage = if SITE.enabled() {
        TaskStage::Spawned { at: Location::caller(), time_ns: now_ns() }
    } else {
        TaskStage::Off
    };
    tokio::spawn(Recorded { future, stage })
}

pin_project! {
    struct Recorded<F> {
        // Dropped first, so that cancelled spans inside the future end before the task's span.
        #[pin]
        future: F,
        stage: TaskStage,
    }
}

enum TaskStage {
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
    timer: Arc<WakeTimer>,
    /// The waker given to the future. It wakes `timer`.
    waker: Waker,
}

/// Wraps a task's waker, to record when the task is woken.
struct WakeTimer {
    /// The time of the first wake since the last poll began, or 0.
    woken_ns: AtomicU64,
    /// Stored once, since tokio polls a task with the same waker throughout its life.
    task: Waker,
}

impl Wake for WakeTimer {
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

impl TaskStage {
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
        let timer = Arc::new(WakeTimer { woken_ns: AtomicU64::new(0), task: task.clone() });
        record_metrics_if_due();
        let cause = Cause { scheduled_ns: Some(now_ns().saturating_sub(spawned_ns)), parent: None };
        let (span, poll) = with_encoded(&Task { file: at.file(), line: at.line() }, |fields| {
            AsyncSpan::begin(SITE.event(), Some(fields), cause)
        });
        let waker = Waker::from(Arc::clone(&timer));
        Self { span, poll: Some(poll), outcome: Outcome::Panicked, timer, waker }
    }

    fn resume(&mut self) {
        record_metrics_if_due();
        let woken_ns = self.timer.woken_ns.swap(0, Relaxed);
        let scheduled_ns = (woken_ns != 0).then(|| now_ns().saturating_sub(woken_ns));
        self.poll = Some(self.span.resume(scheduled_ns));
    }

    fn suspend(&mut self) {
        if let Some(poll) = self.poll.take() {
            self.span.suspend(poll);
        }
        // If the task was woken during its own poll, its scheduling delay starts only now.
        if self.timer.woken_ns.load(Relaxed) != 0 {
            self.timer.woken_ns.store(now_ns(), Relaxed);
        }
    }
}

/// Tokio drops a task's future right after a poll that finished or panicked, on the same thread.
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
        let this = self.project();
        let Some(running) = this.stage.open_poll(context.waker()) else {
            return this.future.poll(context);
        };
        let poll = this.future.poll(&mut Context::from_waker(&running.waker));
        match poll {
            Poll::Ready(_) => running.outcome = Outcome::Done,
            Poll::Pending => running.suspend(),
        }
        poll
    }
}

//! Describes the wake that ends a task's long wait, and hands it to the task's spans.

mod allowance;

use super::async_span::AsyncSpan;
use super::current;
pub(crate) use super::history::CURRENT_TASK;
use super::thread::this_thread;
use crate::format::history::wake::{Hop, WakeParts, write_native};
use crate::format::ring::FrameLabel;
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::Period;

/// Identifies the span of a task whose waker is wrapped.
#[derive(Clone, Copy)]
pub(crate) struct Waiter((FrameLabel, NoteId));

impl Waiter {
    pub(crate) fn of(span: &AsyncSpan) -> Self {
        Self((span.label, span.note))
    }

    /// Whether this wake may take native frames. They cost tens of microseconds.
    pub(crate) fn may_take_frames(self, hop: &Hop) -> bool {
        let site = this_thread().history.lane().map_or(0, |lane| lane.wake_site(self.0));
        allowance::take(site, hop.waited_ns, hop.woken_ns)
    }

    /// Describes the calling thread as this task's waker. `hop` has the times and the wake's flags,
    /// and `last` is the task's previous long wait. Returns `hop` as it was written.
    pub(crate) fn describe_waker(
        self,
        out: &mut WakeParts,
        (hop, native, last): (Hop, &[u32], Hop),
    ) -> Hop {
        let (thread, task) = (this_thread(), CURRENT_TASK.get().and_then(|current| current()));
        out.clear();
        let described = thread.with_busy_mark(|| {
            Some(thread.history.lane()?.describe_waker(out, (hop, native, last), self.0, task))
        });
        described.unwrap_or_else(|| {
            hop.write(out);
            write_native(out, native);
            hop
        })
    }

    /// Call this at the start of the task's poll, and [`end_woken_poll`] at its end.
    pub(crate) fn begin_woken_poll(self, hop: &Hop, parts: &WakeParts, now_ns: u64) {
        let (thread, wait) =
            (this_thread(), Period { begin_ns: hop.begin_ns(), end_ns: hop.woken_ns });
        thread.with_busy_mark(|| {
            thread.history.lane().map(|lane| lane.begin_woken_poll(self.0, (wait, parts), now_ns))
        });
    }
}

pub(crate) fn end_woken_poll() {
    let thread = this_thread();
    thread.with_busy_mark(|| thread.history.lane().map(|lane| lane.end_woken_poll()));
}

/// Whether a wait began before a fork, so that what is known of it describes the parent.
pub(crate) fn is_inherited(hop: &Hop) -> bool {
    current::is_from_parent(hop.begin_ns())
}

//! Gives a wake to the innermost spans that resume in the poll which it caused.

use super::super::lane::Lane;
use crate::format::history::SLOW_NS;
use crate::format::history::note::{Note, word};
use crate::format::history::wake::{LONG_WAIT_NS, WakeParts};
use crate::format::ring::FrameLabel;
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::Period;
use crate::producer::file::history::tallies::Role;

/// A longer wait is no better reason for its span to keep its detail.
const MAX_CLAIM_NS: u64 = 100_000_000;

impl Lane {
    /// The poll of `task`, which has just begun, follows a wake that ended `wait`.
    pub(crate) fn begin_woken_poll(
        &'static self,
        task: (FrameLabel, NoteId),
        (wait, parts): (Period, &WakeParts),
        now_ns: u64,
    ) {
        self.end_woken_poll();
        let woken = &self.own.woken;
        let Some(mut kept) = woken.parts.try_lock() else { return };
        kept.clear();
        kept.extend(parts.words());
        woken.wait.set(wait);
        woken.spans[0].set((task.0.0, task.1.0));
        self.watch(now_ns, SLOW_NS);
    }

    pub(crate) fn end_woken_poll(&'static self) {
        for (label, id) in self.own.woken.spans.iter().map(|span| span.take()) {
            let note = self.async_note(NoteId(id), FrameLabel(label)).filter(|_| label != 0);
            note.into_iter().for_each(|note| self.give_wake(note));
        }
        self.own.woken.wait.take();
    }

    /// A span resumes at `depth`, so the spans around it were only waiting for it.
    #[inline(never)]
    pub(in super::super) fn resume_woken(&'static self, span: (FrameLabel, NoteId), depth: usize) {
        let (spans, woken_ns) = (&self.own.woken.spans, self.own.woken.wait.get().end_ns);
        // `tracing` enters a future's span once more, to drop it.
        if self.async_note(span.1, span.0).is_none_or(|note| note.get(word::POLLED_NS) > woken_ns) {
            return;
        }
        let is_around = |label| self.stack().frames(depth).any(|frame| frame.label.0 == label);
        for known in spans.iter().filter(|known| known.get().0 != 0) {
            if is_around(known.get().0) {
                known.take();
            }
        }
        spans.iter().find(|free| free.get().0 == 0).inspect(|free| free.set((span.0.0, span.1.0)));
    }

    /// A span ends in a woken poll. One that is cancelled need not have resumed.
    #[inline(never)]
    pub(in super::super) fn end_woken(&'static self, note: Note<'_>, is_cancelled: bool) {
        let mut spans = self.own.woken.spans.iter();
        let resumed = spans.find(|known| known.get().0 != 0 && note.has_label(known.get().0));
        if resumed.map(|known| known.take()).is_some() || is_cancelled {
            self.give_wake(note);
        }
    }

    /// A span keeps the wake that ended its longest wait.
    fn give_wake(&'static self, note: Note<'_>) {
        let (woken, begin_ns) = (&self.own.woken, note.get(word::BEGIN_NS));
        let wait = woken.wait.get().within(Period { begin_ns, end_ns: u64::MAX });
        let parts = woken.parts.try_lock().filter(|_| wait.ns() >= LONG_WAIT_NS / 2);
        let Some((parts, mut taken)) = parts.and_then(|p| Some((p, self.needed_detail(note)?)))
        else {
            return;
        };
        // Thousands of idle connections must not take the details of the requests that are slow.
        let is_task = self.history.role(FrameLabel(note.get(word::LABEL)).id()) == Role::Task;
        taken.learnt(wait.end_ns, if is_task { 0 } else { wait.ns().min(MAX_CLAIM_NS) });
        if wait.ns() > taken.detail.figures.longest_wait.ns() {
            taken.detail.figures.longest_wait = wait;
            taken.detail.wake.clear();
            taken.detail.wake.extend(parts.words());
        }
    }
}

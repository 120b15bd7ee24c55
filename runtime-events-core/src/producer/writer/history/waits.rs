//! Judges an async span's long waits when it resumes: was its worker idle, or held by another poll?
//!
//! Spans come this way only while their thread is watching, as it is after it was idle or held.

use super::activities::{Activity, CulpritParts};
use super::lane::{ACTIVITIES, Lane};
use crate::format::history::SLOW_NS;
use crate::format::history::cpu::CPU_RESOLUTION_NS;
use crate::format::history::note::{Note, word};
use crate::format::history::parts::{Blame, pack, unpack};
use crate::format::ring::FrameLabel;
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::Period;

/// For how long after a park a worker watches. One that never parks has no time to spare.
const WATCH_AFTER_PARK_NS: u64 = 100_000_000;

/// A span's longest wait that no child accounts for.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) ns: u64,
    pub(super) middle_ns: u64,
    pub(super) was_worker_idle: bool,
}

impl Wait {
    // The flag takes the lowest bit of the length.
    pub(super) fn of(note: Note<'_>) -> Self {
        let (word, begin_ns) = (note.get(word::WAIT), note.get(word::BEGIN_NS));
        let [ns, offset_ns] = unpack(word);
        Self { ns, middle_ns: begin_ns.saturating_add(offset_ns), was_worker_idle: word & 1 == 1 }
    }

    fn store(self, note: Note<'_>) {
        let offset_ns = self.middle_ns.saturating_sub(note.get(word::BEGIN_NS));
        note.set(word::WAIT, pack([self.ns, offset_ns]) & !1 | u64::from(self.was_worker_idle));
    }
}

impl Lane {
    pub(super) fn add_park(&self, park: Period) {
        self.own.idle.add(park);
        self.watch(park.end_ns, WATCH_AFTER_PARK_NS);
    }

    /// A poll begins at `depth`. `scheduled_ns` is the time since the span's task was woken.
    #[inline]
    pub(crate) fn resume(
        &'static self,
        (label, id): (FrameLabel, NoteId),
        (now_ns, depth): (u64, usize),
        scheduled_ns: Option<u64>,
    ) {
        self.enter_poll(depth, id);
        if let Some(scheduled_ns) = scheduled_ns.filter(|&ns| ns > SLOW_NS) {
            self.own.late_poll.set((now_ns, scheduled_ns));
            self.watch(now_ns, SLOW_NS);
        }
        #[cfg(feature = "tokio")]
        if self.is_in_woken_poll() {
            self.resume_woken((label, id), depth);
        }
        if let Some(note) = self.async_note(id, label) {
            self.end_wait(note, now_ns);
        }
    }

    #[inline]
    pub(super) fn end_wait(&'static self, note: Note<'_>, now_ns: u64) {
        let wait = Period { begin_ns: note.get(word::POLLED_NS), end_ns: now_ns };
        if wait.begin_ns != 0 && wait.ns() > SLOW_NS {
            self.judge_wait(note, wait);
        }
    }

    #[inline(never)]
    fn judge_wait(&'static self, note: Note<'_>, wait: Period) {
        let (ns, middle_ns) = (wait.ns(), wait.middle_ns());
        if ns > Wait::of(note).ns {
            // The very end does not count: tokio's workers park to fire the timers that are overdue.
            let late = Period { begin_ns: middle_ns, end_ns: wait.end_ns - ns / 16 };
            Wait { ns, middle_ns, was_worker_idle: self.own.idle.was_idle(late) }.store(note);
        }
        let (poll_ns, late_ns) = self.own.late_poll.get();
        let is_late = poll_ns == wait.end_ns
            || poll_ns > wait.begin_ns && self.stack().find(poll_ns).is_some();
        let runnable_ns = if is_late { late_ns.min(ns) } else { 0 };
        let delay_ns = if runnable_ns >= ns / 8 { runnable_ns } else { ns };
        let held = self.was_busy_in(wait, delay_ns / 8).then(|| self.hog(wait, delay_ns)).flatten();
        if held.is_none() && runnable_ns == 0 {
            return;
        }
        let Some(mut taken) = self.needed_detail(note) else { return };
        taken.learnt(wait.end_ns, ns);
        let detail = &mut *taken.detail;
        detail.figures.runnable_ns += runnable_ns;
        if let Some((held_ns, culprit)) =
            held.filter(|(held_ns, _)| *held_ns > detail.figures.hog_ns)
        {
            (detail.figures.hog_ns, detail.figures.hog_middle_ns) = (held_ns, middle_ns);
            detail.hog = culprit;
        }
    }

    /// What held this worker until just before the end of `wait`, and for how long.
    ///
    /// A blocked worker runs no timers or I/O either, so the span need not have been woken yet. If
    /// the worker did anything else for long afterwards, the span was not waiting for it.
    #[inline(never)]
    pub(super) fn hog(&'static self, wait: Period, delay_ns: u64) -> Option<(u64, CulpritParts)> {
        let overlap_ns = |done: &Activity| done.period.within(wait).ns();
        let mut all = [None; ACTIVITIES];
        let long =
            self.stack().activities().filter(|done| overlap_ns(done) >= (delay_ns / 8).max(1));
        all.iter_mut().zip(long).for_each(|(slot, done)| *slot = Some(done));
        let all = all.iter().flatten();
        // A worker that slept afterwards shows that the span was not ready to run.
        let was_ready = |done: &Activity, held_ns: u64| {
            self.own.idle.total_ns() - done.idle_ns <= CPU_RESOLUTION_NS + held_ns / 16
        };

        let (mut earlier_ns, mut held_ns, mut calls) = (wait.end_ns, 0, 0);
        let (mut longest, mut found) = (Period::default(), None);
        let polls = all.clone().filter(|done| done.frames > 0);
        let by_end = |done: &&Activity| done.period.end_ns;
        while let Some(poll) =
            polls.clone().filter(|done| by_end(done) <= earlier_ns).max_by_key(by_end)
        {
            let held = poll.period.within(wait);
            (earlier_ns, held_ns, calls) = (held.begin_ns, held_ns + held.ns(), calls + 1);
            if held.ns() > longest.ns() {
                longest = held;
            }
            if wait.end_ns - held.begin_ns - held_ns <= held_ns / 4 {
                found = Some((longest, held_ns, calls));
            }
        }
        let hog = found.and_then(|(longest, held_ns, calls)| {
            let poll =
                self.stack().activity_during(longest).filter(|poll| was_ready(poll, held_ns))?;
            Some((held_ns, poll.blamed(Blame::Hog, held_ns, calls)?))
        });

        let unspanned = all.filter(|done| {
            done.frames == 0
                && done.outer_begin_ns <= wait.begin_ns
                && wait.end_ns.saturating_sub(done.period.end_ns) < overlap_ns(done) / 4
                && was_ready(done, overlap_ns(done))
        });
        let hog_ns = hog.as_ref().map_or(0, |(held_ns, _)| *held_ns);
        match unspanned.max_by_key(|done| overlap_ns(done)).filter(|done| overlap_ns(done) > hog_ns)
        {
            Some(done) => {
                Some((overlap_ns(done), done.blamed(Blame::Unspanned, overlap_ns(done), 1)?))
            }
            None => hog,
        }
    }
}

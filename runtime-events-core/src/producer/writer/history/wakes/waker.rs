//! Describes the thread that is waking a task: its spans, and what they did during the task's wait.

use std::sync::atomic::Ordering::Relaxed;

use super::super::lane::{Frame, Lane};
use super::super::notes::NoteExt;
use super::super::waits::Wait;
use super::trail::{INNER_FIELD_WORDS, OUTER_FIELD_WORDS, state_on_thread};
use crate::format::history::cpu::{self, CpuCounters, CpuSplit};
use crate::format::history::mix;
use crate::format::history::note::{Note, word};
use crate::format::history::parts::{Culprit, PartList, kind, parts};
use crate::format::history::wake::{
    Hop, WAKE_WORDS, WakeParts, WakerState, append_fitting, frame, hops, write_native,
};
use crate::format::ring::FrameLabel;
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::Period;
use crate::producer::file::history::tallies::Role;
use crate::producer::file::history::trails::Trail;
use crate::sys;

/// A finished task wakes whoever awaits it within this time, unless its thread is preempted.
const PROMPT_NS: u64 = 500_000;

/// A wake before it is cut to size.
type Draft = PartList<{ 2 * WAKE_WORDS }>;

fn explains(period: Period, wait: Period) -> bool {
    period.within(wait).ns() >= wait.ns() / 2
}

impl Lane {
    /// A hash that is the same for wakes of one route or task by one span.
    pub(crate) fn wake_site(&'static self, (label, id): (FrameLabel, NoteId)) -> u64 {
        let waiter = self.async_note(id, label).map_or(0, |note| note.tally().0);
        let waker = self.stack().frames(self.stack().depth()).next_back();
        mix(mix(1, waiter as u64), waker.map_or(u64::MAX, |frame| frame.label.id().into()))
    }

    /// Writes the wake of `waiter`. `hop` has the times, and `task` is the one being run here.
    /// `last` is the waiter's previous long wait. Returns `hop` as it was written.
    pub(crate) fn describe_waker(
        &'static self,
        out: &mut WakeParts,
        (mut hop, native, last): (Hop, &[u32], Hop),
        waiter: (FrameLabel, NoteId),
        task: Option<u64>,
    ) -> Hop {
        let (stack, wait) =
            (self.stack(), Period { begin_ns: hop.begin_ns(), end_ns: hop.woken_ns });
        // The spans around a runtime on the waiter's own thread are the waiter's too.
        let origin = self.async_note(waiter.1, waiter.0).map(|note| note.get(word::ORIGIN) as u32);
        let is_shared = |frame: &Frame| {
            origin == Some(self.shared.tid.load(Relaxed)) && frame.begin_ns < wait.begin_ns
        };
        let open = stack.frames(stack.depth()).filter(|frame| !is_shared(frame));
        let is_parked = stack.frames(stack.depth()).any(|frame| self.role(frame) == Role::Idle);
        hop.flags |= if is_parked { Hop::PARKED } else { 0 };

        let (mut spans, mut trail) = (WakeParts::new(), None);
        if !is_parked {
            let holder = open.clone().rfind(|&frame| self.span_begin_ns(frame) <= wait.middle_ns());
            let ended = self.ended_here(task, open.clone().find(|frame| frame.is_async()), wait);
            // A span that ran beside the holder, as in `join!`, says nothing of it.
            let is_inside = |ended: &Trail| {
                holder.is_none_or(|outer| ended.around.contains(&outer.note_label()))
            };
            trail = ended.filter(is_inside).or_else(|| self.open_trail(holder?, wait));
            let shown = holder.or(open.clone().next_back().filter(|_| trail.is_none()));
            if let Some((outermost, shown)) = open.clone().next().zip(shown) {
                self.write_open(&mut spans, outermost, shown, wait.end_ns);
            }
            hop.flags |= if shown.is_some() || trail.is_some() { Hop::NAMED } else { 0 };
        }
        // `task` says nothing here: between its tasks, a tokio worker has a task id of its own.
        if !hop.has(Hop::NAMED) {
            trail = self.just_ended(wait).filter(|_| !is_parked);
            match &trail {
                Some(_) if wait.end_ns <= self.own.last_slow_end.get().1 + PROMPT_NS => {
                    hop.flags |= Hop::AFTER_TASK | Hop::PROMPT
                }
                Some(_) => hop.flags |= Hop::AFTER_TASK,
                None => trail = self.hog_trail(wait).inspect(|_| hop.flags |= Hop::AFTER_HOG),
            }
        }

        let trail = trail.unwrap_or(Trail::new(wait, WakerState::Unknown, 0));
        (hop.state, hop.state_ns) = (trail.state(), trail.state_ns);
        let words = trail.parts.words();
        let first_hop = parts(words).find(|part| part.kind == kind::HOP);
        let (ended, earlier) = words.split_at(first_hop.map_or(words.len(), |part| part.start));
        let mut draft = Draft::new();
        let earlier = worth_keeping(&mut hop, earlier);
        if self.continues_wait_for_children(&hop, trail.period, last, waiter) {
            hop.waited_ns = hop.woken_ns - last.begin_ns();
        }
        hop.write(&mut draft);
        write_native(&mut draft, native);
        if !hop.has(Hop::PARKED | Hop::NAMED | Hop::AFTER_HOG) {
            stack.write(&mut draft, 0, WAKE_WORDS);
        }
        draft.extend(spans.words());
        draft.extend(ended);
        earlier.for_each(|words| draft.extend(words));
        append_fitting(out, draft.words(), WAKE_WORDS);
        hop
    }

    /// Whether a task waits for several children that run side by side, as in a `JoinSet`. It has
    /// then been waiting for this `child` too since it began to wait for the last.
    fn continues_wait_for_children(
        &self,
        hop: &Hop,
        child: Period,
        last: Hop,
        (label, id): (FrameLabel, NoteId),
    ) -> bool {
        let waiter_begin_ns =
            self.async_note(id, label).map_or(u64::MAX, |note| note.get(word::BEGIN_NS));
        hop.has(Hop::PROMPT)
            && last.has(Hop::PROMPT)
            && last.begin_ns() <= hop.begin_ns()
            && (waiter_begin_ns..=last.begin_ns() + last.waited_ns / 8).contains(&child.begin_ns)
    }

    fn span_begin_ns(&'static self, frame: Frame) -> u64 {
        let note = self.stack().note(frame).filter(|_| frame.is_async());
        note.map_or(frame.begin_ns, |note| note.get(word::BEGIN_NS))
    }

    fn write_open(&'static self, out: &mut WakeParts, outermost: Frame, last: Frame, now_ns: u64) {
        let gap = if last.depth > outermost.depth + 1 { frame::AFTER_GAP } else { 0 };
        let both = [(outermost, 0, OUTER_FIELD_WORDS), (last, gap, INNER_FIELD_WORDS)];
        for &(frame, flags, max_words) in &both[..1 + usize::from(last.depth > outermost.depth)] {
            let begin_ns = self.span_begin_ns(frame);
            let times = [begin_ns, now_ns.saturating_sub(begin_ns)];
            out.push(kind::FRAME, u64::from(frame.label.0 as u16) | flags, &times);
            if let Some(copy) = self.stack().note(frame).and_then(Note::copy) {
                out.extend_with_fields(copy.fields(), max_words);
            }
        }
    }

    /// The span that this task finished during the wait. Without task ids, only one that ended
    /// inside the open `poll` is known to be this task's.
    fn ended_here(&self, task: Option<u64>, poll: Option<Frame>, wait: Period) -> Option<Trail> {
        let is_ours = |trail: &Trail| {
            task.is_some() || poll.is_none_or(|poll| trail.period.end_ns >= poll.begin_ns)
        };
        let trail = self.history.trails.get(self.trail_key(task))?;
        (explains(trail.period, wait) && is_ours(&trail)).then_some(trail)
    }

    /// The trail of the task that has just run here. Its end wakes whoever awaits it.
    fn just_ended(&self, wait: Period) -> Option<Trail> {
        let (key, end_ns) = self.own.last_slow_end.get();
        let is_recent = wait.end_ns.saturating_sub(end_ns) <= wait.ns() / 8;
        let trail = is_recent.then(|| self.history.trails.get(key)).flatten();
        trail.filter(|trail| explains(trail.period, wait))
    }

    /// What has held this worker, and so kept it from serving timers and sockets.
    fn hog_trail(&'static self, wait: Period) -> Option<Trail> {
        let held = self.was_busy_in(wait, wait.ns() / 8).then(|| self.hog(wait, wait.ns()));
        let (held_ns, hog) = held.flatten().filter(|(held_ns, _)| *held_ns >= wait.ns() / 2)?;
        let culprit = parts(hog.words()).next().and_then(Culprit::read)?;
        let period = Period { begin_ns: culprit.begin_ns, end_ns: culprit.end_ns };
        let mut trail = Trail::new(period, state_on_thread(culprit.cpu, period.ns()), held_ns);
        trail.parts.extend(&hog.words()[Culprit::WORDS..]);
        Some(trail)
    }

    /// What the open span of `holder` did during the wait.
    fn open_trail(&'static self, holder: Frame, wait: Period) -> Option<Trail> {
        let suspended = |period: Period, wake: &[u64]| {
            let mut trail = Trail::new(period, WakerState::Suspended, period.ns());
            trail.parts.extend(wake);
            explains(period, wait).then_some(trail)
        };
        let on_thread = Period { begin_ns: holder.begin_ns, ..wait };
        if explains(on_thread, wait) {
            // A thread's main loop is open during every wait, which says nothing of this one.
            let is_loop = on_thread.ns() > 4 * wait.ns();
            let cpu = (!is_loop).then(|| self.cpu_since_begin(holder, wait.end_ns))?;
            return Some(Trail::new(
                on_thread,
                state_on_thread(cpu, on_thread.ns()),
                on_thread.ns(),
            ));
        }
        let woken = &self.own.woken;
        let now = || suspended(woken.wait.get(), woken.parts.try_lock()?.words());
        let note = self.stack().note(holder);
        let earlier = || {
            let taken = self.detail(note?)?;
            suspended(taken.detail.figures.longest_wait, taken.detail.wake.words())
        };
        let without_wake = || {
            let last = Period { begin_ns: note?.get(word::POLLED_NS), end_ns: holder.begin_ns };
            let Wait { ns, middle_ns, .. } = Wait::of(note?);
            let begin_ns = middle_ns.saturating_sub(ns / 2);
            let longest = Period { begin_ns, end_ns: begin_ns + ns };
            suspended(last, &[]).filter(|_| last.begin_ns != 0).or_else(|| suspended(longest, &[]))
        };
        now().or_else(earlier).or_else(without_wake)
    }

    /// The last sample may be from before the long call that has just returned.
    fn cpu_since_begin(&self, frame: Frame, now_ns: u64) -> CpuSplit {
        let Some((cpu_ns, switches)) = sys::thread_usage() else { return CpuSplit::default() };
        let [blocks, preemptions] = switches.unwrap_or_default();
        let now = CpuCounters { time_ns: now_ns, cpu_ns, blocks, preemptions };
        let before = self.stamp(frame).map_or(self.own.cpu.get(), |stamp| stamp.cpu_before);
        cpu::plus(cpu::minus(self.own.cpu.get(), before), now.since(self.own.last_sample.get()))
    }
}

/// Of the hops that led to the waker's own wake, those that `hop` passes on: the last waker that is
/// named, which was slow where the others only queued, and the two waits behind that.
fn worth_keeping<'a>(
    hop: &mut Hop,
    earlier: &'a [u64],
) -> impl Iterator<Item = &'a [u64]> + use<'a> {
    let wait = Period { begin_ns: hop.begin_ns(), end_ns: hop.woken_ns };
    // The waker's longest wait may be another than the one that delayed this task.
    let is_cause = |(first, _): (Hop, _)| {
        explains(Period { begin_ns: first.begin_ns(), end_ns: first.woken_ns }, wait)
    };
    let mut kept = if hops(earlier).next().is_some_and(is_cause) { 3 } else { 0 };
    let named = hops(earlier).take(kept).take_while(|(hop, _)| hop.has(Hop::NAMED));
    let dropped = named.clone().count().saturating_sub(1);
    hop.skipped = named.clone().take(dropped).map(|(hop, _)| 1 + hop.skipped).sum();
    match named.last() {
        // The queue was long already, whoever was slow before this task joined it.
        Some((last, _)) if last.woken_ns < wait.begin_ns + wait.ns() / 4 => {
            (hop.state, hop.skipped, kept) = (WakerState::Queued, 0, 0);
        }
        None => kept = kept.min(2),
        Some(_) => {}
    }
    hops(earlier).skip(dropped).take(kept).map(|(_, words)| words)
}

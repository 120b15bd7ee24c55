//! The last few things that kept a thread busy for long. A span that one of them delayed copies it
//! as its culprit: the holder of its lock, or the poll that held its worker.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::lane::{ACTIVITIES, ACTIVITY_WORDS, Frame, Lane, StackView};
use crate::format::history::cpu::{BLOCKED, CPU_RESOLUTION_NS, CpuSplit};
use crate::format::history::entry;
use crate::format::history::parts::{Blame, Culprit, PartList, kind, parts};
use crate::producer::file::history::details::{CULPRIT_WORDS, Path, Period};
use crate::producer::file::history::tallies::Role;

/// An activity's entry has these words, and then a thread's name and frames.
const HEAD_WORDS: usize = 9;
const STACK_WORDS: usize = CULPRIT_WORDS - Culprit::WORDS;
const _: () = assert!(1 + HEAD_WORDS + STACK_WORDS == ACTIVITY_WORDS);

pub(super) type CulpritParts = PartList<CULPRIT_WORDS>;

#[derive(Clone, Copy)]
pub(super) struct Activity {
    entry: &'static [AtomicU64; ACTIVITY_WORDS],
    pub(super) period: Period,
    /// The thread's total idle time when this ended.
    pub(super) idle_ns: u64,
    /// For time outside any poll, when the sync span around it began, or 0.
    pub(super) outer_begin_ns: u64,
    tid: u32,
    /// How many frames it has. 0 for time outside any poll.
    pub(super) frames: u32,
    cpu: CpuSplit,
}

impl Activity {
    fn read(entry: &'static [AtomicU64; ACTIVITY_WORDS]) -> Option<Self> {
        let mut head = [0; HEAD_WORDS];
        entry::read(entry, &mut head).then(|| {
            let [begin_ns, end_ns, idle_ns, outer_begin_ns, owner, cpu @ ..] = head;
            let (tid, frames) = (owner as u32, (owner >> 32) as u32);
            let period = Period { begin_ns, end_ns };
            Self { entry, period, idle_ns, outer_begin_ns, tid, frames, cpu }
        })
    }

    fn head(&self) -> [u64; HEAD_WORDS] {
        let Self { period: Period { begin_ns, end_ns }, idle_ns, outer_begin_ns, .. } = *self;
        let [running, blocked, preempted, off_cpu] = self.cpu;
        let owner = u64::from(self.tid) | u64::from(self.frames) << 32;
        [begin_ns, end_ns, idle_ns, outer_begin_ns, owner, running, blocked, preempted, off_cpu]
    }

    /// This activity as the culprit of a delay, unless it has been replaced since it was read.
    #[inline(never)]
    pub(super) fn blamed(&self, blame: Blame, delay_ns: u64, calls: u8) -> Option<CulpritParts> {
        let mut copy = [0; HEAD_WORDS + STACK_WORDS];
        let is_same = entry::read(self.entry, &mut copy) && copy[0] <= self.period.begin_ns;
        let stack = Some(&copy[HEAD_WORDS..]).filter(|_| is_same && copy[4] == self.head()[4])?;
        let (Period { begin_ns, end_ns }, mut out) = (self.period, PartList::new());
        let Self { tid, cpu, .. } = *self;
        Culprit { blame, tid, begin_ns, end_ns, delay_ns, calls, cpu }.write(&mut out);
        out.extend(&stack[..parts(stack).last()?.range().end]);
        Some(out)
    }
}

impl StackView {
    /// The activities of the thread that has the ring now, or had it last.
    pub(super) fn activities(self) -> impl Iterator<Item = Activity> {
        let tid = self.shared.tid.load(Relaxed);
        self.shared.activities.iter().filter_map(Activity::read).filter(move |done| done.tid == tid)
    }

    /// The deepest span that has ended and covers half of `period`.
    pub(super) fn activity_during(self, period: Period) -> Option<Activity> {
        let covers = |done: &Activity| done.period.within(period).ns() >= period.ns().div_ceil(2);
        self.activities()
            .filter(|done| done.frames > 0 && covers(done))
            .max_by_key(|done| done.frames)
    }
}

impl Lane {
    /// The period of each entry. Only this thread writes them, so they need no check.
    fn periods(&self) -> [Period; ACTIVITIES] {
        let word = |entry: &[AtomicU64], index: usize| entry[1 + index].load(Relaxed);
        (self.shared.activities.each_ref())
            .map(|entry| Period { begin_ns: word(entry, 0), end_ns: word(entry, 1) })
    }

    /// A quick test of whether any activity covers `least_ns` of `period`.
    pub(super) fn was_busy_in(&self, period: Period, least_ns: u64) -> bool {
        self.periods().iter().any(|busy| busy.within(period).ns() >= least_ns.max(1))
    }

    /// Writes an activity over the one at `index`, or else over the one that is most out of date.
    #[inline(never)]
    fn add_activity(&'static self, index: Option<usize>, mut new: Activity, frames: usize) {
        let periods = self.periods();
        let stalest = || (0..ACTIVITIES).min_by_key(|&at| periods[at].end_ns + periods[at].ns());
        new.entry = &self.shared.activities[index.or_else(stalest).unwrap_or(0)];
        let mut stack = PartList::<STACK_WORDS>::new();
        self.stack().write(&mut stack, frames, STACK_WORDS);
        let stack = stack.words().iter().copied();
        entry::write(new.entry, new.head().into_iter().chain(stack).chain([0]));
    }

    fn new_activity(&'static self, period: Period, frames: usize, cpu: CpuSplit) -> Activity {
        // Tasks that were held up resume soon, or else were not waiting for this.
        self.watch(period.end_ns, period.ns() / 4);
        Activity {
            entry: &self.shared.activities[0],
            period,
            idle_ns: self.own.idle.total_ns(),
            outer_begin_ns: 0,
            tid: self.shared.tid.load(Relaxed),
            frames: frames as u32,
            cpu,
        }
    }

    /// Remembers a slow sync span or poll that is ending.
    pub(super) fn add_frame_activity(&'static self, frame: Frame, end_ns: u64, cpu: CpuSplit) {
        let period = Period { begin_ns: frame.begin_ns, end_ns };
        let new = self.new_activity(period, frame.depth + 1, cpu);
        // A frame that did little but wait for one inside it is described by the inner one's stack.
        let fills = |inner: Period| inner.within(period).ns() >= period.ns() - period.ns() / 8;
        let entries = self.shared.activities.iter().zip(self.periods());
        let inner = entries
            .filter(|(_, inner)| fills(*inner))
            .filter_map(|(entry, _)| Activity::read(entry));
        match inner.filter(|inner| inner.frames > new.frames).min_by_key(|inner| inner.frames) {
            Some(Activity { entry, frames, .. }) => {
                entry::write(entry, Activity { frames, ..new }.head())
            }
            None => self.add_activity(None, new, frame.depth + 1),
        }
    }

    /// Remembers a time that the thread has so far been busy outside any poll.
    pub(super) fn add_unspanned(&'static self, period: Period, cpu: CpuSplit) {
        let stack = self.stack();
        let outer_begin_ns =
            stack.frames(stack.depth()).next_back().map_or(0, |frame| frame.begin_ns);
        let new = Activity { outer_begin_ns, ..self.new_activity(period, 0, cpu) };
        let is_same =
            |known: &Activity| known.frames == 0 && known.period.begin_ns == period.begin_ns;
        let mut known = self.shared.activities.iter().map(Activity::read);
        self.add_activity(known.position(|known| known.as_ref().is_some_and(is_same)), new, 0);
    }

    /// Tells the `sync.wait` span that ends next which thread held its lock the longest, and when.
    #[cfg(feature = "sync")]
    pub(crate) fn set_lock_holder(&self, tid: u32, hold: Period) {
        self.own.lock_holder.set((tid, hold));
    }

    /// Adds what the holder of the lock that this thread has waited for was doing.
    #[inline(never)]
    pub(super) fn add_lock_holder(&'static self, path: &mut Path) {
        self.lock_holder().iter().for_each(|holder| path.parts.extend(holder.words()));
    }

    fn lock_holder(&'static self) -> Option<CulpritParts> {
        let (tid @ 1.., hold) = self.own.lock_holder.take() else { return None };
        let blamed = |begin_ns, delay_ns| {
            let mut out = PartList::new();
            let (blame, end_ns, cpu) = (Blame::Holder, u64::MAX, CpuSplit::default());
            Culprit { blame, tid, begin_ns, end_ns, delay_ns, calls: 1, cpu }.write(&mut out);
            out
        };
        let Some(holder) = self.other_threads().find(|other| other.shared.tid.load(Relaxed) == tid)
        else {
            return Some(blamed(hold.begin_ns, hold.ns()));
        };
        // A span becomes an activity before it leaves the stack, so this order misses none.
        let mut open = None;
        let is_open = holder.copy_open_since(hold.middle_ns(), |frame| {
            let delay_ns = Period { begin_ns: frame.begin_ns, ..hold }.within(hold).ns();
            holder.write(
                open.insert(blamed(frame.begin_ns, delay_ns)),
                frame.depth + 1,
                STACK_WORDS,
            );
        });
        let overlap_ns = |done: &Activity| done.period.within(hold).ns();
        let longest = || {
            let spans = holder.activities().filter(|done| done.frames > 0 && !is_open);
            spans.filter(|done| overlap_ns(done) >= hold.ns() / 10).max_by_key(overlap_ns)
        };
        let done = holder.activity_during(hold).or_else(longest);
        let done = done.and_then(|done| done.blamed(Blame::Holder, overlap_ns(&done), 1));
        done.or(open.filter(|_| is_open)).or_else(|| {
            let mut out = blamed(hold.begin_ns, hold.ns());
            holder.write(&mut out, 0, STACK_WORDS);
            Some(out)
        })
    }

    /// Adds the span of another thread that covered most of `silence`, and ended closest to its end.
    /// Nothing records who wakes a thread, so this is evidence and not proof.
    #[inline(never)]
    pub(super) fn add_awaited(&'static self, path: &mut Path, event: u16, silence: Period) {
        let (ns, mut best_ns, start) = (silence.ns(), u64::MAX, path.parts.words().len());
        let covers = |period: Period| period.within(silence).ns() >= ns / 2;
        for other in self.other_threads().filter(|_| ns >= CPU_RESOLUTION_NS) {
            for done in other.activities().filter(|done| done.frames > 0 && covers(done.period)) {
                let distance_ns = done.period.end_ns.abs_diff(silence.end_ns);
                // Any busy thread ends some span at about the right time. Few also began it
                // when the silence did.
                let began_on_cue = done.period.begin_ns.abs_diff(silence.begin_ns) <= ns / 8;
                // A span that was itself blocked until after the silence was waiting too.
                let was_first = done.period.end_ns <= silence.end_ns || done.cpu[BLOCKED] < ns / 2;
                let is_closest = distance_ns < best_ns;
                if distance_ns > ns / if began_on_cue { 8 } else { 64 } || !was_first || !is_closest
                {
                    continue;
                }
                let delay_ns = done.period.within(silence).ns();
                let Some(culprit) = done.blamed(Blame::Awaited, delay_ns, 1) else { continue };
                // A thread in a span of the same name, or at a lock, was delayed too.
                let is_delayed =
                    parts(culprit.words()).filter(|part| part.kind == kind::FRAME).any(|part| {
                        part.value == u64::from(event)
                            || self.history.role(part.value as u16) == Role::LockWait
                    });
                if !is_delayed {
                    best_ns = distance_ns;
                    path.parts.remove(start..path.parts.words().len());
                    path.parts.extend(culprit.words());
                }
            }
        }
    }
}

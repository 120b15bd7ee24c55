//! What the other threads and tasks were doing while a span was slow.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::tools::Thread;
use rustc_hash::FxHashMap;

use crate::collections::ByKey;
use crate::cpu::RESOLUTION_NS;
use crate::explain::collect::breakdown::{Child, Context, FinishedSpan, Suspension};
use crate::explain::collect::payload::merged;
use crate::explain::collect::recent::{Recent, ThreadSlice};
use crate::explain::collect::threads::ThreadState;
use crate::explain::period::Period;
use crate::explain::report::{Activity, Label};
use crate::explain::role::Role;
use crate::spans::OpenSpans;

const MAX_OTHER_THREADS: usize = 4;

pub struct Surroundings<'a> {
    pub recent: &'a Recent,
    pub threads: &'a ByKey<ThreadState>,
    pub open_slices: Vec<ThreadSlice>,
    pub open: &'a OpenSpans,
}

impl Surroundings<'_> {
    /// Gives a context to each span in `finished` that may turn out to be the cause. The choice
    /// among them depends on what is typical, which is known only at the end.
    pub fn add_context(&self, finished: &FinishedSpan) {
        let significant_ns = finished.period.ns() / 16;
        // A path can also end here if the time is in many children, or in one without detail.
        let ends_path = |child: &Child| {
            child.ns - child.longest.as_ref().map_or(0, |_| child.longest_ns) >= significant_ns
        };
        let FinishedSpan { own_ns, breakdown, partial, .. } = finished;
        if *own_ns >= significant_ns || breakdown.children.iter().any(ends_path) || *partial {
            finished.context.get_or_init(|| Box::new(self.context(finished)));
        }
        finished.inner().for_each(|inner| self.add_context(inner));
    }

    fn context(&self, finished: &FinishedSpan) -> Context {
        let FinishedSpan { thread: own_thread, breakdown, period, own_ns, .. } = finished;
        let slices = self.recent.slices.iter().chain(&self.open_slices);
        let during = slices.filter(|slice| slice.period.overlap_ns(*period) > 0);
        let mut by_thread: FxHashMap<u32, Vec<&ThreadSlice>> = FxHashMap::default();
        for slice in during.filter(|slice| slice.thread.process == own_thread.process) {
            by_thread.entry(slice.thread.tid).or_default().push(slice);
        }
        let slices_of = |tid| by_thread.get(&tid).map_or(&[][..], Vec::as_slice);

        let is_wait = Role::of(&finished.event) == Role::LockWait;
        let fields = if is_wait { merged(&breakdown.fields) } else { None };
        let held = fields.and_then(|fields| self.recent.holder(own_thread, &fields, *period));
        let holder = held.map(|(tid, held)| {
            let mut threads = self.open.stacks().map(|(thread, _)| thread);
            let thread =
                threads.find(|thread| (thread.process, thread.tid) == (own_thread.process, tid));
            let unseen = || Activity::unseen(tid, thread, held.ns());
            // The holder's span may have done much else before it took the lock.
            Activity {
                blamed: held,
                cpu: None,
                ..activity(slices_of(tid), held).unwrap_or_else(unseen)
            }
        });
        let ended = breakdown.suspensions.iter().filter(|wait| wait.has_ended);
        let workers = ended.flat_map(|wait| wait.threads.iter().map(move |worker| (wait, worker)));
        let was_ready = |wait: &Suspension, held: &Activity| {
            !was_idle_after(slices_of(wait.threads[1].tid), held, wait.period)
        };
        let hogs = workers.clone().filter_map(|(wait, worker)| {
            hog(slices_of(worker.tid), wait).filter(|held| was_ready(wait, held))
        });
        let hog = hogs.max_by_key(|held| held.ns);
        let unspanned = workers.filter_map(|(wait, worker)| {
            self.unspanned(worker, wait.period).filter(|held| was_ready(wait, held))
        });
        let unspanned = unspanned.max_by_key(|held| held.ns);
        let worker = breakdown.suspensions.first().map(|wait| (wait.period, &wait.threads[1]));
        let was_worker_idle =
            worker.is_some_and(|(wait, worker)| was_idle_late(slices_of(worker.tid), wait));
        let worker = worker.and_then(|(_, worker)| self.threads.get(worker.ring));
        let records_parks = worker.is_some_and(|worker| worker.has_parked);

        let suspension = breakdown.suspensions.first().map(|wait| wait.period).unwrap_or_default();
        let longest =
            if breakdown.silence.ns() > suspension.ns() { breakdown.silence } else { suspension };
        let stall = if longest.ns() >= own_ns / 2 { longest } else { *period };
        // While an async span is suspended, its own thread counts as one of the others.
        let others =
            by_thread.iter().filter(|(tid, _)| **tid != own_thread.tid || stall == suspension);
        let others: Vec<_> = others.map(|(_, slices)| &slices[..]).collect();
        let awaited =
            (stall == breakdown.silence).then(|| awaited(&others, finished, stall)).flatten();
        let mut meanwhile: Vec<_> =
            others.iter().filter_map(|slices| activity(slices, stall)).collect();
        meanwhile.sort_by_key(|other| (other.idle, !other.gc, Reverse(other.fit), other.tid));
        let more_threads = meanwhile.len().saturating_sub(MAX_OTHER_THREADS);
        meanwhile.truncate(MAX_OTHER_THREADS);
        let sampled = |culprit| self.with_samples(culprit, own_thread.process);
        Context {
            holder: holder.map(sampled),
            hog: hog.map(sampled),
            unspanned: unspanned.map(sampled),
            was_worker_idle,
            records_parks,
            awaited,
            meanwhile,
            more_threads,
        }
    }

    fn with_samples(&self, culprit: Activity, process: usize) -> Activity {
        let (log, Period { begin_ns, end_ns }) = (&self.recent.samples, culprit.blamed);
        let samples = Some(Arc::new(log.during((process, culprit.tid), begin_ns..end_ns)));
        Activity { samples, lacks_samples: log.has_forgotten(begin_ns), ..culprit }
    }

    /// The time that a worker was busy outside any span, just before the end of `wait`.
    fn unspanned(&self, worker: &Rc<Thread>, wait: Period) -> Option<Activity> {
        let candidates = self.recent.unspanned.iter().filter(|busy| {
            (busy.process, busy.tid) == (worker.process, worker.tid)
                && busy.outer_begin_ns <= wait.begin_ns
                && busy.period.end_ns <= wait.end_ns
                && wait.end_ns - busy.period.end_ns < busy.period.overlap_ns(wait) / 4
        });
        let busy = candidates.max_by_key(|busy| busy.period.overlap_ns(wait))?;
        let activity = Activity::unseen(worker.tid, Some(worker), busy.period.overlap_ns(wait));
        let (period, blamed) = (busy.period, busy.period.within(wait));
        Some(Activity { state: busy.state, cpu: busy.cpu, period, blamed, ..activity })
    }
}

/// What one thread was doing during `period`: the deepest span that covers half of it, or else the
/// name that covers the most.
fn activity(slices: &[&ThreadSlice], period: Period) -> Option<Activity> {
    let overlap_ns = |slice: &ThreadSlice| slice.period.overlap_ns(period);
    let covering =
        slices.iter().filter(|slice| overlap_ns(slice) >= period.ns().div_ceil(2).max(1));
    let deepest = covering.max_by_key(|slice| slice.depth);
    let depth = deepest.map_or(0, |slice| slice.depth + 1);

    let mut by_name: FxHashMap<usize, (&ThreadSlice, u64, u64)> = FxHashMap::default();
    for &slice in slices.iter().filter(|slice| slice.depth == depth && overlap_ns(slice) > 0) {
        let (longest, ns, calls) = by_name.entry(slice.frame.event.key()).or_insert((slice, 0, 0));
        *ns = ns.saturating_add(overlap_ns(slice));
        *calls += 1;
        if overlap_ns(slice) > overlap_ns(longest) {
            *longest = slice;
        }
    }
    let most = by_name.into_values().max_by_key(|(longest, ns, _)| (*ns, longest.period.begin_ns));
    match (most, deepest) {
        (Some((longest, ns, calls)), _) if ns >= period.ns() / if depth > 0 { 2 } else { 10 } => {
            Some(Activity { ns, calls, ..Activity::of(longest, period) })
        }
        (_, deepest) => deepest.map(|slice| Activity::of(slice, period)),
    }
}

/// The long polls that a worker ran just before it resumed a suspended span.
///
/// A blocked worker runs no timers or I/O either, so the span need not have been woken yet. If the
/// worker did anything else for long after those polls, the span was not waiting for them.
fn hog(slices: &[&ThreadSlice], suspension: &Suspension) -> Option<Activity> {
    let wait = suspension.period;
    let delay_ns = suspension.scheduled_ns.filter(|&ns| ns >= wait.ns() / 8).unwrap_or(wait.ns());
    let mut polls: Vec<_> =
        slices.iter().filter(|poll| poll.period.end_ns <= wait.end_ns).collect();
    polls.retain(|poll| {
        poll.period.overlap_ns(wait) >= (delay_ns / 8).max(1) && !poll.is_in(Role::Idle)
    });
    polls.sort_by_key(|poll| Reverse(poll.period.end_ns));

    let (mut earlier, mut held_ns, mut calls) = (wait, 0, 0);
    let (mut longest, mut found) = (Period::default(), None);
    for poll in polls {
        if poll.period.end_ns > earlier.end_ns {
            continue;
        }
        let held = poll.period.within(wait);
        earlier.end_ns = held.begin_ns;
        held_ns += held.ns();
        calls += 1;
        if held.ns() > longest.ns() {
            longest = held;
        }
        if wait.end_ns - held.begin_ns - held_ns <= held_ns / 4 {
            found = Some((longest, held_ns, calls));
        }
    }
    let (longest, ns, calls) = found?;
    Some(Activity { ns, calls, ..activity(slices, longest)? })
}

/// Whether a worker slept between being `held` and the end of `wait`. The span was then not ready
/// to run, so holding the worker did not delay it.
fn was_idle_after(slices: &[&ThreadSlice], held: &Activity, wait: Period) -> bool {
    let after = Period { begin_ns: held.period.end_ns, ..wait };
    let parks = slices.iter().filter(|slice| slice.period.begin_ns >= after.begin_ns);
    let parks = parks.filter(|slice| slice.is_in(Role::Idle));
    let asleep_ns = parks.map(|park| park.period.overlap_ns(after).min(park.cpu.blocked_ns));
    asleep_ns.fold(0, u64::saturating_add) > RESOLUTION_NS + held.ns / 16
}

/// Whether a worker parked in the second half of `wait`. The very end does not count: tokio's
/// workers park to fire the timers that are overdue.
fn was_idle_late(slices: &[&ThreadSlice], wait: Period) -> bool {
    let late =
        Period { begin_ns: wait.end_ns - wait.ns() / 2, end_ns: wait.end_ns - wait.ns() / 16 };
    slices.iter().any(|slice| slice.period.overlap_ns(late) > 0 && slice.is_in(Role::Idle))
}

/// The span of another thread that covered most of `silence` and ended closest to its end. Nothing
/// records who wakes a thread, so this is evidence and not proof.
fn awaited(
    others: &[&[&ThreadSlice]],
    finished: &FinishedSpan,
    silence: Period,
) -> Option<Activity> {
    let distance_ns = |slice: &ThreadSlice| slice.period.end_ns.abs_diff(silence.end_ns);
    // A thread that spent the time in a span of the same name was delayed by the same cause.
    let is_alike = |slice: &&ThreadSlice| {
        slice.period.overlap_ns(silence) >= silence.ns() / 2
            && slice.frame.chain().any(|frame| frame.event.key() == finished.event.key())
    };
    let others = others.iter().filter(|slices| !slices.iter().any(is_alike));
    let candidates = others.flat_map(|slices| slices.iter().map(move |slice| (*slices, *slice)));
    let candidates = candidates.filter(|(_, slice)| {
        // A span that was itself blocked until after the silence was waiting too.
        let was_first = slice.period.end_ns <= silence.end_ns;
        // Any busy thread ends some span at about the right time. Few also began it when
        // the silence did.
        let began_on_cue = slice.period.begin_ns.abs_diff(silence.begin_ns) <= silence.ns() / 8;
        slice.has_ended
            && distance_ns(slice) <= silence.ns() / if began_on_cue { 8 } else { 64 }
            && slice.period.overlap_ns(silence) >= silence.ns() / 2
            && (was_first || slice.cpu.blocked_ns < silence.ns() / 2)
            && !slice.is_in(Role::Idle)
            && !slice.is_in(Role::LockWait)
    });
    let (slices, closest) =
        candidates.min_by_key(|(_, slice)| (distance_ns(slice), slice.thread.tid))?;
    activity(slices, closest.period.within(silence))
}

impl Activity {
    fn of(slice: &ThreadSlice, period: Period) -> Self {
        let frames = slice.frame.chain();
        let mut path: Vec<_> =
            frames.map(|frame| Label::new(&frame.event, merged(&frame.fields))).collect();
        path.reverse();
        let ns = slice.period.overlap_ns(period);
        let cpu = slice.cpu.covering(slice.period.ns());
        Self {
            state: cpu.map(|cpu| cpu.state(0)),
            idle: slice.is_in(Role::Idle),
            gc: Role::of(&slice.frame.event) == Role::Phase,
            fit: ns.saturating_mul(100) / slice.period.ns().max(period.ns()).max(1),
            period: slice.period,
            cpu,
            blamed: slice.period.within(period),
            path,
            ..Self::unseen(slice.thread.tid, Some(&slice.thread), ns)
        }
    }

    /// The activity of a thread that was in no recorded span.
    fn unseen(tid: u32, thread: Option<&Rc<Thread>>, ns: u64) -> Self {
        let thread = thread.map(|thread| thread.name.clone());
        Self { tid, thread, ns, calls: 1, ..Self::default() }
    }
}

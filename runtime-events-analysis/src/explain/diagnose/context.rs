//! What the other threads and tasks were doing while a span was slow.

use std::cmp::Reverse;
use std::rc::Rc;

use runtime_events::tools::Thread;
use rustc_hash::FxHashMap;

use super::known::{LockWait, Role};
use super::payload::merged;
use super::report::{Activity, Label};
use super::threads::Threads;
use super::timeline::{Stint, Timeline};
use super::visit::Visit;
use super::window::Window;
use super::work::{Child, Suspension};

const MAX_OTHER_THREADS: usize = 4;

#[derive(Default)]
pub struct Context {
    /// Of the lock that it waited for.
    pub holder: Option<Activity>,
    /// The poll that kept its worker from it.
    pub hog: Option<Activity>,
    /// A span on another thread that ended as its longest pause did.
    pub awaited: Option<Activity>,
    pub meanwhile: Vec<Activity>,
    pub more_threads: usize,
}

pub struct Surroundings<'a> {
    timeline: &'a Timeline,
    open: &'a [Stint],
    threads: &'a Threads,
}

impl<'a> Surroundings<'a> {
    pub fn new(timeline: &'a Timeline, open: &'a [Stint], threads: &'a Threads) -> Self {
        Self { timeline, open, threads }
    }

    /// Gives a context to each span in `visit` that may turn out to be the cause. Which one is
    /// depends on what is typical, and that is known only at the end.
    pub fn investigate(&self, visit: &Visit) {
        let much_ns = visit.window.ns() / 16;
        // A path also ends where the time is in many children, or in one whose detail is gone.
        let ends_path = |child: &Child| {
            child.ns - child.longest.as_ref().map_or(0, |_| child.longest_ns) >= much_ns
        };
        if visit.own_ns >= much_ns || visit.work.children.iter().any(ends_path) || visit.partial {
            visit.context.get_or_init(|| Box::new(self.context(visit)));
        }
        visit.inner().for_each(|inner| self.investigate(inner));
    }

    fn context(&self, visit: &Visit) -> Context {
        let (me, work) = (&*visit.thread, &visit.work);
        let stints = self.timeline.stints().iter().chain(self.open);
        let during = stints.filter(|it| it.window.overlap_ns(visit.window) > 0);
        let mut by_thread: FxHashMap<u32, Vec<&Stint>> = FxHashMap::default();
        for stint in during.filter(|it| it.thread.process == me.process) {
            by_thread.entry(stint.thread.tid).or_default().push(stint);
        }
        let of = |tid| by_thread.get(&tid).map_or(&[][..], Vec::as_slice);

        let is_wait = Role::of(visit.event) == Role::LockWait;
        let wait = merged(&work.fields).filter(|_| is_wait).as_ref().map(LockWait::of);
        let turn =
            wait.and_then(|it| self.timeline.holder(me, it.address, it.holder, visit.window));
        let holder = turn.map(|(tid, turn)| {
            let unseen = || Activity::unseen(tid, self.threads.find(me.process, tid), turn.ns());
            activity(of(tid), turn).unwrap_or_else(unseen)
        });
        let hogs = work.suspensions.iter().flat_map(|suspension| {
            suspension.threads.iter().filter_map(|thread| hog(of(thread.tid), suspension))
        });
        let hog = hogs.max_by_key(|hog| hog.ns);

        let suspension = work.suspensions.first().map(|it| it.window).unwrap_or_default();
        let stalls = [work.pause, suspension].into_iter().filter(|it| it.ns() >= visit.own_ns / 2);
        let stall = stalls.max_by_key(|it| it.ns()).unwrap_or(visit.window);
        // While it is suspended, its own thread is one of the others.
        let others = by_thread.iter().filter(|(tid, _)| **tid != me.tid || stall == suspension);
        let others: Vec<_> = others.map(|(_, stints)| &stints[..]).collect();
        let awaited = (stall == work.pause).then(|| awaited(&others, visit, stall)).flatten();
        let mut meanwhile: Vec<_> = others.iter().filter_map(|it| activity(it, stall)).collect();
        meanwhile.sort_by_key(|it| (it.idle, !it.gc, Reverse(it.fit), it.tid));
        let more_threads = meanwhile.len().saturating_sub(MAX_OTHER_THREADS);
        meanwhile.truncate(MAX_OTHER_THREADS);
        Context { holder, hog, awaited, meanwhile, more_threads }
    }
}

/// What one thread was in during `window`: the deepest span that covers half of it, or else the
/// name that covers the most.
fn activity(stints: &[&Stint], window: Window) -> Option<Activity> {
    let overlap_ns = |stint: &Stint| stint.window.overlap_ns(window);
    let covering = stints.iter().filter(|it| overlap_ns(it) >= window.ns().div_ceil(2).max(1));
    let deepest = covering.max_by_key(|it| it.depth);
    let depth = deepest.map_or(0, |it| it.depth + 1);

    let mut by_name: FxHashMap<usize, (&Stint, u64, u64)> = FxHashMap::default();
    for &stint in stints.iter().filter(|it| it.depth == depth && overlap_ns(it) > 0) {
        let (longest, ns, calls) = by_name.entry(stint.frame.event.key()).or_insert((stint, 0, 0));
        (*ns, *calls) = (ns.saturating_add(overlap_ns(stint)), *calls + 1);
        if overlap_ns(stint) > overlap_ns(longest) {
            *longest = stint;
        }
    }
    let most = by_name.into_values().max_by_key(|(it, ns, _)| (*ns, it.window.begin_ns));
    match (most, deepest) {
        (Some((longest, ns, calls)), _) if ns >= window.ns() / if depth > 0 { 2 } else { 10 } => {
            Some(Activity { ns, calls, ..Activity::of(longest, window) })
        }
        (_, deepest) => deepest.map(|stint| Activity::of(stint, window)),
    }
}

/// The long polls that a worker ran just before it got round to a suspended span.
///
/// A worker that is held runs no timers and no I/O either, so the span need not have been woken
/// yet. If the worker went on to anything else for long, the span was not waiting for it.
fn hog(stints: &[&Stint], suspension: &Suspension) -> Option<Activity> {
    let gap = suspension.window;
    let delay_ns = suspension.scheduled_ns.filter(|&ns| ns >= gap.ns() / 8).unwrap_or(gap.ns());
    let mut polls: Vec<_> = stints.iter().filter(|it| it.window.end_ns <= gap.end_ns).collect();
    polls.retain(|it| it.window.overlap_ns(gap) >= (delay_ns / 8).max(1) && !is_idle(it));
    polls.sort_by_key(|it| Reverse(it.window.end_ns));

    let (mut since, mut held_ns, mut calls) = (gap, 0, 0);
    let (mut longest, mut found) = (Window::default(), None);
    for poll in polls {
        if poll.window.end_ns > since.end_ns {
            continue;
        }
        let held = poll.window.within(gap);
        (since.end_ns, held_ns, calls) = (held.begin_ns, held_ns + held.ns(), calls + 1);
        if held.ns() > longest.ns() {
            longest = held;
        }
        if gap.end_ns - held.begin_ns - held_ns <= held_ns / 4 {
            found = Some((longest, held_ns, calls));
        }
    }
    let (longest, ns, calls) = found?;
    Some(Activity { ns, calls, ..activity(stints, longest)? })
}

/// The span of another thread whose end came closest to the end of `pause`, having lasted for most
/// of it. Nothing records who wakes a thread, so this is evidence and not proof.
fn awaited(others: &[&[&Stint]], visit: &Visit, pause: Window) -> Option<Activity> {
    let distance_ns = |stint: &Stint| stint.window.end_ns.abs_diff(pause.end_ns);
    // A thread that spent the time in the same span was held up by the same thing.
    let is_alike = |it: &&Stint| {
        it.window.overlap_ns(pause) >= pause.ns() / 2
            && it.frame.chain().any(|frame| frame.event.key() == visit.event.key())
    };
    let others = others.iter().filter(|stints| !stints.iter().any(is_alike));
    let candidates = others.flat_map(|stints| stints.iter().map(move |it| (*stints, *it)));
    let candidates = candidates.filter(|(_, it)| {
        // One that was itself blocked until afterwards was waiting for this one, or with it.
        let was_first = it.window.end_ns <= pause.end_ns;
        it.has_ended
            && distance_ns(it) <= pause.ns() / 8
            && it.window.overlap_ns(pause) >= pause.ns() / 2
            && (was_first || it.cpu.blocked_ns < pause.ns() / 2)
            && !it.frame.chain().any(|it| matches!(Role::of(it.event), Role::Idle | Role::LockWait))
    });
    let (stints, closest) = candidates.min_by_key(|(_, it)| (distance_ns(it), it.thread.tid))?;
    activity(stints, closest.window.within(pause))
}

fn is_idle(stint: &Stint) -> bool {
    stint.frame.chain().any(|frame| Role::of(frame.event) == Role::Idle)
}

impl Activity {
    fn of(stint: &Stint, window: Window) -> Self {
        let frames = stint.frame.chain();
        let mut path: Vec<_> = frames.map(|it| Label::new(it.event, merged(&it.fields))).collect();
        path.reverse();
        let ns = stint.window.overlap_ns(window);
        let cpu = stint.cpu.covering(stint.window.ns());
        Self {
            state: cpu.map(|cpu| cpu.state(0)),
            idle: is_idle(stint),
            gc: Role::of(stint.frame.event) == Role::Phase,
            fit: ns.saturating_mul(100) / stint.window.ns().max(window.ns()).max(1),
            window: stint.window,
            path,
            ..Self::unseen(stint.thread.tid, Some(&stint.thread), ns)
        }
    }

    /// A thread that the rings show in no span.
    fn unseen(tid: u32, thread: Option<&Rc<Thread>>, ns: u64) -> Self {
        Self { tid, thread: thread.map(|it| it.name.clone()), ns, calls: 1, ..Self::default() }
    }
}

//! Follows one instance's extra time down to its cause.

use runtime_events::tools;

use super::peers::AllPeers;
use super::waits::{Waits, rules_out_hog};
use crate::cpu::{CpuState, RESOLUTION_NS};
use crate::explain::collect::breakdown::{Child, Context, FinishedSpan, KeptDetail};
use crate::explain::collect::payload::merged;
use crate::explain::collect::recent::Recent;
use crate::explain::collect::typical::Typical;
use crate::explain::report::{Activity, Cause, CauseKind, Label, Step};
use crate::explain::role::Role;
use crate::spans::{Outcome, SpanEvent};
use crate::wakes::{Source, Wait};

pub struct Diagnosis<'a> {
    pub path: Vec<Step>,
    /// The instances on `path` whose detail was kept. Only its last steps may have none.
    pub chain: Vec<&'a FinishedSpan>,
    pub cause: Cause,
    /// The event key of the last step.
    pub last_key: usize,
    /// The last step's longest wait, if that is its cause.
    pub wait: Option<Wait>,
    /// The event key and the begin of each step that is known only from a wake.
    pub awaited: Vec<(usize, u64)>,
    /// Whether the path ends in a call to a service whose request was not found.
    pub unjoined_client: bool,
    /// The duration of that request, if it was found and is too short to explain the call.
    pub quick_remote_ns: Option<u64>,
}

impl<'a> Diagnosis<'a> {
    /// The start of `chain`, up to the first link to another task or service.
    pub fn own_task(&self) -> &[&'a FinishedSpan] {
        let linked = self.path.iter().position(|step| step.link.is_some());
        &self.chain[..linked.unwrap_or(usize::MAX).min(self.chain.len())]
    }
}

/// Where most of a span's extra time is.
enum ExtraTime<'a> {
    Own,
    Child(&'a Child),
    /// In calls that were too short for the history to keep, most of them of this span.
    ShortCalls(&'a SpanEvent, u64),
    /// In children whose names were dropped, or in a gap.
    Unknown(CauseKind, u64),
}

/// Compares `root` with a peer that takes `typical_ns`. Given 0, it follows the most time.
pub fn diagnose<'a>(
    root: &'a FinishedSpan,
    typical_ns: u64,
    peers: &mut AllPeers<'_>,
    recent: &Recent,
    waits: &mut Waits<'_>,
) -> Diagnosis<'a> {
    let (mut current, mut typical) = (root, peers.of(root).typical(typical_ns));
    let (mut path, mut chain) = (vec![step(root, &typical)], vec![root]);
    let (mut last_key, mut wait) = (root.event.key(), None);
    let (kind, ns, by) = loop {
        let extra_time = match &current.kept {
            Some(kept) => follow_kept(current, kept),
            None => locate_extra_time(current, &typical),
        };
        // The writer chose its path by what it then took for typical, which may have been wrong.
        let excess_ns = current.period.ns().saturating_sub(typical.ns);
        let is_judged = current.kept.is_some() && typical.ns > 0 && excess_ns >= typical.ns / 2;
        let is_too_little = |ns: u64| is_judged && ns < excess_ns / 4;
        let unexplained = (CauseKind::Lost, excess_ns, None);
        let child = match extra_time {
            ExtraTime::ShortCalls(event, ns) => {
                last_key = event.key();
                path.push(Step { label: Label::new(event, None), total_ns: ns, ..Step::default() });
                break (CauseKind::Calls, ns, None);
            }
            ExtraTime::Own if is_too_little(current.own_ns) => break unexplained,
            ExtraTime::Own => {
                wait = waits.of(current);
                break own_cause(
                    current,
                    &typical,
                    recent,
                    wait.as_ref().map(|wait| (wait, &*waits)),
                );
            }
            ExtraTime::Unknown(kind, ns) => break (kind, ns, None),
            ExtraTime::Child(child) => child,
        };
        let (typical_calls, typical_ns) = typical_children(current, child, &typical, peers);
        if is_too_little(child.ns.saturating_sub(typical_ns)) {
            break unexplained;
        }
        last_key = child.event.key();
        let each_ns = typical_ns / typical_calls.max(1);
        let extra_ns = child.ns.saturating_sub(typical_ns);
        // Following a branching recursion would leave half of the time behind at each level.
        let is_recursion = chain.iter().any(|outer| outer.event.key() == child.event.key());
        let enough_ns = if is_recursion { extra_ns / 8 * 7 } else { extra_ns / 2 };
        let one_explains = child.longest_ns.saturating_sub(each_ns) >= enough_ns;
        let role = Role::of(&child.event);
        // A few more calls than usual do not explain calls that each took far longer than usual.
        let extra_calls_ns = child.calls.saturating_sub(typical_calls).saturating_mul(each_ns);
        let count_explains = typical_calls == 0 || is_recursion || extra_calls_ns >= extra_ns / 4;
        let are_too_many = !one_explains
            && child.calls >= 2 * typical_calls
            && count_explains
            && role != Role::LockWait;
        let all = |longest: Step| Step {
            calls: child.calls,
            total_ns: child.ns,
            longest_ns: child.longest_ns,
            typical_calls,
            typical_ns,
            ..longest
        };
        match child.longest.as_deref().filter(|_| !are_too_many) {
            Some(longest) => {
                current = longest;
                typical = peers.of(longest).typical(each_ns);
                path.push(all(step(current, &typical)));
                chain.push(current);
            }
            None => {
                path.push(all(Step { label: Label::new(&child.event, None), ..Step::default() }));
                let kind = match role {
                    Role::Phase => CauseKind::Gc,
                    _ if are_too_many => CauseKind::Calls,
                    _ => CauseKind::Unsampled,
                };
                break (kind, child.ns, None);
            }
        }
    };
    let last = &path[path.len() - 1].label;
    let hog_lock = by.as_ref().filter(|_| kind == CauseKind::Hog).and_then(|hog| hog.path.last());
    let lock = hog_lock.unwrap_or(last).lock.clone();
    Diagnosis {
        cause: Cause { kind, span: last.name.clone(), ns, lock, by, wait: None },
        path,
        chain,
        last_key,
        wait: wait.filter(|_| kind == CauseKind::Waiting),
        awaited: Vec::new(),
        unjoined_client: false,
        quick_remote_ns: None,
    }
}

/// The writer has chosen the path already.
fn follow_kept<'a>(current: &'a FinishedSpan, kept: &'a KeptDetail) -> ExtraTime<'a> {
    let (children_ns, short_ns) = (current.breakdown.children_ns, kept.cause.short_calls_ns);
    let is_in_short_calls = short_ns >= RESOLUTION_NS && short_ns > current.own_ns / 2;
    match (current.breakdown.children.first(), &kept.short_call) {
        (Some(child), _) => ExtraTime::Child(child),
        _ if kept.cause.has(tools::Cause::LOST) => {
            ExtraTime::Unknown(CauseKind::Lost, current.period.ns())
        }
        _ if kept.cause.has(tools::Cause::SPREAD) => {
            ExtraTime::Unknown(CauseKind::Spread, children_ns)
        }
        (_, Some(event)) if is_in_short_calls => {
            ExtraTime::ShortCalls(event, short_ns.min(current.own_ns))
        }
        _ if is_in_short_calls => {
            ExtraTime::Unknown(CauseKind::Spread, short_ns.min(current.own_ns))
        }
        _ => ExtraTime::Own,
    }
}

/// The number and the time of `child`'s calls in an ordinary instance of `parent`.
fn typical_children(
    parent: &FinishedSpan,
    child: &Child,
    typical: &Typical,
    peers: &AllPeers<'_>,
) -> (u64, u64) {
    let kept =
        child.longest.as_deref().and_then(|longest| Some((longest, longest.kept.as_ref()?.calls)));
    match kept.filter(|_| typical.ns > 0) {
        // The writer's figure is a recent mean, which may be above the parent's median.
        Some((_, calls)) if calls.typical_count > 0 => (
            calls.typical_count,
            calls.typical_ns.min(typical.ns.saturating_mul(calls.typical_count)),
        ),
        // The writer follows only slow children, so the totals must show the short ones.
        Some((longest, _)) if !typical.has_instances() => {
            let [outer, inner] =
                [parent, longest].map(|span| peers.lifetimes.of(span).map(|found| found.1));
            let ratio = outer.zip(inner).map(|(outer, inner)| {
                let in_others = inner.count.saturating_sub(child.calls);
                (in_others as f64 / outer.count.saturating_sub(1).max(1) as f64, inner)
            });
            let usual = ratio.map(|(ratio, inner)| (ratio.round() as u64, inner.quantile(0.5)));
            // The child may have other parents too, so this is as many calls as fit.
            let calls = |(calls, each_ns): (u64, u64)| {
                calls.min((typical.ns + typical.ns / 8) / each_ns.max(1))
            };
            usual.map_or((0, 0), |usual| (calls(usual), calls(usual) * usual.1))
        }
        _ => typical.children(child.event.key()),
    }
}

fn locate_extra_time<'a>(current: &'a FinishedSpan, typical: &Typical) -> ExtraTime<'a> {
    let breakdown = &current.breakdown;
    let named_ns = breakdown.children.iter().map(|child| child.ns).fold(0, u64::saturating_add);
    let unnamed_ns = breakdown.children_ns.saturating_sub(named_ns);
    let lost_ns =
        current.period.ns().saturating_sub(current.own_ns.saturating_add(breakdown.children_ns));
    let children = breakdown.children.iter().map(|child| {
        let typical_ns = typical.children(child.event.key()).1;
        // Concurrent children can add up to more than their parent.
        (child.ns.saturating_sub(typical_ns).min(current.period.ns()), ExtraTime::Child(child))
    });
    let typical_children_ns = typical.ns.saturating_sub(typical.own_ns());
    let spread = ExtraTime::Unknown(CauseKind::Spread, unnamed_ns);
    let rest = [
        (unnamed_ns.saturating_sub(typical_children_ns), spread),
        (if current.partial { lost_ns } else { 0 }, ExtraTime::Unknown(CauseKind::Lost, lost_ns)),
        (current.own_ns.saturating_sub(typical.own_ns()), ExtraTime::Own),
    ];
    let largest = children.chain(rest).max_by_key(|(extra_ns, _)| *extra_ns);
    match largest.map_or(ExtraTime::Own, |(_, location)| location) {
        ExtraTime::Child(child) => {
            ExtraTime::Child(breakdown.children.iter().fold(child, decisive))
        }
        other => other,
    }
}

/// `other` if it ran beside `chosen` and decided when their parent could go on.
fn decisive<'a>(chosen: &'a Child, other: &'a Child) -> &'a Child {
    let only = |child: &'a Child| child.longest.as_deref().filter(|_| child.calls == 1);
    let Some((own, rival)) = only(chosen).zip(only(other)) else { return chosen };
    let is_rival_second = rival.period.end_ns > own.period.end_ns;
    let [first, second] = if is_rival_second { [own, rival] } else { [rival, own] };
    let times = |span: &FinishedSpan| (span.period.begin_ns, span.period.end_ns);
    match tools::second_decided(times(first), times(second), second.outcome == Outcome::Cancelled) {
        Some(has_second) if has_second == is_rival_second => other,
        _ => chosen,
    }
}

/// Why a span spent a long time outside its children.
fn own_cause(
    current: &FinishedSpan,
    typical: &Typical,
    recent: &Recent,
    wait: Option<(&Wait, &Waits<'_>)>,
) -> (CauseKind, u64, Option<Activity>) {
    let empty = Context::default();
    let context = current.context.get().map_or(&empty, |context| context);
    let extra_ns = current.own_ns.saturating_sub(typical.own_ns());
    let suspended_ns = current.own_ns - current.self_ns;
    match Role::of(&current.event) {
        Role::LockWait => return (CauseKind::Lock, current.own_ns, context.holder.clone()),
        Role::Phase => return (CauseKind::Gc, current.own_ns, None),
        _ => {}
    }
    if suspended_ns > 0 && current.self_ns < extra_ns / 2 {
        let runnable_ns = current.breakdown.runnable_ns.unwrap_or(0).min(suspended_ns);
        let explains = |held: &&Activity| held.ns >= extra_ns / 2;
        let wait = wait.filter(|(wait, _)| wait.hop.waited_ns >= extra_ns / 2);
        // The worker that serves timers and sockets need not be the one that then runs the span.
        let server = wait.and_then(|(wait, waits)| match &wait.source {
            Source::HeldWorker(worker) => Some(waits.activity(worker, wait)),
            _ => None,
        });
        let server = |has_spans| server.as_ref().filter(|held| held.path.is_empty() != has_spans);
        return match (
            context.hog.as_ref().filter(explains).or(server(true)),
            context.unspanned.as_ref().filter(explains).or(server(false)),
        ) {
            _ if runnable_ns < extra_ns / 2
                && wait.is_some_and(|(wait, _)| rules_out_hog(wait)) =>
            {
                (CauseKind::Waiting, suspended_ns, None)
            }
            // Whatever the worker was doing is not at fault if the worker itself had no CPU.
            (Some(held), _) | (_, Some(held)) if held.state == Some(CpuState::Preempted) => {
                (CauseKind::Own(CpuState::Preempted), held.ns, Some(held.clone()))
            }
            (Some(hog), _) => (CauseKind::Hog, hog.ns, Some(hog.clone())),
            (_, Some(worker)) => (CauseKind::Unspanned, worker.ns, Some(worker.clone())),
            _ if runnable_ns >= extra_ns / 2 => (CauseKind::Runnable, runnable_ns, None),
            _ if wait.is_none()
                && current.partial
                && seen_suspended_ns(current, recent) < extra_ns / 2 =>
            {
                (CauseKind::Lost, suspended_ns, None)
            }
            _ => (CauseKind::Waiting, suspended_ns, None),
        };
    }
    let cpu = current.breakdown.own_cpu.covering(current.self_ns);
    // A span that always sleeps and now also computes is slow because it computes.
    let is_usual_part_large = typical.own_ns() >= current.self_ns / 8;
    let extra_cpu = cpu.filter(|_| is_usual_part_large).map(|cpu| typical.extra_cpu(cpu));
    let cpu = extra_cpu.and_then(|cpu| cpu.covering(extra_ns)).or(cpu);
    let (kind, by) = match (cpu.map(|cpu| cpu.state(typical.own_ns())), &context.awaited) {
        (Some(CpuState::Blocked), Some(other)) if !waits_for_no_thread(current) => {
            (CauseKind::Thread, Some(other.clone()))
        }
        (state, _) => (state.map_or(CauseKind::Unsampled, CauseKind::Own), None),
    };
    (kind, current.self_ns, by)
}

/// Whether the stack samples show a sleep or a file, which no other thread's span can have ended.
fn waits_for_no_thread(current: &FinishedSpan) -> bool {
    let samples = current.breakdown.samples.iter();
    let mut hotspots = samples.flat_map(|samples| samples.hotspots(true, current.self_ns));
    hotspots.next().filter(|first| first.share > 0.5).and_then(|first| first.call).is_some_and(
        |call| {
            call.name.contains("sleep")
                || call.kind == "file" && !["flock", "fcntl"].contains(&&*call.name)
        },
    )
}

/// The time in the longest suspensions, except those in which polls may have been lost.
fn seen_suspended_ns(current: &FinishedSpan, recent: &Recent) -> u64 {
    let periods = current.breakdown.suspensions.iter().map(|suspension| suspension.period);
    let seen = periods.filter(|&period| !recent.any_lost(current.thread.process, period));
    seen.map(|period| period.ns()).fold(0, u64::saturating_add)
}

fn step(current: &FinishedSpan, typical: &Typical) -> Step {
    Step {
        total_ns: current.period.ns(),
        longest_ns: current.period.ns(),
        typical_calls: u64::from(typical.ns > 0),
        typical_ns: typical.ns,
        allocated_bytes: current.allocated_bytes,
        typical_allocated_bytes: current.allocated_bytes.and(typical.allocated_bytes()),
        label: Label::new(&current.event, merged(&current.breakdown.fields)),
        calls: 1,
        follows_gap: current.kept.as_ref().is_some_and(|kept| kept.follows_gap),
        link: None,
        typical_unknown: false,
    }
}

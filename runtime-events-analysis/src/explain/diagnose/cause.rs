//! Follows one instance's extra time down to its cause.

use crate::cpu::CpuState;
use crate::explain::collect::breakdown::{Child, Context, FinishedSpan};
use crate::explain::collect::payload::merged;
use crate::explain::collect::slowest::Slowest;
use crate::explain::collect::typical::Typical;
use crate::explain::report::{Activity, Cause, CauseKind, Label, Step};
use crate::explain::role::Role;

pub struct Diagnosis<'a> {
    pub path: Vec<Step>,
    /// The steps whose detail was kept: all, or all but the last.
    pub chain: Vec<&'a FinishedSpan>,
    pub cause: Cause,
}

/// Where most of a span's extra time is.
enum Place<'a> {
    Own,
    Child(&'a Child),
    /// In children that are not told apart, or in a gap.
    Unknown(CauseKind, u64),
}

/// Sets `root` against an instance that takes `typical_ns`. With 0, it follows the most time.
pub fn diagnose<'a>(root: &'a FinishedSpan, typical_ns: u64, names: &Slowest) -> Diagnosis<'a> {
    let (mut finished, mut typical) = (root, names.typical(root.key, typical_ns));
    let (mut path, mut chain) = (vec![step(root, typical)], vec![root]);
    let (kind, ns, by) = loop {
        let child = match place(finished, typical) {
            Place::Own => break own_cause(finished, typical),
            Place::Unknown(kind, ns) => break (kind, ns, None),
            Place::Child(child) => child,
        };
        let (typical_calls, typical_ns) = typical.children(child.event.key());
        let each_ns = typical_ns / typical_calls.max(1);
        let extra_ns = child.ns.saturating_sub(typical_ns);
        // A recursion that branches would lose half of the time at each of many steps.
        let is_recursion = chain.iter().any(|outer| outer.event.key() == child.event.key());
        let enough_ns = if is_recursion { extra_ns / 8 * 7 } else { extra_ns / 2 };
        let one_explains = child.longest_ns.saturating_sub(each_ns) >= enough_ns;
        let role = Role::of(&child.event);
        let are_too_many =
            !one_explains && child.calls >= 2 * typical_calls && role != Role::LockWait;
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
                (finished, typical) = (longest, names.typical(longest.key, each_ns));
                path.push(all(step(finished, typical)));
                chain.push(finished);
            }
            None => {
                path.push(all(bare_step(Label::new(&child.event, None))));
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
    Diagnosis { cause: Cause { kind, span: last.name.clone(), ns, lock, by }, path, chain }
}

fn place<'a>(finished: &'a FinishedSpan, typical: Typical<'_>) -> Place<'a> {
    let breakdown = &finished.breakdown;
    let named_ns = breakdown.children.iter().map(|child| child.ns).fold(0, u64::saturating_add);
    let unnamed_ns = breakdown.children_ns.saturating_sub(named_ns);
    let lost_ns =
        finished.period.ns().saturating_sub(finished.own_ns.saturating_add(breakdown.children_ns));
    let children = breakdown.children.iter().map(|child| {
        let typical_ns = typical.children(child.event.key()).1;
        // Children that ran side by side add up to more than their parent.
        (child.ns.saturating_sub(typical_ns).min(finished.period.ns()), Place::Child(child))
    });
    let typical_children_ns = typical.ns.saturating_sub(typical.own_ns());
    let rest = [
        (
            unnamed_ns.saturating_sub(typical_children_ns),
            Place::Unknown(CauseKind::Spread, unnamed_ns),
        ),
        (if finished.partial { lost_ns } else { 0 }, Place::Unknown(CauseKind::Lost, lost_ns)),
        (finished.own_ns.saturating_sub(typical.own_ns()), Place::Own),
    ];
    children.chain(rest).max_by_key(|(extra_ns, _)| *extra_ns).map_or(Place::Own, |(_, it)| it)
}

/// Why a span's time in no child was long.
fn own_cause(finished: &FinishedSpan, typical: Typical<'_>) -> (CauseKind, u64, Option<Activity>) {
    let empty = Context::default();
    let context = finished.context.get().map_or(&empty, |context| context);
    let extra_ns = finished.own_ns.saturating_sub(typical.own_ns());
    let suspended_ns = finished.own_ns - finished.self_ns;
    match Role::of(&finished.event) {
        Role::LockWait => return (CauseKind::Lock, finished.own_ns, context.holder.clone()),
        Role::Phase => return (CauseKind::Gc, finished.own_ns, None),
        _ => {}
    }
    if suspended_ns > 0 && finished.self_ns < extra_ns / 2 {
        let runnable_ns = finished.breakdown.runnable_ns.unwrap_or(0).min(suspended_ns);
        return match &context.hog {
            Some(hog) if hog.ns >= extra_ns / 2 => (CauseKind::Hog, hog.ns, Some(hog.clone())),
            _ if runnable_ns >= extra_ns / 2 => (CauseKind::Runnable, runnable_ns, None),
            _ if finished.partial && finished.breakdown.suspensions.is_empty() => {
                (CauseKind::Lost, suspended_ns, None)
            }
            _ => (CauseKind::Waiting, suspended_ns, None),
        };
    }
    let cpu = finished.breakdown.own_cpu.covering(finished.self_ns);
    match (cpu.map(|cpu| cpu.state(typical.own_ns())), &context.awaited) {
        (Some(CpuState::Blocked), Some(other)) => {
            (CauseKind::Thread, finished.self_ns, Some(other.clone()))
        }
        (Some(state), _) => (CauseKind::Own(state), finished.self_ns, None),
        (None, _) => (CauseKind::Unsampled, finished.self_ns, None),
    }
}

fn step(finished: &FinishedSpan, typical: Typical<'_>) -> Step {
    Step {
        total_ns: finished.period.ns(),
        longest_ns: finished.period.ns(),
        typical_calls: u64::from(typical.ns > 0),
        typical_ns: typical.ns,
        allocated_bytes: finished.allocated_bytes,
        typical_allocated_bytes: finished.allocated_bytes.and(typical.allocated_bytes()),
        ..bare_step(Label::new(&finished.event, merged(&finished.breakdown.fields)))
    }
}

fn bare_step(label: Label) -> Step {
    Step {
        label,
        calls: 1,
        total_ns: 0,
        longest_ns: 0,
        typical_calls: 0,
        typical_ns: 0,
        allocated_bytes: None,
        typical_allocated_bytes: None,
    }
}

//! Follows one instance's extra time down to its cause.

use super::context::Context;
use super::known::Role;
use super::names::Names;
use super::payload::merged;
use super::report::{Activity, Cause, Kind, Label, Step};
use super::typical::Typical;
use super::visit::Visit;
use super::work::Child;
use crate::analysis::cpu::State;

pub struct Diagnosis<'a> {
    pub path: Vec<Step>,
    /// The steps whose detail was kept: all, or all but the last.
    pub visits: Vec<&'a Visit>,
    pub cause: Cause,
}

/// Where most of a span's extra time is.
enum Place<'a> {
    Own,
    Child(&'a Child),
    /// In children that are not told apart, or in a gap.
    Unknown(Kind, u64),
}

/// Sets `root` against an instance that takes `typical_ns`. With 0, it follows the most time.
pub fn diagnose<'a>(root: &'a Visit, typical_ns: u64, names: &Names) -> Diagnosis<'a> {
    let (mut visit, mut typical) = (root, names.typical(root.key, typical_ns));
    let (mut path, mut visits) = (vec![step(root, typical)], vec![root]);
    let (kind, ns, by) = loop {
        let child = match place(visit, typical) {
            Place::Own => break own_cause(visit, typical),
            Place::Unknown(kind, ns) => break (kind, ns, None),
            Place::Child(child) => child,
        };
        let (typical_calls, typical_ns) = typical.children(child.event.key());
        let each_ns = typical_ns / typical_calls.max(1);
        let extra_ns = child.ns.saturating_sub(typical_ns);
        // A recursion that branches would lose half of the time at each of many steps.
        let is_recursion = visits.iter().any(|outer| outer.event.key() == child.event.key());
        let enough_ns = if is_recursion { extra_ns / 8 * 7 } else { extra_ns / 2 };
        let one_explains = child.longest_ns.saturating_sub(each_ns) >= enough_ns;
        let role = Role::of(child.event);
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
                (visit, typical) = (longest, names.typical(longest.key, each_ns));
                path.push(all(step(visit, typical)));
                visits.push(visit);
            }
            None => {
                path.push(all(bare_step(Label::new(child.event, None))));
                let kind = match role {
                    Role::Phase => Kind::Gc,
                    _ if are_too_many => Kind::Calls,
                    _ => Kind::Unsampled,
                };
                break (kind, child.ns, None);
            }
        }
    };
    let last = &path[path.len() - 1].label;
    let hog_lock = by.as_ref().filter(|_| kind == Kind::Hog).and_then(|hog| hog.path.last());
    let lock = hog_lock.unwrap_or(last).lock.clone();
    Diagnosis { cause: Cause { kind, span: last.name, ns, lock, by }, path, visits }
}

fn place<'a>(visit: &'a Visit, typical: Typical<'_>) -> Place<'a> {
    let work = &visit.work;
    let named_ns = work.children.iter().map(|child| child.ns).fold(0, u64::saturating_add);
    let unnamed_ns = work.children_ns.saturating_sub(named_ns);
    let lost_ns = visit.window.ns().saturating_sub(visit.own_ns.saturating_add(work.children_ns));
    let children = work.children.iter().map(|child| {
        let typical_ns = typical.children(child.event.key()).1;
        // Children that ran side by side add up to more than their parent.
        (child.ns.saturating_sub(typical_ns).min(visit.window.ns()), Place::Child(child))
    });
    let typical_children_ns = typical.ns.saturating_sub(typical.own_ns());
    let rest = [
        (unnamed_ns.saturating_sub(typical_children_ns), Place::Unknown(Kind::Spread, unnamed_ns)),
        (if visit.partial { lost_ns } else { 0 }, Place::Unknown(Kind::Lost, lost_ns)),
        (visit.own_ns.saturating_sub(typical.own_ns()), Place::Own),
    ];
    children.chain(rest).max_by_key(|(extra_ns, _)| *extra_ns).map_or(Place::Own, |(_, it)| it)
}

/// Why a span's time in no child was long.
fn own_cause(visit: &Visit, typical: Typical<'_>) -> (Kind, u64, Option<Activity>) {
    let empty = Context::default();
    let context = visit.context.get().map_or(&empty, |context| context);
    let extra_ns = visit.own_ns.saturating_sub(typical.own_ns());
    let suspended_ns = visit.own_ns - visit.self_ns;
    match Role::of(visit.event) {
        Role::LockWait => return (Kind::Lock, visit.own_ns, context.holder.clone()),
        Role::Phase => return (Kind::Gc, visit.own_ns, None),
        _ => {}
    }
    if suspended_ns > 0 && visit.self_ns < extra_ns / 2 {
        let runnable_ns = visit.work.runnable_ns.unwrap_or(0).min(suspended_ns);
        return match &context.hog {
            Some(hog) if hog.ns >= extra_ns / 2 => (Kind::Hog, hog.ns, Some(hog.clone())),
            _ if runnable_ns >= extra_ns / 2 => (Kind::Runnable, runnable_ns, None),
            _ if visit.partial && visit.work.suspensions.is_empty() => {
                (Kind::Lost, suspended_ns, None)
            }
            _ => (Kind::Waiting, suspended_ns, None),
        };
    }
    let cpu = visit.work.own_cpu.covering(visit.self_ns);
    match (cpu.map(|cpu| cpu.state(typical.own_ns())), &context.awaited) {
        (Some(State::Blocked), Some(other)) => (Kind::Thread, visit.self_ns, Some(other.clone())),
        (Some(state), _) => (Kind::Own(state), visit.self_ns, None),
        (None, _) => (Kind::Unsampled, visit.self_ns, None),
    }
}

fn step(visit: &Visit, typical: Typical<'_>) -> Step {
    Step {
        total_ns: visit.window.ns(),
        longest_ns: visit.window.ns(),
        typical_calls: u64::from(typical.ns > 0),
        typical_ns: typical.ns,
        allocated_bytes: visit.allocated_bytes,
        typical_allocated_bytes: visit.allocated_bytes.and(typical.allocated_bytes()),
        ..bare_step(Label::new(visit.event, merged(&visit.work.fields)))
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

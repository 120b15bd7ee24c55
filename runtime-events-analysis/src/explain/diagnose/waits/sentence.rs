//! A wait in words.

use runtime_events::tools::{Hop, ProcessInfo, WakerState};

use super::{Waits, cpu_state};
use crate::cpu::CpuState;
use crate::explain::phrases::{path, thread};
use crate::symbols::WaitKind;
use crate::units::{counted, duration};
use crate::wakes::{Source, Wait, Waker, wraps_waker};

/// Follows "waited 480 ms": "for a tokio Mutex, released by `refresh`, which …".
pub fn cause(wait: &Wait, waits: &Waits<'_>) -> String {
    let others = counted(wait.waiters_ahead, "other waiter");
    let what = wait.what().map(|what| format!("for {what}"));
    let clauses = match (&wait.source, wait.kind) {
        // A timeout wakes a task just as its own sleep does.
        (Source::Outside, Some(WaitKind::Timer)) if wait.hop.has(Hop::ONE_OF_SEVERAL) => {
            [what, Some("either a sleep or the timeout of another wait".into())]
        }
        (Source::Outside, None) if wait.hop.has(Hop::ONE_OF_SEVERAL) => {
            [what, Some("perhaps a timeout".into())]
        }
        (Source::Outside, _) => [what, None],
        (Source::HeldWorker(worker), _) if worker.spans.is_empty() => {
            [what, Some("whose worker was busy outside any span".into())]
        }
        (Source::HeldWorker(worker), _) => {
            [what, Some(format!("whose worker was held by {}", name(worker, waits)))]
        }
        (Source::Queue, _) => [
            what,
            Some(
                "at the back of a long queue, in which none of those who released it was slow"
                    .into(),
            ),
        ],
        (Source::Child { child, .. }, _) if child.spans.is_empty() => [what, None],
        (Source::Child { child, is_certain }, _) => {
            let sure = if *is_certain { "" } else { "probably " };
            [what.map(|what| format!("{sure}{what}")), Some(culprit(child, waits))]
        }
        (Source::Holder(holder), _) if wait.may_blame_a_waiter => {
            let (name, time) = (name(holder, waits), duration(holder.hop.state_ns));
            [
                what,
                Some(format!(
                    "behind {name}, which either held it through a wait of {time}, or queued until a timeout"
                )),
            ]
        }
        (Source::Holder(holder), _) if wait.waiters_ahead > 0 => {
            [what, Some(format!("behind {others} held up by {}", culprit(holder, waits)))]
        }
        (Source::Holder(holder), None) if holder.spans.is_empty() => [what, None],
        (Source::Holder(holder), kind) => {
            let verb = match kind {
                Some(WaitKind::Pool(_)) => "returned",
                Some(WaitKind::FullChannel) => "drained",
                Some(WaitKind::Message | WaitKind::Oneshot) => "sent",
                Some(WaitKind::Notify) => "notified",
                Some(_) => "released",
                None => "until it was woken",
            };
            [what, Some(format!("{verb} by {}", culprit(holder, waits)))]
        }
    };
    Vec::from_iter(clauses.into_iter().flatten()).join(", ")
}

fn name(waker: &Waker, waits: &Waits<'_>) -> String {
    match &waker.spans[..] {
        [] if waker.hop.has(Hop::NAMED) => "the first in the queue".into(),
        [] => {
            let thread = thread(waker.thread_name.as_deref(), waker.hop.tid);
            format!("code in no span, on thread {thread}")
        }
        _ => format!("`{}`", path(&waits.path(waker))),
    }
}

/// "`refresh`, which waited 400 ms for a timer"
fn culprit(waker: &Waker, waits: &Waits<'_>) -> String {
    let (name, time) = (name(waker, waits), duration(waker.hop.state_ns));
    let did = match (&waker.wait, waker.hop.state, cpu_state(waker.hop.state)) {
        (Some(wait), ..) => {
            let waited_ns = wait.hop.waited_ns.min(waker.hop.state_ns);
            format!("waited {} {}", duration(waited_ns), cause(wait, waits))
        }
        (_, WakerState::Suspended, _) => format!("was suspended for {time}"),
        (_, WakerState::Unscheduled, _) => format!("could not get a worker for {time}"),
        (.., Some(CpuState::Running)) => format!("ran on the CPU for {time}"),
        (.., Some(CpuState::Blocked)) => format!("blocked its thread for {time}"),
        (.., Some(CpuState::Preempted)) => format!("was preempted for most of {time}"),
        (.., Some(CpuState::OffCpu)) => format!("was off the CPU for most of {time}"),
        (.., None) => return name,
    };
    format!("{name}, which {did}")
}

/// What would show more of a wait, if anything.
pub fn next_step(wait: &Wait, waits: &Waits<'_>, process: &ProcessInfo) -> Option<String> {
    let kind = match (&wait.frames, wait.kind) {
        (Err(unnamed), _) => Some(format!("the kind of wait is not known: {unnamed}")),
        (Ok(_), None) if process.binary.is_none() => {
            Some("on Linux, the feature `stacks` would show what kind of wait it was".into())
        }
        (Ok(frames), None | Some(WaitKind::Permit)) if !frames.is_empty() => {
            let lacks_lines = frames.iter().all(|frame| frame.line.is_none());
            let advice =
                "`debug = \"line-tables-only\"` in the build's profile would tell the kinds apart";
            lacks_lines.then(|| advice.into())
        }
        _ => None,
    };
    let culprit = match &wait.source {
        Source::Queue => Some(
            "either the demand was too high, or a span kept some permits or a read lock all that time"
                .into(),
        ),
        _ => wait.waker().and_then(|waker| culprit_step(waker, wait, waits)),
    };
    let steps = Vec::from_iter(culprit.into_iter().chain(kind));
    (!steps.is_empty()).then(|| steps.join("; "))
}

fn culprit_step(waker: &Waker, wait: &Wait, waits: &Waits<'_>) -> Option<String> {
    const SPAWN: &str = "`runtime_events::sources::tokio::spawn`";
    let has_wakes = waker.spans.iter().any(|span| wraps_waker(&span.event));
    match (&waker.wait, waits.path(waker).last()) {
        (Some(inner), _) => culprit_step(inner.waker()?, inner, waits),
        (None, None) if wait.kind == Some(WaitKind::Task) => {
            Some(format!("a span in that task, or starting it with {SPAWN}, would name it"))
        }
        (None, None) => {
            wait.kind.map(|_| "a span around the code that woke it would name that code".into())
        }
        (None, Some(last)) if waker.hop.state == WakerState::Suspended && !has_wakes => {
            Some(format!(
                "starting the task of `{}` with {SPAWN} would show what that waited for, which may be the same thing",
                last.name
            ))
        }
        (None, Some(_)) => None,
    }
}

//! A finding in one sentence.

use crate::cpu::CpuState;
use crate::explain::phrases::{name, path, state, thread_of};
use crate::explain::report::{Activity, CauseKind, Finding};
use crate::spans::Outcome;
use crate::units::{count, counted, duration};

pub fn verdict(finding: &Finding) -> String {
    let instance = &finding.instance;
    let (name, time) = (name(&instance.label), duration(instance.duration_ns));
    let took = if instance.outcome == Outcome::Unfinished { "is unfinished after" } else { "took" };
    let against = match finding.typical_ns.map(duration) {
        Some(typical) if finding.slow => format!(" instead of {typical}"),
        Some(typical) => format!(", close to its typical {typical}"),
        None => String::new(),
    };
    format!("`{name}` {took} {time}{against}: {}.", cause(finding))
}

fn cause(finding: &Finding) -> String {
    let (cause, steps) = (&finding.cause, &finding.path);
    let (span, time) = (&cause.span, duration(cause.ns));
    let last = &steps[steps.len() - 1];
    // Where many children were all slow, the sentence describes the longest.
    let one_of = steps[1..].iter().find(|step| step.longest_ns < step.total_ns / 2);
    let subject = |index: usize| match (index, one_of) {
        (0, _) => "it".into(),
        (_, Some(many)) => format!(
            "{} to `{}` took {}, and in the longest `{}`",
            counted(many.calls, "call"),
            many.label.name,
            duration(many.total_ns),
            steps[index].label.name
        ),
        (_, None) => format!("`{}`", steps[index].label.name),
    };
    let last_span = subject(steps.len() - 1);
    let caller = steps.len().checked_sub(2);
    match (cause.kind, &cause.by) {
        (CauseKind::Own(CpuState::Running), _) => match finding.cpu {
            Some(cpu) if cpu.running_ns < cause.ns / 5 * 4 => {
                let away_ns = cause.ns - cpu.running_ns;
                let away =
                    if cpu.preempted_ns >= away_ns / 2 { "preempted" } else { "off the CPU" };
                let (running, rest) = (duration(cpu.running_ns), duration(away_ns));
                format!(
                    "{last_span} ran on the CPU for {running}, and was {away} for another {rest}"
                )
            }
            _ => format!("{last_span} ran on the CPU for {time}"),
        },
        (CauseKind::Own(CpuState::Blocked), _) | (CauseKind::Thread, None) => {
            format!("{last_span} was blocked for {time}, in a sleep, I/O or a wait")
        }
        (CauseKind::Own(CpuState::Preempted), _) => {
            format!(
                "{last_span} took {time}, mostly preempted: the thread was ready but had no CPU"
            )
        }
        (CauseKind::Own(CpuState::OffCpu), _) => format!(
            "{last_span} took {time}, mostly off the CPU; \
             the samples cannot tell blocked from preempted"
        ),
        (CauseKind::Unsampled, _) => {
            format!(
                "{last_span} spent {time} in its own code; no CPU samples show if it was blocked"
            )
        }
        (CauseKind::Thread, Some(other)) => format!(
            "{last_span} was blocked for {time}, probably waiting for thread {} to finish `{}`",
            thread_of(other),
            path(&other.path)
        ),
        (CauseKind::Lock, holder) => {
            let lock =
                cause.lock.as_ref().map_or("a lock".into(), |at| format!("the lock at {at}"));
            let held = holder.as_ref().map(held_by).unwrap_or_default();
            format!("{} waited {time} for {lock}{held}", subject(caller.unwrap_or(0)))
        }
        (CauseKind::Hog, Some(hog)) => {
            let how = match (&cause.lock, hog.state) {
                (Some(_), _) => ", waiting for that lock".into(),
                (None, Some(how)) => format!(", {}", state(how)),
                (None, None) => String::new(),
            };
            let others = match hog.calls {
                ..=1 => String::new(),
                calls => format!(" and {}", counted(calls - 1, "other long poll")),
            };
            format!(
                "{last_span} could not run for {time} while `{}`{others} held its worker{how}",
                path(&hog.path)
            )
        }
        (CauseKind::Runnable | CauseKind::Hog, _) => {
            format!(
                "{last_span} was runnable but not scheduled for {time}; no one long poll explains it"
            )
        }
        (CauseKind::Waiting, _) => {
            format!("{last_span} was suspended for {time}, waiting for what it awaits")
        }
        (CauseKind::Gc, _) if last.longest_ns < last.total_ns / 2 => {
            format!("the GC phase `{span}` ran {} times, for {time}", count(last.calls))
        }
        (CauseKind::Gc, _) => format!("the GC spent {time} in its phase `{span}`"),
        (CauseKind::Calls, _) => {
            let usual = match last.typical_calls {
                0 => String::new(),
                calls => format!(" instead of {}", count(calls)),
            };
            let caller = caller.filter(|&index| index > 0).map(|index| &steps[index].label.name);
            let caller = caller.map_or("it".into(), |name| format!("`{name}`"));
            format!("{caller} called `{span}` {} times{usual}, for {time}", count(last.calls))
        }
        (CauseKind::Spread, _) => {
            format!("{last_span} spent {time} in spans of many names, none standing out")
        }
        (CauseKind::Lost, _) => {
            format!("the cause is unknown, as records covering {time} were lost or discarded")
        }
    }
}

fn held_by(holder: &Activity) -> String {
    match &holder.path[..] {
        [] => format!(", held by thread {}", thread_of(holder)),
        spans => format!(", held by thread {} in `{}`", thread_of(holder), path(spans)),
    }
}

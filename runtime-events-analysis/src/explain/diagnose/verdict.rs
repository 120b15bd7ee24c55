//! A finding in one sentence.

use runtime_events::Value;
use runtime_events::tools::SLOW_NS;

use super::cause::Diagnosis;
use super::peers::ENOUGH_PEERS;
use super::waits::{Waits, sentence};
use crate::cpu::CpuState;
use crate::explain::phrases::{name, path, state, thread_of, title};
use crate::explain::report::{Activity, CauseKind, Finding, Link, LinkKind, Step};
use crate::explain::samples::{self, Sampled};
use crate::spans::Outcome;
use crate::units::{count, counted, duration};
use crate::wakes::wraps_waker;

/// What the records show beyond a finding's own fields.
pub struct Evidence {
    /// Whether the contents of the path's last span were kept.
    pub has_detail: bool,
    pub was_worker_idle: bool,
    pub records_parks: bool,
    pub records_wakes: bool,
    /// The descendant that may be all that keeps the path's last span open.
    pub kept_open_by: Option<String>,
    /// If the last span is from the history and had mostly short waits, how many polls it had.
    pub many_polls: Option<u64>,
    /// Whether the instance's peers are the routes that were past the history's limit on keys.
    pub has_other_routes: bool,
    /// What the last span's longest wait was for, and what would show more of it.
    pub wait: Option<(String, Option<String>)>,
    /// Whether the path's last span was cancelled, and whether any was.
    pub was_cancelled: bool,
    pub was_any_cancelled: bool,
    pub unjoined_client: bool,
    pub quick_remote_ns: Option<u64>,
    /// The stack samples of the cause's time.
    pub sampled: Option<Sampled>,
}

impl Evidence {
    pub fn of(diagnosis: &Diagnosis<'_>, waits: &Waits<'_>) -> Self {
        let leaf = diagnosis.chain[diagnosis.chain.len() - 1];
        let has_detail = diagnosis.path.len() == diagnosis.chain.len();
        let context = leaf.context.get();
        let own_task = diagnosis.own_task();
        let is_wrapped = own_task.len() == diagnosis.chain.len()
            && own_task.iter().any(|span| wraps_waker(&span.event));
        Self {
            has_detail,
            wait: diagnosis.wait.as_ref().map(|wait| {
                (sentence::cause(wait, waits), sentence::next_step(wait, waits, &leaf.thread.info))
            }),
            was_cancelled: has_detail && leaf.outcome == Outcome::Cancelled,
            was_any_cancelled: has_detail
                && diagnosis.chain.iter().any(|span| {
                    span.outcome == Outcome::Cancelled
                        && span.period.end_ns.abs_diff(leaf.period.end_ns) < leaf.period.ns() / 16
                }),
            unjoined_client: diagnosis.unjoined_client,
            quick_remote_ns: diagnosis.quick_remote_ns,
            has_other_routes: false,
            sampled: None,
            was_worker_idle: context.is_some_and(|context| context.was_worker_idle),
            records_parks: context.is_some_and(|context| context.records_parks),
            records_wakes: has_detail && (leaf.breakdown.runnable_ns.is_some() || is_wrapped),
            kept_open_by: leaf.kept_open_by.as_ref().map(|child| child.label().into()),
            many_polls: leaf
                .kept
                .as_ref()
                .map(|kept| kept.polls)
                .filter(|&polls| has_detail && polls > 1 && leaf.own_ns / polls < 2 * SLOW_NS),
        }
    }

    /// Whether the span was dropped in a wait whose wake would have been recorded.
    fn was_dropped(&self) -> bool {
        self.was_any_cancelled && self.records_wakes
    }

    /// Whether a suspended span is known not to have been ready to run.
    fn was_not_ready(&self) -> bool {
        self.was_worker_idle || self.records_wakes && self.records_parks
    }
}

pub fn verdict(finding: &Finding, evidence: &Evidence) -> String {
    let instance = &finding.instance;
    let title = title(&name(&instance.label), instance.route.as_deref());
    let took = if instance.outcome == Outcome::Unfinished { "is unfinished after" } else { "took" };
    let against = match finding.typical_ns.map(|ns| (ns, duration(ns))) {
        Some((_, typical)) if finding.slow => format!(" instead of {typical}"),
        Some((ns, typical)) if instance.duration_ns < ns / 4 * 3 => {
            format!(", less than its typical {typical}")
        }
        Some((_, typical)) => format!(", close to its typical {typical}"),
        None => String::new(),
    };
    let doubt = match finding.typical_ns {
        Some(_) if evidence.has_other_routes => {
            " The history has too few of its route, so it is compared with other routes.".into()
        }
        Some(_) if finding.count >= ENOUGH_PEERS => String::new(),
        Some(_) => {
            format!(
                " Only {} of its kind finished, too few to know what is typical.",
                finding.count
            )
        }
        None => " There is no other of its kind to compare it with.".into(),
    };
    let (time, cause) = (duration(instance.duration_ns), cause(finding, evidence));
    format!("{title} {took} {time}{against}: {}{cause}.{doubt}", links(&finding.path))
}

/// The user's span that awaited the step before `index`, if that is one of our clients.
fn awaiter(steps: &[Step], index: usize) -> usize {
    if steps[index].label.name == "http.client" { index.saturating_sub(1) } else { index }
}

fn subject_of(steps: &[Step], index: usize) -> String {
    match &steps[index] {
        _ if index == 0 => "it".into(),
        Step { link: Some(link), .. } if link.kind == LinkKind::Remote => "that request".into(),
        Step { link: Some(_), label, .. } if label.spawned_at.is_some() => "that task".into(),
        step => format!("`{}`", step.label.name),
    }
}

/// The start of the sentence for a path that goes through other tasks or services.
fn links(steps: &[Step]) -> String {
    let linked =
        steps.iter().enumerate().filter_map(|(at, step)| Some((at, step, step.link.as_ref()?)));
    let clause = |(index, step, link): (usize, &Step, &Link)| {
        let target = match (link.kind, &step.label.spawned_at) {
            (LinkKind::Remote, _) => format!(
                "`{}` in {} ({})",
                link.route.as_ref().unwrap_or(&step.label.name),
                link.program.as_deref().unwrap_or_default(),
                link.pid.unwrap_or_default()
            ),
            (_, Some(place)) => format!("the task spawned at {place}"),
            _ if index + 1 < steps.len() => format!("the spawned task `{}`", step.label.name),
            _ => "a spawned task".into(),
        };
        let (waiter, time) = (subject_of(steps, awaiter(steps, index - 1)), duration(link.ns));
        let sure = if link.certain { "" } else { ", probably" };
        format!("{waiter} waited {time}{sure} for {target}, where ")
    };
    linked.map(clause).collect()
}

/// What would show the cause, if the records leave it open.
pub fn next_step(finding: &Finding, evidence: &Evidence) -> Option<String> {
    const SPAWN: &str = "`runtime_events::sources::tokio::spawn` in place of `tokio::spawn`";
    const WATCH: &str = "the `rte watch` line below would keep all the records of the next one";
    let span = &finding.cause.span;
    Some(match finding.cause.kind {
        CauseKind::Unspanned | CauseKind::Runnable => {
            format!("{SPAWN} would show which tasks had the worker")
        }
        CauseKind::Lost if finding.instance.kept => WATCH.into(),
        CauseKind::Waiting if evidence.unjoined_client => {
            "if that service records too, giving its process as well would show its side".into()
        }
        CauseKind::Waiting if evidence.wait.is_some() => return evidence.wait.clone()?.1,
        CauseKind::Waiting if evidence.many_polls.is_some() => WATCH.into(),
        CauseKind::Waiting if evidence.kept_open_by.is_some() => {
            "`parent: None` on a span that is not awaited would let its parent close".into()
        }
        CauseKind::Waiting if fiber_wait(finding).is_some() => return None,
        CauseKind::Waiting if evidence.records_wakes => {
            format!("a span around each `.await` in `{span}` would show what it waited for")
        }
        CauseKind::Waiting if finding.path.iter().any(|step| step.link.is_some()) => {
            format!("{SPAWN} would show what that task waited for")
        }
        CauseKind::Waiting if evidence.records_parks => format!(
            "the layer `runtime_events::sources::tower::server()`, or {SPAWN}, would show what woke it"
        ),
        CauseKind::Waiting => "`runtime_events::sources::tokio::instrument(&mut builder)` would \
                               show whether its worker was idle or busy"
            .into(),
        CauseKind::Own(CpuState::Blocked | CpuState::OffCpu) => {
            format!(
                "a span around each call in `{span}` that may block would show which one did, if any"
            )
        }
        CauseKind::Thread => {
            "if they share a lock, `runtime_events::sources::sync::Mutex` would confirm it".into()
        }
        CauseKind::Lost => "a larger RUNTIME_EVENTS_RING_SIZE would keep more records".into(),
        _ => return None,
    })
}

fn cause(finding: &Finding, evidence: &Evidence) -> String {
    let (cause, steps) = (&finding.cause, &finding.path);
    let (span, time) = (&cause.span, duration(cause.ns));
    let last = &steps[steps.len() - 1];
    // Where many children were all slow, the sentence describes the longest.
    let one_of =
        steps[1..].iter().find(|step| step.calls > 1 && step.longest_ns < step.total_ns / 2);
    let subject = |index: usize| match (index, one_of) {
        (0, _) => "it".into(),
        (_, Some(many)) => format!(
            "{} to `{}` took {}, and in the longest `{}`",
            counted(many.calls, "call"),
            many.label.name,
            duration(many.total_ns),
            steps[index].label.name
        ),
        (_, None) => subject_of(steps, index),
    };
    let last_span = subject(steps.len() - 1);
    let caller = steps.len().checked_sub(2);
    // What the stack samples add to words that have `said` a state, or none.
    let found = |said| evidence.sampled.as_ref().map(|sampled| samples::clause(sampled, said));
    let place = |said| found(said).unwrap_or_default();
    let has_samples = finding.samples.as_ref().is_some_and(|samples| samples.samples > 0);
    match (cause.kind, &cause.by) {
        (CauseKind::Own(CpuState::Running), _) => match finding.cpu {
            Some(cpu) if cpu.running_ns < cause.ns / 5 * 4 => {
                let away_ns = cause.ns - cpu.running_ns;
                let away =
                    if cpu.preempted_ns >= away_ns / 2 { "preempted" } else { "off the CPU" };
                let (running, rest) = (duration(cpu.running_ns), duration(away_ns));
                match found(Some(CpuState::Running)) {
                    Some(place) => format!(
                        "{last_span} was {away} for {rest}, and ran on the CPU for {running}{place}"
                    ),
                    None => format!(
                        "{last_span} ran on the CPU for {running}, and was {away} for another {rest}"
                    ),
                }
            }
            _ => format!("{last_span} ran on the CPU for {time}{}", place(Some(CpuState::Running))),
        },
        (CauseKind::Own(CpuState::Blocked), _) | (CauseKind::Thread, None) => {
            let time = match finding.cpu {
                Some(cpu) if cpu.blocked_ns < cause.ns / 5 * 4 => {
                    format!("at least {} of {time}", duration(cpu.blocked_ns))
                }
                _ => time,
            };
            let vague = if has_samples { "" } else { ", in a sleep, I/O or a wait" };
            format!("{last_span} was blocked for {time}{vague}{}", place(Some(CpuState::Blocked)))
        }
        (CauseKind::Own(CpuState::Preempted), Some(_)) => {
            format!("its worker was preempted for {time}: the thread was ready but had no CPU")
        }
        (CauseKind::Own(CpuState::Preempted), None) => {
            format!(
                "{last_span} took {time}, mostly preempted: the thread was ready but had no CPU"
            )
        }
        (CauseKind::Own(CpuState::OffCpu), _) if has_samples => {
            format!("{last_span} took {time}, mostly off the CPU{}", place(None))
        }
        (CauseKind::Unsampled, _) if has_samples => {
            format!("{last_span} spent {time} in its own code{}", place(None))
        }
        (CauseKind::Own(CpuState::OffCpu), _) => format!(
            "{last_span} took {time}, mostly off the CPU; \
             the samples cannot tell blocked from preempted"
        ),
        (CauseKind::Unsampled, _) if !evidence.has_detail => format!(
            "{} to `{span}` took {time}; what happened inside was not kept",
            counted(last.calls, "call")
        ),
        (CauseKind::Unsampled, _) if finding.instance.kept => format!(
            "{last_span} spent {time} in its own code or in short calls; \
             no CPU samples show if it was blocked"
        ),
        (CauseKind::Unsampled, _) => {
            format!(
                "{last_span} spent {time} in its own code; no CPU samples show if it was blocked"
            )
        }
        (CauseKind::Thread, Some(other)) => format!(
            "{last_span} was blocked for {time}, probably waiting for thread {} to finish `{}`{}",
            thread_of(other),
            path(&other.path),
            if has_samples { place(None) } else { String::new() }
        ),
        (CauseKind::Lock, holder) => {
            let lock =
                cause.lock.as_ref().map_or("a lock".into(), |at| format!("the lock at {at}"));
            // Unlocking is not recorded, so the last reader may have left before the others.
            let shared = last.label.fields.as_ref().and_then(|fields| fields.get("shared"));
            let sure = if shared == Some(&Value::Bool(true)) { "probably " } else { "" };
            let held = holder.as_ref().map(|holder| format!(", {sure}{}", held_by(holder)));
            let mut held = held.unwrap_or_default();
            if has_samples {
                let ns = finding.samples.as_ref().map_or(0, |samples| samples.measured_ns);
                held += &format!(" for {}{}", duration(ns), place(None));
            }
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
                "{last_span} could not run for {time} while `{}`{others} held its worker{how}{}",
                path(&hog.path),
                place(hog.state.filter(|_| cause.lock.is_none()))
            )
        }
        (CauseKind::Unspanned, worker) => {
            let said = worker.as_ref().and_then(|worker| worker.state);
            let how = said.map(|how| format!(", {}", state(how))).unwrap_or_default();
            format!("its worker was busy outside any span for {time}{how}{}", place(said))
        }
        (CauseKind::Runnable | CauseKind::Hog, _) => {
            format!(
                "{last_span} was runnable but not scheduled for {time}; no one long poll explains it"
            )
        }
        (CauseKind::Waiting, _) if cause.wait.is_some() => {
            let waiter = awaiter(steps, steps.len() - 1);
            let call = call(last).filter(|_| waiter + 1 < steps.len());
            let place = call.map(|call| format!(" in the call `{call}`"));
            waited(finding, evidence, (subject(waiter), place.unwrap_or_default()))
        }
        (CauseKind::Waiting, _) => match &evidence.kept_open_by {
            None if fiber_wait(finding).is_some() => {
                format!(
                    "{last_span} was suspended for {time}, {}",
                    fiber_wait(finding).unwrap_or_default()
                )
            }
            Some(child) => format!(
                "{last_span} has not run for {time}; it may be waiting, or it may have ended and \
                 be kept open only by `{child}`"
            ),
            None if evidence.many_polls.is_some() => format!(
                "{last_span} was suspended for {time} between {}; \
                 any short spans that it awaited were not kept",
                counted(evidence.many_polls.unwrap_or(0), "poll")
            ),
            None if evidence.was_dropped() => format!(
                "{last_span} had been waiting for {time} when it was cancelled; nothing had woken it"
            ),
            None if steps.iter().any(|step| step.link.is_some()) => {
                format!("{last_span} was suspended for {time}")
            }
            None if evidence.was_not_ready() => {
                format!("{last_span} was suspended for {time}, waiting for what it awaits")
            }
            None => format!(
                "{last_span} was suspended for {time}, for an unknown reason: \
                 it may have been waiting for what it awaits, or for a worker"
            ),
        },
        (CauseKind::Gc, _) if last.longest_ns < last.total_ns / 2 => {
            format!("the GC phase `{span}` ran {} times, for {time}", count(last.calls))
        }
        (CauseKind::Gc, _) => format!("the GC spent {time} in its phase `{span}`"),
        (CauseKind::Calls, _) => {
            let caller = caller.filter(|&index| index > 0).map(|index| &steps[index].label.name);
            let caller = caller.map_or("it".into(), |name| format!("`{name}`"));
            if last.calls == 0 {
                return format!(
                    "{caller} spent about {time} in many short calls, mostly to `{span}`"
                );
            }
            let usual = match last.typical_calls {
                0 => String::new(),
                calls => format!(" instead of {}", count(calls)),
            };
            format!("{caller} called `{span}` {} times{usual}, for {time}", count(last.calls))
        }
        (CauseKind::Spread, _) => {
            format!("{last_span} spent {time} in spans of many names, none standing out")
        }
        (CauseKind::Lost, _) if finding.instance.kept => {
            format!("the cause is unknown, as the history did not keep where {time} of it went")
        }
        (CauseKind::Lost, _) => {
            format!("the cause is unknown, as records covering {time} were lost or discarded")
        }
    }
}

fn text_field<'a>(step: &'a Step, name: &str) -> Option<&'a str> {
    step.label.fields.as_ref()?.get(name)?.as_str()
}

/// `GET example.com/rates`, from the fields of an `http.client` span.
fn call(step: &Step) -> Option<String> {
    let [method, host, path] =
        ["method", "host", "path"].map(|name| text_field(step, name).unwrap_or_default());
    (!method.is_empty()).then(|| format!("{method} {host}{path}"))
}

/// The longest wait of a span in an Eio fiber, from the fields that the span engine has given it.
fn fiber_wait(finding: &Finding) -> Option<String> {
    let last = finding.path.last()?;
    let clause = |field, start| text_field(last, field).map(|text| format!("{start} `{text}`"));
    let on = clause("waiting_on", " on").unwrap_or_default();
    let by = clause("held_by", ", held by").or_else(|| clause("woken_by", ", woken by"));
    Some(format!("{}{on}{}", clause("waiting_for", "longest in")?, by.unwrap_or_default()))
}

/// The clause for a wait whose wake was recorded.
fn waited(finding: &Finding, evidence: &Evidence, (subject, place): (String, String)) -> String {
    let (suspended_ns, what) =
        (finding.cause.ns, evidence.wait.as_ref().map_or("", |wait| &wait.0));
    let waited_ns = finding.cause.wait.as_ref().map_or(0, |wait| wait.ns.min(suspended_ns));
    let (all, longest) = (duration(suspended_ns), duration(waited_ns));
    let remote = evidence
        .quick_remote_ns
        .map(|ns| format!("; the request there took only {}", duration(ns)));
    let is_timer = finding.cause.wait.as_ref().is_some_and(|wait| wait.kind == Some("timer"));
    let clause = match () {
        () if evidence.was_cancelled && is_timer => {
            format!("{subject} waited {longest}{place}, until a timeout cancelled it")
        }
        // The wake was another branch's, so it does not say what this span waited for.
        () if evidence.was_cancelled => {
            format!("{subject} was cancelled{place} after its task had waited {longest} {what}")
        }
        () if waited_ns < suspended_ns / 2 => format!(
            "{subject} was suspended{place} for {all} in several waits, the longest {longest} {what}"
        ),
        () => format!("{subject} waited {longest}{place} {what}"),
    };
    clause + &remote.unwrap_or_default()
}

fn held_by(holder: &Activity) -> String {
    match &holder.path[..] {
        [] => format!("held by thread {}", thread_of(holder)),
        spans => format!("held by thread {} in `{}`", thread_of(holder), path(spans)),
    }
}

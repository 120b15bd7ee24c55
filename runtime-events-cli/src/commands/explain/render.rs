//! Prints the report of `rte explain`: for each cause, a verdict and then the evidence.

use std::io::{self, Write};

use runtime_events_analysis::Outcome;
use runtime_events_analysis::explain::phrases::{
    MAX_VALUE_CHARS, age, label, label_within, path_within, shortened, state, thread, thread_of,
};
use runtime_events_analysis::explain::{
    Activity, AsyncTime, CauseKind, CpuTime, Finding, Instance, LinkKind, Report, Step, Wait,
};

use super::samples;
use crate::input::{SlowSpan, write_coverage};
use crate::os::HAS_NATIVE_STACKS;
use crate::term::advice::HIDDEN_SPANS;
use crate::term::units::{bytes, count, counted, duration, utc};
use crate::term::{Cell, Escaped, Output, Table, process_title, style};

/// For a longer path, only the first and last steps are shown.
const MAX_STEPS: usize = 12;
const MAX_FRAMES: usize = 3;
const EVIDENCE_COLUMN: usize = 13;

/// With `--where`, `wanted_of_where` names what it had to pick, such as "span".
pub fn write(
    out: &mut Output,
    report: &Report,
    (has_spans, has_window): (bool, bool),
    wanted_of_where: Option<&str>,
) -> io::Result<()> {
    match report.instances {
        _ if !report.findings.is_empty() => {}
        0 if wanted_of_where.is_some() => writeln!(
            out,
            "`--where` picked no {}{}, so there is nothing to explain. `rte dump` with the same \
             `--where` shows what it picked.",
            Escaped(wanted_of_where.unwrap_or_default()),
            if has_window { " in the time window" } else { "" }
        )?,
        0 if report.coverage.as_ref().is_some_and(|covered| covered.has_loss_with_history()) => {
            writeln!(
                out,
                "Nothing stands out among the incidents that the history has kept. `--span NAME` \
                 shows where a span's time goes; `rte stats --lifetime` lists names."
            )?
        }
        0 if has_window => writeln!(out, "No span that was read or kept is in the time window.")?,
        0 if has_spans => writeln!(
            out,
            "No span has finished, so there is nothing to explain. `rte stack` shows open spans."
        )?,
        0 => writeln!(
            out,
            "No span has finished or begun, so there is nothing to explain. \
             `rte list` shows which are switched on.\n{HIDDEN_SPANS}"
        )?,
        instances => writeln!(
            out,
            "Nothing stands out among {}: none took much more than twice the typical time for \
             its kind. `--span NAME` shows where a span's time goes; `rte stats` lists names.",
            counted(instances, "span instance")
        )?,
    }
    for (index, finding) in report.findings.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        writeln!(out, "{}\n", out.paint(style::HEADING, Escaped(&finding.verdict)))?;
        write_evidence(out, finding)?;
    }
    if report.more_findings > 0 {
        let more = counted(report.more_findings as u64, "smaller cause");
        let all = report.findings.len() + report.more_findings;
        writeln!(out, "\n{more} left out; `--top {all}` shows all.")?;
    }
    if !report.remarks.is_empty() {
        writeln!(out)?;
    }
    for remark in &report.remarks {
        writeln!(out, "{}", Escaped(&remark.text))?;
    }
    let first_kept = report.findings.iter().find(|finding| finding.instance.kept);
    let needs_stacks = (report.findings.iter())
        .any(|finding| finding.instance.kept && finding.cause.kind.is_shown_by_stacks());
    let slow = first_kept.map_or(SlowSpan::ANY, |finding| {
        let halfway_ns =
            (finding.instance.duration_ns / 2).saturating_add(finding.typical_ns.unwrap_or(0) / 2);
        SlowSpan { glob: &finding.event, limit_ns: halfway_ns, needs_stacks }
    });
    let from_history = "Findings from then are kept incidents: the slowest of those alike.";
    write_coverage(out, report.coverage.as_ref(), from_history, slow)
}

fn write_evidence(out: &mut Output, finding: &Finding) -> io::Result<()> {
    steps(finding).write(out)?;
    writeln!(out)?;
    let (brief, whole) = (evidence(finding), evidence_within(finding, usize::MAX));
    if brief != whole {
        out.note_cut();
    }
    let sections = if out.is_wide() { whole } else { brief };
    out.wrapping(EVIDENCE_COLUMN, |out| {
        sections.into_iter().try_for_each(|(heading, lines)| section(out, heading, lines))
    })
}

/// The lines under a finding's path, by heading. Some headings have none.
pub fn evidence(finding: &Finding) -> Vec<(&'static str, Vec<String>)> {
    evidence_within(finding, MAX_VALUE_CHARS)
}

/// Fields are cut to `max_chars`.
fn evidence_within(finding: &Finding, max_chars: usize) -> Vec<(&'static str, Vec<String>)> {
    let (by, value) = (finding.cause.by.as_ref(), |value| shortened(value, max_chars));
    let activity = |other| activity(other, finding.instance.kept, max_chars);
    let role = match finding.cause.kind {
        CauseKind::Lock => "holder",
        CauseKind::Hog => "hog",
        CauseKind::Unspanned | CauseKind::Own(_) => "worker",
        _ => "waited for",
    };
    let others = finding.meanwhile.iter().filter(|other| by.is_none_or(|by| by.tid != other.tid));
    let events = finding.events.iter().map(|event| match (event.count, &event.first) {
        (1, None) => event.name.clone(),
        (1, Some(first)) => format!("{} {}", event.name, value(first)),
        (times, None) => format!("{} ×{}", event.name, count(times)),
        (times, Some(first)) => format!("{} ×{}, first {}", event.name, count(times), value(first)),
    });
    let more = |number: u64, noun| (number > 0).then(|| format!("and {}", counted(number, noun)));
    let losses = [
        (
            finding.partial,
            "some of its records were lost or discarded: fields and children may be missing",
        ),
        (
            finding.meanwhile_partial && !finding.instance.kept,
            "records of other threads are missing from this time",
        ),
    ];

    let more_threads = more(finding.more_threads as u64, "other thread");
    let losses = losses.iter().filter(|(lost, _)| *lost).map(|(_, text)| text.to_string());
    let kept = "from the history, which has no siblings, events, short calls or other threads";
    let own_time = finding.cpu.map(|time| format!("{}: {}", finding.cause.span, cpu(time)));
    vec![
        ("began", vec![origin(&finding.instance)]),
        ("kind", vec![kind(finding)]),
        ("async", finding.async_time.iter().map(async_time).collect()),
        ("time", Vec::from_iter(shares(finding))),
        ("woken in", finding.cause.wait.iter().flat_map(frames).collect()),
        ("cpu", Vec::from_iter(own_time)),
        (role, Vec::from_iter(by.map(activity))),
        ("samples", finding.samples.iter().flat_map(samples::functions).collect()),
        ("stack", finding.samples.iter().flat_map(samples::stack).collect()),
        ("events", events.chain(more(finding.more_events, "other")).collect()),
        ("meanwhile", others.map(activity).chain(more_threads).collect()),
        ("likewise", finding.similar.iter().map(|other| similar(other, max_chars)).collect()),
        ("loss", losses.collect()),
        ("kept", Vec::from_iter(finding.instance.kept.then(|| kept.into()))),
        ("next step", Vec::from_iter(finding.next_step.as_deref().map(next_step))),
    ]
}

/// Writes `lines` with `heading` beside the first. Writes nothing if there are no lines.
fn section(
    out: &mut Output,
    heading: &str,
    lines: impl IntoIterator<Item = String>,
) -> io::Result<()> {
    let style = if heading == "loss" { style::WARNING } else { style::FAINT };
    for (index, line) in lines.into_iter().enumerate() {
        let heading = out.paint(style, if index == 0 { heading } else { "" });
        writeln!(out, "  {heading:<11}{}", Escaped(line))?;
    }
    Ok(())
}

fn steps(finding: &Finding) -> Table {
    let mut table = Table::new(&["  span", ">took", ">typical", ">allocated", ">typical"]);
    let elided = MAX_STEPS / 2..finding.path.len().saturating_sub(MAX_STEPS / 2);
    let mut indent = String::new();
    for (index, step) in finding.path.iter().enumerate() {
        if elided.contains(&index) && index > elided.start {
            continue;
        }
        indent.push_str("  ");
        if elided.contains(&index) {
            table.row([format!("{indent}… {}", counted(elided.len() as u64, "level")).into()]);
            continue;
        }
        let [whole, brief] = [label_within(&step.label, usize::MAX), label(&step.label)]
            .map(|label| format!("{indent}{}{label}", link_prefix(step)));
        table.row([
            Cell::styled(style::NAME, whole).brief(brief),
            match step.calls {
                0 => format!("{} in short calls", duration(step.total_ns)).into(),
                1 => duration(step.total_ns).into(),
                calls => time_in_calls(step.total_ns, calls).into(),
            },
            Cell::when(finding.slow && step.calls > 0 && !step.typical_unknown, typical(step)),
            step.allocated_bytes.map(bytes).unwrap_or_default().into(),
            step.typical_allocated_bytes.map(bytes).unwrap_or_default().into(),
        ]);
    }
    table
}

/// Says before a step's name that levels above it are missing, or where else it ran.
pub fn link_prefix(step: &Step) -> String {
    let gap = if step.follows_gap { "… " } else { "" };
    let link = step.link.as_ref().map_or(String::new(), |link| match link.kind {
        LinkKind::Remote => format!("in {}: ", link.program.as_deref().unwrap_or_default()),
        _ => "spawned: ".into(),
    });
    format!("{gap}{link}")
}

/// The whole duration in parts, for a finding whose time is not all in its own spans' table.
fn shares(finding: &Finding) -> Option<String> {
    let least_ns = finding.instance.duration_ns / 100;
    let (large, small): (Vec<_>, Vec<_>) =
        finding.shares.iter().rev().partition(|share| share.cause || share.ns >= least_ns);
    let named = large.iter().map(|share| match share.cause {
        true => format!("{} for the cause", duration(share.ns)),
        false => format!("{} elsewhere in {}", duration(share.ns), share.span),
    });
    let rest_ns: u64 = small.iter().map(|share| share.ns).sum();
    let rest = (rest_ns > 0).then(|| format!("{} for the rest", duration(rest_ns)));
    let is_wait =
        finding.cause.wait.is_some() || finding.path.iter().any(|step| step.link.is_some());
    is_wait.then(|| Vec::from_iter(named.chain(rest)).join(", "))
}

/// The waker's first frames outside the standard library.
fn frames(wait: &Wait) -> impl Iterator<Item = String> {
    let is_std = |frame: &&String| {
        let path = frame.trim_start_matches('<');
        ["core::", "std::", "alloc::"].iter().any(|start| path.starts_with(start))
            || frame.contains("/rustc/")
    };
    wait.frames.iter().filter(move |frame| !is_std(frame)).take(MAX_FRAMES).cloned()
}

fn typical(step: &Step) -> String {
    match step.typical_calls {
        0 => "absent".into(),
        1 if step.calls == 1 => duration(step.typical_ns),
        calls => time_in_calls(step.typical_ns, calls),
    }
}

fn time_in_calls(ns: u64, calls: u64) -> String {
    format!("{} in {}", duration(ns), counted(calls, "call"))
}

fn origin(instance: &Instance) -> String {
    let thread = thread(Some(&instance.thread), instance.tid);
    let process = process_title(&instance.program, instance.pid);
    format!("{} on thread {thread} of {process}{}", began(instance), outcome(instance))
}

fn kind(finding: &Finding) -> String {
    let rank = match finding.instance.outcome {
        _ if finding.count == 0 => "no finished instance".into(),
        Outcome::Unfinished => counted(finding.count, "finished instance"),
        _ if finding.count == 1 => "the only instance".into(),
        _ => format!("one of {} instances", count(finding.count)),
    };
    format!("{rank} of {}", finding.compared_with)
}

fn similar(instance: &Instance, max_chars: usize) -> String {
    let (time, name) = (duration(instance.duration_ns), label_within(&instance.label, max_chars));
    format!("{name}: {time} at {}{}", began(instance), outcome(instance))
}

fn began(instance: &Instance) -> String {
    let monotonic = || format!("{:.6} s after boot", instance.begin_ns as f64 / 1e9);
    let time = instance.begin_utc_ns.map_or_else(monotonic, utc);
    format!("{time} ({})", age(instance.age_ns, instance.age_at))
}

fn outcome(instance: &Instance) -> String {
    match instance.outcome {
        Outcome::Done => String::new(),
        other => format!(" [{}]", other.name()),
    }
}

fn next_step(step: &str) -> String {
    let is_unavailable = !HAS_NATIVE_STACKS && step.contains("stacks`");
    format!("{step}{}", if is_unavailable { " (native stacks need Linux)" } else { "" })
}

fn async_time(time: &AsyncTime) -> String {
    let (running, waiting) = (duration(time.running_ns), duration(time.waiting_ns));
    let rest = match time.runnable_ns.map(duration) {
        Some(runnable) => format!("runnable but not scheduled {runnable}, waiting {waiting}"),
        None => format!("waiting or runnable {waiting} (wakes are not recorded)"),
    };
    let polls = time.polls.map(|polls| format!(" in {}", counted(polls, "poll")));
    format!("{}: running {running}{}, {rest}", time.span, polls.unwrap_or_default())
}

fn cpu(cpu: CpuTime) -> String {
    let parts = [
        ("blocked", cpu.blocked_ns),
        ("preempted", cpu.preempted_ns),
        ("off the CPU for an unknown reason", cpu.off_cpu_ns),
    ];
    // A time shorter than the CPU sampling period is noise.
    let parts = parts.iter().filter(|(_, ns)| *ns >= 1_000_000);
    parts.fold(format!("running {}", duration(cpu.running_ns)), |text, (state, ns)| {
        format!("{text}, {state} {}", duration(*ns))
    })
}

fn activity(activity: &Activity, is_kept: bool, max_chars: usize) -> String {
    let path = |spans| path_within(spans, max_chars);
    let (thread, time) = (thread_of(activity), duration(activity.ns));
    let time = match activity.calls {
        ..=1 => time,
        calls => format!("at least {time} in {}", counted(calls, "span")),
    };
    let how = activity.state.map(|how| format!(", {}", state(how))).unwrap_or_default();
    match &activity.path[..] {
        [] if activity.state.is_some() => format!("{thread}: in no recorded span, {time}{how}"),
        [] if is_kept => format!("{thread}: in no span that was long enough to be kept"),
        [] => format!("{thread}: in no recorded span"),
        _ if activity.idle => format!("{thread}: idle, {time}"),
        spans if activity.gc => format!("{thread}: GC in {}, {time}", path(spans)),
        spans => format!("{thread}: {}, {time}{how}", path(spans)),
    }
}

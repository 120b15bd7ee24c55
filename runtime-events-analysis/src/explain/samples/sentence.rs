//! Stack samples in words, which claim no more than the number of samples bears out.

use super::summary::Sampled;
use crate::cpu::CpuState;
use crate::explain::phrases::state;
use crate::explain::report::{CauseKind, Finding, Samples};
use crate::native::{Amount, Hotspot, NoFunction, Unsampled};
use crate::units::{count, counted, duration};

/// With fewer samples, a sentence gives their numbers instead of a percentage.
const LEAST_FOR_PERCENT: u64 = 20;
/// With fewer, a percentage is "about" right.
const LEAST_FOR_PRECISION: u64 = 100;
const MAX_NAMED: usize = 3;

/// Follows "ran on the CPU for 400 ms" or "was blocked for 400 ms". Unless `said` is the state of
/// the samples, the clause names their state.
pub fn clause(sampled: &Sampled, said: Option<CpuState>) -> String {
    let report = &sampled.report;
    let other = report.other_state.as_ref().map(|other| {
        let (time, place) = (duration(other.ns), other.phrase());
        match other.state {
            CpuState::Blocked => {
                format!("; the thread was also blocked for at least {time} {place}")
            }
            _ => format!("; the thread also ran for about {time} {place}"),
        }
    });
    let doubt = match sampled.may_be_brief && report.samples > 0 && !report.sparse {
        true => "; that may mislead, as many threads were too brief to be sampled evenly",
        false => "",
    };
    format!("{}{doubt}{}", main_state(sampled, said), other.unwrap_or_default())
}

fn main_state(sampled: &Sampled, said: Option<CpuState>) -> String {
    let report = &sampled.report;
    let why = match &report.unsampled_reasons[..] {
        [] => String::new(),
        reasons => format!(": {}", Unsampled::explain(reasons)),
    };
    let is_said = said == Some(report.state);
    let how = if is_said { String::new() } else { format!("{} ", state(report.state)) };
    let is_whole = report.unsampled_ns == 0;
    if report.samples == 0 {
        return format!("; that time has no stack samples{why}");
    }
    let unsampled = format!("{} of it has no stack samples{why}", duration(report.unsampled_ns));
    if report.sparse {
        return format!("; {unsampled}; the rest is too little to name a function");
    }
    let part = |amount, place: &str| part(report, amount, &format!("{how}{place}"));
    let found = match (report.functions.first(), &sampled.leader) {
        (Some(first), _) if sampled.has_dominant => {
            let is_all = sampled.is_one_block && report.samples > 1;
            if is_all && is_whole && is_said {
                return format!(" {}", first.phrase());
            }
            part(amount(first), &first.phrase())
        }
        (_, Some((name, amount))) => part(*amount, &format!("in `{name}` and what it calls")),
        _ => {
            let named = report.functions.iter().take(MAX_NAMED);
            let parts = named.map(|hotspot| part(amount(hotspot), &hotspot.phrase()));
            let under = report.common_caller.as_ref().filter(|name| !name.ends_with("::main"));
            let under = under.map(|name| format!(" under `{name}`")).unwrap_or_default();
            format!("no one function{under} dominating: {}", Vec::from_iter(parts).join("; "))
        }
    };
    let with = if found.starts_with("no one") || !speaks_of_time(report) { "with " } else { "" };
    match report.unsampled_ns {
        0 => format!(", {with}{found}"),
        // Sampling began late.
        ns if report.sampled_ns > 0 && ns > report.measured_ns / 4 * 3 => {
            let later = report.functions.first().filter(|_| sampled.has_dominant);
            match later.map(Hotspot::phrase) {
                Some(place) => format!("; {unsampled}; after that it was mostly {how}{place}"),
                None => format!("; {unsampled}; after that, no one function dominated"),
            }
        }
        _ => format!(", {with}{found}; {unsampled}"),
    }
}

fn amount(hotspot: &Hotspot) -> Amount {
    Amount { samples: hotspot.samples, ns: hotspot.ns }
}

/// A blocked thread's sample covers the time that it stands for, where a running one's is a guess.
fn speaks_of_time(report: &Samples) -> bool {
    let is_blocked = report.state == CpuState::Blocked;
    report.sampled_ns > 0 && report.samples >= if is_blocked { 2 } else { LEAST_FOR_PERCENT }
}

/// "95% of it in `f`", or "3 of its 4 samples in `f`".
fn part(report: &Samples, amount: Amount, place: &str) -> String {
    if !speaks_of_time(report) {
        return match (amount.samples, report.samples) {
            (_, 1) => format!("its one sample {place}"),
            (2, 2) => format!("both its samples {place}"),
            (some, all) if some == all => format!("all its {} {place}", counted(all, "sample")),
            (some, all) => format!("{} of its {} {place}", count(some), counted(all, "sample")),
        };
    }
    if report.state == CpuState::Blocked {
        return format!("at least {} of it {place}", duration(amount.ns));
    }
    let first = &report.functions[0];
    let share = amount.ns as f64 * first.share / first.ns.max(1) as f64;
    let about = if report.samples < LEAST_FOR_PRECISION { "about " } else { "" };
    match (share * 20.0).round() as u64 * 5 {
        0 => format!("under 5% of it {place}"),
        100.. => format!("nearly all of it {place}"),
        percent => format!("{about}{percent}% of it {place}"),
    }
}

/// `usual` is the next step that the records alone suggest.
pub fn next_step(finding: &Finding, usual: Option<String>) -> Option<String> {
    let kind = finding.cause.kind;
    let stacks = match (finding.instance.kept, kind) {
        _ if !kind.is_shown_by_stacks() => None,
        (true, _) => Some("`--stacks`, as in the `rte watch` line below, would name the function"),
        (_, CauseKind::Own(CpuState::Running) | CauseKind::Hog | CauseKind::Unspanned) => {
            Some("`--stacks` would name the function")
        }
        _ => Some("`--stacks` would name the call and the function"),
    };
    let mut steps: Vec<&str> = Vec::new();
    match &finding.samples {
        None => steps.extend(stacks.into_iter().chain(usual.as_deref())),
        Some(samples) => {
            let reasons = &samples.unsampled_reasons;
            steps.extend(reasons.iter().filter_map(|reason| reason.remedy()));
            if samples.brief_threads > 0 && !reasons.contains(&Unsampled::BriefThreads) {
                steps.extend(Unsampled::BriefThreads.remedy());
            }
            steps.extend(naming_step(samples).filter(|_| !samples.sparse));
            if reasons.contains(&Unsampled::BeforeSampling) {
                steps.push("`rte watch --stacks` would sample the whole of the next one");
            }
            let is_named = samples.functions.first().is_some_and(|first| first.function.is_some());
            let is_answered = is_named && samples.unsampled_ns <= samples.sampled_ns;
            steps.extend(usual.as_deref().filter(|_| !is_answered || kind == CauseKind::Thread));
        }
    }
    (!steps.is_empty()).then(|| steps.join("; "))
}

/// What would give the heaviest samples a function.
fn naming_step(samples: &Samples) -> Option<&'static str> {
    // The standard library and the C library may have lines when the program has none.
    let mut files = samples.stack.iter().filter_map(|frame| frame.file.as_deref());
    let has_lines = files.any(|file| file.ends_with(".rs") && !file.contains("/library/"));
    let why = samples.functions.first()?.no_function?;
    why.remedy().filter(|_| why != NoFunction::NotOnStack || !has_lines)
}

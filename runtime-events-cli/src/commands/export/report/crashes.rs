//! A process that ended badly, as a finding: what `rte stack` says of it.

use runtime_events::tools::Process;
use runtime_events_analysis::explain::phrases::value;
use runtime_events_analysis::overview::{Forest, Spot};
use runtime_events_analysis::records::{flags, has_value, readable_value};
use runtime_events_analysis::stack::{
    LastRecord, OpenSpan, ProcessStacks, ProcessState, ThreadStack,
};

use super::findings::{Found, Times, fact, frames};
use crate::commands::stack::{
    crash_advice, describe_panic, describe_state, group_title, thread_title,
};
use crate::export::html::data::{Fact, Finding, FindingKind};
use crate::term::process_title;
use crate::term::units::{counted, duration};

const MAX_THREADS: usize = 8;
const MAX_LINES: usize = 12;

/// A program that `rte` itself has ended leaves no exit status either.
pub fn has_crashed(process: &ProcessStacks, was_ended_by_rte: bool) -> bool {
    process.crash.is_some()
        || process.signal.is_some()
        || process.state == ProcessState::Panicked
        || process.state == ProcessState::Dead && !was_ended_by_rte
}

/// Before reading, for a process that no longer runs.
pub fn may_have_crashed(process: &Process) -> bool {
    let status = process.status();
    status.signal.is_some()
        || matches!(ProcessState::of(&status), ProcessState::Panicked | ProcessState::Dead)
}

fn is_busy(thread: &&ThreadStack) -> bool {
    thread.spans.last().is_some_and(|span| !span.is_idle)
}

/// A thread's open spans, outermost first. Of many, the middle is left out.
pub fn open_spans(thread: &ThreadStack) -> Option<Fact> {
    let line = |span: &OpenSpan| {
        let fields = span.fields.as_ref().map(|fields| format!(" {}", value(fields)));
        format!("{}{}, open for {}", span.name, fields.unwrap_or_default(), duration(span.age_ns))
    };
    let mut lines = Vec::from_iter(thread.spans.iter().map(line));
    if lines.len() > MAX_LINES + 1 {
        let middle = MAX_LINES / 2..lines.len() - MAX_LINES / 2;
        lines.splice(middle.clone(), [format!("… {}", counted(middle.len() as u64, "level"))]);
    }
    let hidden = u64::from(thread.depth).saturating_sub(thread.spans.len() as u64);
    lines.extend((hidden > 0).then(|| format!("and {} inside", counted(hidden, "more span"))));
    fact(thread_title(thread.tid, &thread.thread), lines)
}

fn last_record(record: &LastRecord, process: &ProcessStacks) -> String {
    let record = record.as_record();
    let age = duration(process.time_ns.saturating_sub(record.time_ns()));
    let thread = thread_title(record.tid(), record.thread_name());
    let payload = has_value(&record).then(|| readable_value(&record).ok()).flatten();
    let details = (payload.as_ref().map(value).into_iter())
        .chain(record.duration_ns().map(duration))
        .chain(flags(&record).map(|flag| format!("[{flag}]")));
    let line = format!("{age} earlier, {thread}: {} {}", record.kind().name(), record.name());
    details.fold(line, |line, detail| format!("{line} {detail}"))
}

fn panic_fact(process: &ProcessStacks) -> Option<Fact> {
    let spans = process.panicked_in.as_ref().filter(|spans| !spans.is_empty());
    let inside = spans.map(|spans| format!("inside {}", spans.join(" > ")));
    fact("panic", describe_panic(process).into_iter().chain(inside))
}

fn panic_spot(process: &ProcessStacks, forest: &Forest) -> Option<Spot> {
    let (panic, innermost) =
        (process.panic.as_ref()?.as_record(), process.panicked_in.as_ref()?.last()?);
    forest.of_panic(process.pid, panic.time_ns(), innermost)
}

/// The last panic of a process that has not crashed, as when tokio catches that of a task.
pub fn survived_panic(
    process: &ProcessStacks,
    forest: &Forest,
    times: &Times<'_>,
) -> Option<Found> {
    let (title, native) =
        (process_title(&process.program, process.pid), process.panic_frames.as_ref());
    let finding = Finding {
        kind: FindingKind::Failure,
        verdict: format!("{title} went on after its {}", describe_panic(process)?),
        begin_ns: times.in_process(process, process.panic.as_ref()?.as_record().time_ns()),
        facts: Vec::from_iter(panic_fact(process)),
        frames: native.map(|native| frames(&native.stack, native.omitted)).unwrap_or_default(),
        ..Finding::default()
    };
    Some((finding, panic_spot(process, forest)))
}

pub fn crash(process: &ProcessStacks, forest: &Forest, times: &Times<'_>) -> Found {
    let ProcessStacks { crash, pid, .. } = process;
    // A panic that the program survived may have nothing to do with its end.
    let last_panic = process.panic.as_ref().map(LastRecord::as_record);
    let fatal_panic =
        last_panic.filter(|_| crash.is_none() && process.state == ProcessState::Panicked);
    let tid = crash.as_ref().map(|crash| crash.tid);
    let mut threads = Vec::from_iter(process.threads.iter().filter(is_busy));
    threads.sort_by_key(|thread| (Some(thread.tid) != tid, thread.last_record_ns.map(|ns| !ns)));

    // A kill, or a signal from another process, is no evidence against what was running.
    let is_own_fault = crash.as_ref().is_some_and(|crash| crash.sender.is_none());
    let blamed = threads.first().filter(|thread| is_own_fault && tid == Some(thread.tid));
    let spot = match fatal_panic {
        Some(_) => panic_spot(process, forest),
        None => blamed.and_then(|thread| forest.of_open_span(*pid, thread.spans.last()?)),
    };

    let mut verdict =
        format!("{} {}.", process_title(&process.program, *pid), describe_state(process));
    if let Some(panic) = describe_panic(process).filter(|_| fatal_panic.is_some()) {
        verdict += &format!(" Its {panic}");
    }
    let native = crash.as_ref().map(|crash| &crash.frames);
    let native = native.or(process.panic_frames.as_ref().filter(|_| fatal_panic.is_some()));
    let signal =
        crash.as_ref().map(|crash| match (crash.sender, thread_title(crash.tid, &crash.thread)) {
            (Some(_), thread) => format!("{thread} happened to get the {}", crash.signal),
            (None, thread) => format!("{thread} got the {}", crash.signal),
        });
    let unknown_end = (crash.is_none() && process.state == ProcessState::Dead).then(|| {
        "when the process ended. Ages count to its last record, and it may have hung long after that"
            .into()
    });
    let facts = [fact("signal", signal), fact("not known", unknown_end), panic_fact(process)]
        .into_iter()
        .chain(threads.iter().take(MAX_THREADS).map(|thread| open_spans(thread)).chain([
            fact("between polls", process.async_groups.iter().take(MAX_LINES).map(group_title)),
            fact(
                "last records",
                process.last_records.iter().map(|record| last_record(record, process)),
            ),
            fact(
                "next step",
                native.and_then(|frames| frames.unnamed.clone()).or(crash_advice(process)),
            ),
        ]));
    let time_ns =
        crash.as_ref().map(|crash| crash.time_ns).or(fatal_panic.map(|panic| panic.time_ns()));
    let finding = Finding {
        kind: FindingKind::Crash,
        verdict,
        begin_ns: times.in_process(process, time_ns.unwrap_or(process.time_ns)),
        facts: facts.flatten().collect(),
        frames: native.map(|native| frames(&native.stack, native.omitted)).unwrap_or_default(),
        ..Finding::default()
    };
    (finding, spot)
}

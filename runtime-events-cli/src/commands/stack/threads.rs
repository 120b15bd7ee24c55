//! Prints each thread: its open spans, then its native frames.

use std::collections::HashMap;
use std::io::{self, Write};

use runtime_events::tools::{Ending, StackEnd};
use runtime_events_analysis::native::describe_call;
use runtime_events_analysis::stack::{ProcessStacks, ThreadSample, ThreadStack};

use super::frames::{Detail, write_frames, write_inlining_advice, write_note};
use super::waiting::{thread_title, write_span};
use crate::term::units::{count, counted, duration};
use crate::term::{Escaped, Output, style};

/// An older sample of a live process is not called current.
const MAX_CURRENT_AGE_NS: u64 = 1_000_000_000;
const NAMED_OF_GROUP: usize = 3;
const NO_RUNNING_FRAMES: &str =
    "no frames: it is in the kernel or waiting for a CPU, or rte may not use perf";

pub fn write_threads(out: &mut Output, report: &ProcessStacks, detail: Detail) -> io::Result<()> {
    let all = report.threads.iter().chain(&report.other_threads);
    let crashed = report.crash.as_ref().map(|crash| crash.tid);
    for group in group_alike(all.filter(|stack| Some(stack.tid) != crashed)) {
        match group[..] {
            [stack] => write_spans(out, report, stack)?,
            _ => writeln!(out, "\n{}", out.paint(style::HEADING, Escaped(group_title(&group))))?,
        }
        let samples = group.iter().filter_map(|stack| stack.sample.as_ref());
        match samples.max_by_key(|sample| sample.age_ns) {
            Some(sample) => {
                writeln!(out, "{:>10}  {}", "", Escaped(activity(report, sample)))?;
                if sample.blocked.is_none() && sample.frames.stack.end == StackEnd::Unreadable {
                    write_note(out, NO_RUNNING_FRAMES)?;
                    continue;
                }
                write_frames(out, &sample.frames, detail)?;
                if group[0].spans.last().is_some_and(|span| !span.is_idle) {
                    write_inlining_advice(out, &sample.frames)?;
                }
            }
            None if group[0].depth == 0 && group[0].spans.is_empty() => {
                writeln!(out, "{:>10}  {}", "", out.paint(style::FAINT, "in no span"))?;
            }
            None => {}
        }
    }
    Ok(())
}

/// Threads that are in no span and have the same stack, as those of an idle pool do, form a group.
fn group_alike<'a>(threads: impl Iterator<Item = &'a ThreadStack>) -> Vec<Vec<&'a ThreadStack>> {
    let (mut groups, mut index_of) = (Vec::<Vec<_>>::new(), HashMap::new());
    for stack in threads {
        let sample = stack.sample.as_ref().filter(|_| stack.depth == 0 && stack.spans.is_empty());
        let index = sample.map_or(groups.len(), |sample| {
            let call = sample.blocked.as_ref().map(|call| (&call.name, &call.kind, &call.target));
            *index_of.entry((&sample.frames.stack, call)).or_insert(groups.len())
        });
        match groups.get_mut(index) {
            Some(group) => group.push(stack),
            None => groups.push(vec![stack]),
        }
    }
    groups
}

fn group_title(group: &[&ThreadStack]) -> String {
    let named = group.iter().take(NAMED_OF_GROUP).map(|stack| match stack.thread.as_str() {
        "" => stack.tid.to_string(),
        name => format!("{} `{name}`", stack.tid),
    });
    let mut list = Vec::from_iter(named).join(", ");
    if let more @ 1.. = group.len().saturating_sub(NAMED_OF_GROUP) {
        list += &format!(" and {} more", count(more as u64));
    }
    format!("{} in no span: {list}", counted(group.len() as u64, "thread"))
}

fn is_live(report: &ProcessStacks) -> bool {
    report.status.alive && !report.info.recorded && !report.is_earlier
}

/// Completes a duration that ends at the report's time.
fn before(report: &ProcessStacks) -> &'static str {
    match report.status.ending {
        _ if is_live(report) => "ago",
        // How long the process lived after its last record is unknown.
        Ending::Unknown => "before that time",
        _ => "before the end",
    }
}

fn activity(report: &ProcessStacks, sample: &ThreadSample) -> String {
    let what = sample.blocked.as_ref().map_or("running".into(), |call| {
        format!("blocked {}", describe_call(&call.name, &call.kind, &call.target))
    });
    let (what, age) = (what.trim_end(), duration(sample.age_ns));
    match is_live(report) && sample.age_ns <= MAX_CURRENT_AGE_NS {
        true => format!("{what}:"),
        false => format!("was {what} when last sampled, {age} {}:", before(report)),
    }
}

/// The thread's title and its open spans.
pub fn write_spans(
    out: &mut Output,
    report: &ProcessStacks,
    stack: &ThreadStack,
) -> io::Result<()> {
    let title = thread_title(stack.tid, &stack.thread);
    write!(out, "\n{}", out.paint(style::HEADING, Escaped(title)))?;
    if let Some(time_ns) = stack.last_record_ns {
        let age = duration(report.time_ns.saturating_sub(time_ns));
        let text = format!(", last record {age} {}", before(report));
        write!(out, "{}", out.paint(style::FAINT, text))?;
    }
    writeln!(out)?;
    for span in &stack.spans {
        write_span(out, span, 0, false)?;
        if let Some(place) = &span.declared_at {
            write!(out, "  {}", out.paint(style::FAINT, Escaped(place)))?;
        }
        writeln!(out)?;
    }
    match u64::from(stack.depth).saturating_sub(stack.spans.len() as u64) {
        0 => Ok(()),
        hidden => writeln!(out, "{:>10}  and {} inside", "", counted(hidden, "more span")),
    }
}

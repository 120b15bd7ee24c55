//! Prints the async spans that are between polls: by group, each with its parents.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use runtime_events_analysis::stack::{AsyncGroup, OpenSpan, ProcessStacks, SuspendedSpan};

use crate::term::units::{count, counted, duration};
use crate::term::{Escaped, Output, style};

/// A larger group gets a heading, and only its oldest spans are shown.
const MAX_WHOLE_GROUP: u64 = 5;
const SHOWN_OF_LARGE_GROUP: usize = 3;
const MAX_GROUPS: usize = 30;
const MAX_PARENTS: usize = 8;

pub fn write_waiting(out: &mut Output, report: &ProcessStacks) -> io::Result<()> {
    let untracked: u64 = report.untracked.iter().map(|spans| spans.count).sum();
    let all = report.async_spans.len() as u64 + untracked;
    if all == 0 {
        return Ok(());
    }
    let heading = format!("{} between polls", counted(all, "async span"));
    writeln!(out, "\n{}", out.paint(style::HEADING, heading))?;
    let spans = report.async_spans.iter().filter_map(|open| Some((open.span.instance?, open)));
    let spans: HashMap<_, _> = spans.collect();
    let (mut printed, mut follows_heading) = (HashSet::new(), false);
    for (index, group) in report.async_groups.iter().take(MAX_GROUPS).enumerate() {
        let is_large = group.count > MAX_WHOLE_GROUP;
        // A small group must not seem to be part of the large one above it.
        if std::mem::replace(&mut follows_heading, is_large) || is_large && index > 0 {
            writeln!(out)?;
        }
        if is_large {
            writeln!(out, "{}", out.paint(style::HEADING, Escaped(group_title(group))))?;
        }
        let shown =
            if is_large { &group.instances[..SHOWN_OF_LARGE_GROUP] } else { &group.instances };
        for instance in shown {
            let chain = std::iter::successors(spans.get(instance), |open| spans.get(&open.parent?));
            let mut chain = Vec::from_iter(chain.take(MAX_PARENTS + 2));
            if chain.len() > MAX_PARENTS + 1 {
                chain.pop();
                writeln!(out, "{:>10}  inside more spans, which --json lists:", "")?;
            }
            for (depth, open) in chain.into_iter().rev().enumerate() {
                // A parent of several of these is printed once, above the first.
                let is_new = printed.insert(open.span.instance);
                write_suspended(out, open, depth, is_new)?;
                if is_new {
                    write_relations(out, report, open, depth)?;
                }
            }
        }
        if let left_out @ 1.. = group.count - shown.len() as u64 {
            writeln!(out, "{:>10}  and {} younger ones; --json lists them", "", count(left_out))?;
        }
    }
    if let more @ 1.. = report.async_groups.len().saturating_sub(MAX_GROUPS) as u64 {
        writeln!(out, "{:>10}  and {}; --json lists them", "", counted(more, "more group"))?;
    }
    report.untracked.iter().try_for_each(|spans| {
        let name = out.paint(style::NAME, Escaped(&spans.name));
        writeln!(out, "{:>10}  and {} more of {name}, only counted", "", count(spans.count))
    })
}

pub fn group_title(group: &AsyncGroup) -> String {
    let [oldest, youngest] = [group.oldest_ns, group.youngest_ns].map(duration);
    let ages = if oldest == youngest { oldest } else { format!("{youngest} to {oldest}") };
    let typical = group.typical_ns.map(|ns| format!(", typically done in {}", duration(ns)));
    let (path, typical) = (group.path.join(" > "), typical.unwrap_or_default());
    format!("{} × {path}: {ages} old{typical}", count(group.count))
}

fn write_suspended(
    out: &mut Output,
    open: &SuspendedSpan,
    depth: usize,
    is_new: bool,
) -> io::Result<()> {
    if !is_new {
        let again = format!(
            "{:>10}  {}{} #{}",
            "",
            "  ".repeat(depth),
            open.span.name,
            open.span.instance.unwrap_or(0)
        );
        return writeln!(out, "{}", out.paint(style::FAINT, Escaped(again)));
    }
    write_span(out, &open.span, depth, open.lacks_begin)?;
    let (idle, thread) = (duration(open.idle_ns), thread_title(open.tid, &open.thread));
    let mut notes = match open.kept {
        true => format!("idle for {idle}; began in {thread}"),
        false => format!("idle for {idle} since a poll in {thread}"),
    };
    if let Some(parent) = &open.sync_parent {
        notes += &format!(", inside `{parent}`");
    }
    if let Some(child) = &open.kept_open_by {
        notes += &format!("; may have ended, and be kept open by `{child}`");
    }
    writeln!(out, "  {}", out.paint(style::FAINT, Escaped(notes)))
}

/// What last woke the span, and its relatives that are not listed here because they are running.
fn write_relations(
    out: &mut Output,
    report: &ProcessStacks,
    open: &SuspendedSpan,
    depth: usize,
) -> io::Result<()> {
    let wake = open.last_wake.iter().map(|wake| {
        let ago = duration(report.time_ns.saturating_sub(wake.time_ns));
        let waited = duration(wake.waited_ns);
        format!("last recorded wake: {ago} earlier, after a wait of {waited}, by {}", wake.by)
    });
    let children = open.running_children.iter().take(MAX_WHOLE_GROUP as usize).map(|child| {
        let stack = report.threads.iter().find(|stack| stack.tid == child.tid);
        let thread = thread_title(child.tid, stack.map_or("", |stack| &stack.thread));
        format!("its child {} #{} is running in {thread}", child.name, child.instance)
    });
    let more = (open.running_children.len() as u64).saturating_sub(MAX_WHOLE_GROUP);
    let more = (more > 0).then(|| format!("and {} more; --json lists them", count(more)));
    let parent = open.parent.filter(|_| depth == 0).and_then(|instance| {
        report.threads.iter().find_map(|stack| {
            let parent = stack.spans.iter().find(|span| span.instance == Some(instance))?;
            let thread = thread_title(stack.tid, &stack.thread);
            Some(format!("its parent {} #{instance} is running in {thread}", parent.name))
        })
    });
    wake.chain(parent).chain(children).chain(more).try_for_each(|text| {
        let text = out.paint(style::FAINT, Escaped(text));
        writeln!(out, "{:>10}  {}{text}", "", "  ".repeat(depth + 1))
    })
}

pub fn write_span(
    out: &mut Output,
    span: &OpenSpan,
    depth: usize,
    may_be_older: bool,
) -> io::Result<()> {
    let age = format!("{}{}", if may_be_older { ">" } else { "" }, duration(span.age_ns));
    write!(
        out,
        "{age:>10}  {}{}",
        "  ".repeat(depth),
        out.paint(style::NAME, Escaped(&span.name))
    )?;
    if let Some(instance) = span.instance {
        write!(out, " {}", out.paint(style::FAINT, format_args!("#{instance}")))?;
    }
    span.fields.iter().try_for_each(|value| out.write_field(value))
}

pub fn thread_title(tid: u32, name: &str) -> String {
    if name.is_empty() { format!("thread {tid}") } else { format!("thread {tid} `{name}`") }
}

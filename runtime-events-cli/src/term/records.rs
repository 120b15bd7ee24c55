//! Records as lines of text.

use std::io::{self, Write};

use runtime_events::Record;
use runtime_events::tools::{Gap, GapCause, Thread};
use runtime_events_analysis::records::{flags, gap_size, has_value, readable_value};

use super::units::{bytes, counted, duration, utc};
use super::{Escaped, Output, style};

/// Deeper nesting would push the names off the screen.
const MAX_INDENT: usize = 16;

/// The width of the threads' names. It grows to fit the longest so far, so that lines stay aligned.
pub struct NameWidth(usize);

impl Default for NameWidth {
    fn default() -> Self {
        Self(15)
    }
}

/// Writes a record's line, indented by the `depth` of the spans around it.
pub fn write_record(
    out: &mut Output,
    record: &Record<'_>,
    depth: usize,
    width: &mut NameWidth,
) -> io::Result<()> {
    write_time_and_thread(out, record.thread(), record.time_ns(), width)?;
    let (kind, indent) = (record.kind().name(), 2 * depth.min(MAX_INDENT));
    let name = out.paint(style::NAME, Escaped(record.name()));
    write!(out, "{:<9} {:indent$}{name}", out.paint(style::FAINT, kind), "")?;
    if let Some(instance) = record.instance() {
        write!(out, " {}", out.paint(style::FAINT, format_args!("#{instance}")))?;
    }
    if has_value(record) {
        match readable_value(record) {
            Ok(value) => out.write_field(value)?,
            Err(error) => write!(out, " {}", out.paint(style::BAD, Escaped(error)))?,
        }
    }
    if let Some(duration_ns) = record.duration_ns() {
        write!(out, " {}", duration(duration_ns))?;
    }
    if let Some(busy_ns) = record.busy_ns() {
        write!(out, ", busy {}", duration(busy_ns))?;
    }
    if let Some(polls) = record.polls() {
        write!(out, " in {}", counted(polls, "poll"))?;
    }
    if record.is_outlived() {
        write!(out, ", ended {} earlier", duration(record.close_delay_ns()))?;
    }
    if let Some(allocated) = record.allocated_bytes().filter(|&allocated| allocated > 0) {
        write!(out, ", allocated {}", bytes(allocated))?;
    }
    if let Some(scheduled_ns) = record.scheduled_ns() {
        write!(out, " (woken {} earlier)", duration(scheduled_ns))?;
    }
    for flag in flags(record) {
        write!(out, " {}", out.paint(style::WARNING, format_args!("[{flag}]")))?;
    }
    writeln!(out)
}

pub fn write_gap(out: &mut Output, gap: &Gap<'_>, width: &mut NameWidth) -> io::Result<()> {
    write_time_and_thread(out, gap.thread, gap.time_ns, width)?;
    let (amount, unit) = gap_size(gap);
    let cause = match gap.cause {
        GapCause::BeforeAttach => "overwritten before rte attached",
        GapCause::FellBehind => "overwritten faster than rte could read",
        GapCause::Damaged => "in a damaged block",
    };
    let text = format!("{:<9} {} {cause}", "lost", counted(amount, unit));
    writeln!(out, "{}", out.paint(style::WARNING, text))
}

/// Writes the UTC time of day (or monotonic seconds, if UTC is unknown), and the thread.
fn write_time_and_thread(
    out: &mut Output,
    thread: &Thread,
    time_ns: u64,
    NameWidth(width): &mut NameWidth,
) -> io::Result<()> {
    let time = match thread.info.utc_ns(time_ns) {
        Some(utc_ns) => utc(utc_ns)["2026-03-01T".len()..].trim_end_matches('Z').into(),
        None => format!("{}.{:06}", time_ns / 1_000_000_000, time_ns / 1000 % 1_000_000),
    };
    let ids = format!("{}/{}", thread.pid, thread.tid);
    let (time, ids) = (out.paint(style::FAINT, time), out.paint(style::FAINT, ids));
    *width = thread.name.chars().count().max(*width);
    write!(out, "{time:>15} {ids:>15} {:<width$} ", Escaped(&thread.name))
}

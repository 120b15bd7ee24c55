//! Prints the report of `rte stack` as text.

use std::io::{self, Write};

use runtime_events::tools::{Ending, Runtime};
use runtime_events_analysis::stack::{LastRecord, ProcessStacks, ThreadStack};

use super::lock_cycles::write_cycle;
use super::waiting::{thread_title, write_span, write_waiting};
use crate::term::units::{counted, duration, utc};
use crate::term::{Escaped, Output, process_title, records, style};

pub fn write(out: &mut Output, reports: &[ProcessStacks]) -> io::Result<()> {
    for (index, report) in reports.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let title = process_title(&report.info.program, report.info.pid);
        writeln!(out, "{} {}", out.paint(style::HEADING, Escaped(title)), describe_state(report))?;
        if let Some(panic) = &report.panic {
            write_panic(out, report, panic)?;
        }
        report.lock_cycles.iter().try_for_each(|cycle| write_cycle(out, cycle))?;
        report.threads.iter().try_for_each(|stack| write_thread(out, report, stack))?;
        write_waiting(out, report)?;
        if !report.last_records.is_empty() {
            writeln!(out, "\n{}", out.paint(style::HEADING, "last records"))?;
        }
        let mut name_width = records::NameWidth::default();
        for record in &report.last_records {
            records::write_record(out, &record.get(), 0, &mut name_width)?;
        }
    }
    Ok(())
}

fn describe_state(report: &ProcessStacks) -> String {
    let ProcessStacks { info, status, state, time_ns, .. } = report;
    let at = |word: &str| {
        info.utc_ns(*time_ns).map_or(String::new(), |ns| format!(" {word} {}", utc(ns)))
    };
    let with_status =
        status.exit_status.map_or(String::new(), |status| format!(" with status {status}"));
    match status.ending {
        _ if status.alive && (info.recorded || report.is_earlier) => {
            format!("was {}{}", state.name(), at("at"))
        }
        _ if status.alive && status.paused => "is running, with recording paused".into(),
        _ if status.alive => "is running".into(),
        Ending::Exited | Ending::Preserved => format!("exited{with_status}{}", at("at")),
        Ending::Panicked => format!("panicked, and exited{with_status}{}", at("at")),
        Ending::Unknown => {
            let when = at("some time after");
            let other = if info.runtime == Runtime::Ocaml { "an exception" } else { "an exec" };
            format!("ended without recording an exit status{when}: a signal, an abort or {other}")
        }
    }
}

fn write_panic(out: &mut Output, report: &ProcessStacks, panic: &LastRecord) -> io::Result<()> {
    let record = panic.get();
    let Ok(value) = record.value() else { return Ok(()) };
    let part = |name| {
        let Some(field) = value.get(name) else { return String::new() };
        field.as_str().map_or_else(|| field.to_string(), String::from)
    };
    let text = format!(
        "last panic, {} earlier in {}, at {}:{}: {}",
        age(report, record.time_ns()),
        thread_title(record.tid(), record.thread_name()),
        part("file"),
        part("line"),
        part("message")
    );
    writeln!(out, "{}", out.paint(style::BAD, Escaped(text)))?;
    match report.panicked_in.as_deref() {
        None | Some([]) => Ok(()),
        Some(spans) => {
            writeln!(out, "  inside {}", out.paint(style::NAME, Escaped(spans.join(" > "))))
        }
    }
}

fn write_thread(out: &mut Output, report: &ProcessStacks, stack: &ThreadStack) -> io::Result<()> {
    let title = thread_title(stack.tid, &stack.thread);
    write!(out, "\n{}", out.paint(style::HEADING, Escaped(title)))?;
    if let Some(time_ns) = stack.last_record_ns {
        let when = match report.status.ending {
            _ if report.status.alive && !report.info.recorded && !report.is_earlier => "ago",
            // How long the process lived after its last record is unknown.
            Ending::Unknown => "before that time",
            _ => "before the end",
        };
        let text = format!(", last record {} {when}", age(report, time_ns));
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
        0 if stack.spans.is_empty() => {
            writeln!(out, "{:>10}  {}", "", out.paint(style::FAINT, "in no span"))
        }
        0 => Ok(()),
        hidden => writeln!(out, "{:>10}  and {} inside", "", counted(hidden, "more span")),
    }
}

fn age(report: &ProcessStacks, since_ns: u64) -> String {
    duration(report.time_ns.saturating_sub(since_ns))
}

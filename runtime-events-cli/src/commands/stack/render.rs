//! Prints the report of `rte stack` as text.

use std::io::{self, Write};

use runtime_events::tools::{Ending, Runtime};
use runtime_events_analysis::stack::ProcessStacks;

use super::crash::{describe_crash, write_crash, write_crash_advice};
use super::frames::{Detail, write_frames, write_naming_advice};
use super::lock_cycles::write_cycle;
use super::threads::write_threads;
use super::waiting::{thread_title, write_waiting};
use crate::os::shell;
use crate::term::units::{duration, utc};
use crate::term::{Escaped, Output, process_title, records, style};

pub fn write(out: &mut Output, reports: &[ProcessStacks], detail: Detail) -> io::Result<()> {
    for (index, report) in reports.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let title = process_title(&report.info.program, report.info.pid);
        writeln!(out, "{} {}", out.paint(style::HEADING, Escaped(title)), describe_state(report))?;
        match &report.crash {
            Some(crash) => write_crash(out, report, crash, detail)?,
            None => write_crash_advice(out, report)?,
        }
        if report.panic.is_some() {
            if report.crash.is_some() {
                writeln!(out)?;
            }
            write_panic(out, report)?;
            report.panic_frames.iter().try_for_each(|frames| write_frames(out, frames, detail))?;
        }
        report.lock_cycles.iter().try_for_each(|cycle| write_cycle(out, cycle))?;
        write_threads(out, report, detail)?;
        let threads = report.threads.iter().chain(&report.other_threads);
        let sampled = threads.filter_map(|stack| Some(&stack.sample.as_ref()?.frames));
        let own = report.crash.iter().map(|crash| &crash.frames).chain(&report.panic_frames);
        write_naming_advice(out, own.chain(sampled))?;
        write_waiting(out, report)?;
        if !report.last_records.is_empty() {
            writeln!(out, "\n{}", out.paint(style::HEADING, "last records"))?;
        }
        let mut name_width = records::NameWidth::default();
        for record in &report.last_records {
            records::write_record(out, &record.as_record(), 0, &mut name_width)?;
        }
    }
    Ok(())
}

pub fn describe_state(report: &ProcessStacks) -> String {
    let ProcessStacks { info, status, state, time_ns, .. } = report;
    let at = |word: &str| {
        info.utc_ns(*time_ns).map_or(String::new(), |ns| format!(" {word} {}", utc(ns)))
    };
    let with_status =
        status.exit_status.map_or(String::new(), |status| format!(" with status {status}"));
    if let Some(crash) = &report.crash {
        return describe_crash(
            crash,
            &info.utc_ns(crash.time_ns).map_or(String::new(), |ns| format!(" at {}", utc(ns))),
        );
    }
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
            if let Some(signal) = &report.signal {
                // Rust aborts on Windows by raising this exception.
                let is_abort = signal == "STATUS_STACK_BUFFER_OVERRUN";
                let meaning = if is_abort { " (an abort)" } else { "" };
                return format!("was killed by {signal}{meaning}{when}");
            }
            let causes = match info.runtime {
                Runtime::Ocaml => "a signal, an abort or an exception",
                _ => shell::SUDDEN_ENDINGS,
            };
            format!("ended without recording an exit status{when}: {causes}")
        }
    }
}

pub fn describe_panic(report: &ProcessStacks) -> Option<String> {
    let record = report.panic.as_ref()?.as_record();
    let value = record.value().ok()?;
    let part = |name| {
        let Some(field) = value.get(name) else { return String::new() };
        field.as_str().map_or_else(|| field.to_string(), String::from)
    };
    Some(format!(
        "last panic, {} earlier in {}, at {}:{}: {}",
        age(report, record.time_ns()),
        thread_title(record.tid(), record.thread_name()),
        part("file"),
        part("line"),
        part("message")
    ))
}

fn write_panic(out: &mut Output, report: &ProcessStacks) -> io::Result<()> {
    let Some(text) = describe_panic(report) else { return Ok(()) };
    writeln!(out, "{}", out.paint(style::BAD, Escaped(text)))?;
    match report.panicked_in.as_deref() {
        None | Some([]) => Ok(()),
        Some(spans) => {
            writeln!(out, "  inside {}", out.paint(style::NAME, Escaped(spans.join(" > "))))
        }
    }
}

fn age(report: &ProcessStacks, since_ns: u64) -> String {
    duration(report.time_ns.saturating_sub(since_ns))
}

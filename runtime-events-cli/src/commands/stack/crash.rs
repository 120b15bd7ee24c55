//! Prints the signal that ended a process.

use std::io::{self, Write};

use runtime_events::tools::Runtime;
use runtime_events_analysis::stack::{Crash, ProcessStacks, ProcessState};

use super::frames::{Detail, write_frames, write_inlining_advice};
use super::threads::write_spans;
use super::waiting::thread_title;
use crate::os::HAS_NATIVE_STACKS;
use crate::term::{Escaped, Output, style};

/// Completes the process's title. `when` is the time, as in " at 14:03:07".
pub fn describe_crash(crash: &Crash, when: &str) -> String {
    let what = match (crash.cause, crash.signal.as_str()) {
        (Some("stack_overflow"), _) => "a stack overflow",
        (Some("allocation_failure"), _) => "a failed allocation",
        _ if crash.sender.is_some() => "a signal",
        (_, "SIGSEGV") => "a segfault",
        (_, "SIGBUS") => "a bus error",
        (_, "SIGILL") => "an illegal instruction",
        (_, "SIGFPE") => "an arithmetic fault",
        (_, "SIGABRT") => "an abort",
        _ => "a signal",
    };
    let origin = match (crash.address, crash.sender) {
        (Some(address), _) => format!(" at address {address:#x}"),
        (_, Some(0)) => ", sent from outside its pid namespace".into(),
        (_, Some(pid)) => format!(", sent by process {pid}"),
        _ => String::new(),
    };
    let verb = match (crash.certain, crash.sender) {
        (true, None) => "crashed",
        (false, None) => "may have crashed",
        (true, Some(_)) => "was killed",
        (false, Some(_)) => "may have been killed",
    };
    format!("{verb}{when}: {what} ({}{origin})", crash.signal)
}

/// The thread that got the signal, with its spans and frames.
pub fn write_crash(
    out: &mut Output,
    report: &ProcessStacks,
    crash: &Crash,
    detail: Detail,
) -> io::Result<()> {
    if !crash.certain {
        let doubt = "not certain: the program's own handler got the signal, and may have recovered";
        writeln!(out, "  {}", out.paint(style::FAINT, doubt))?;
    }
    match report.threads.iter().find(|stack| stack.tid == crash.tid) {
        Some(stack) => write_spans(out, report, stack)?,
        None => {
            let title = thread_title(crash.tid, &crash.thread);
            writeln!(out, "\n{}", out.paint(style::HEADING, Escaped(title)))?;
        }
    }
    let what = match crash.sender {
        Some(_) => format!("happened to get the {} here:", crash.signal),
        None => format!("got the {} here:", crash.signal),
    };
    writeln!(out, "{:>10}  {}", "", out.paint(style::BAD, what))?;
    write_frames(out, &crash.frames, detail)?;
    if crash.sender.is_none() { write_inlining_advice(out, &crash.frames) } else { Ok(()) }
}

pub fn write_crash_advice(out: &mut Output, report: &ProcessStacks) -> io::Result<()> {
    crash_advice(report).map_or(Ok(()), |text| writeln!(out, "  {}", out.paint(style::FAINT, text)))
}

/// Says how to learn more of the next death, if that may have been a crash.
pub fn crash_advice(report: &ProcessStacks) -> Option<String> {
    let may_be_caught = report.signal.as_deref().is_none_or(|signal| {
        ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT"].contains(&signal)
    });
    if report.state != ProcessState::Dead || report.info.runtime != Runtime::Rust || !may_be_caught
    {
        return None;
    }
    if report.info.binary.is_none() && !HAS_NATIVE_STACKS {
        let advice = "only Linux keeps a crash's thread and frames; elsewhere, `rte` names \
                      the crash of a program that it has launched";
        return report.signal.is_none().then(|| advice.into());
    }
    let feature = if report.info.binary.is_some() { "" } else { "add the feature `stacks` and " };
    Some(format!(
        "to keep a crash's signal, thread and frames, {feature}call \
         `runtime_events::sources::crash::install()`"
    ))
}

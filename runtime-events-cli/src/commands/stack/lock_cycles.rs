//! Prints the threads that wait for each other's locks.

use std::io::{self, Write};

use runtime_events_analysis::stack::{LockCycle, LockWait};

use super::waiting::thread_title;
use crate::term::units::{counted, duration};
use crate::term::{Escaped, Output, style};

pub fn write_cycle(out: &mut Output, cycle: &LockCycle) -> io::Result<()> {
    writeln!(out, "\n{}", out.paint(style::BAD, describe_cycle(cycle)))?;
    for (wait, text) in cycle.threads.iter().zip(describe_waits(cycle)) {
        let mut title = thread_title(wait.tid, &wait.thread);
        if !wait.spans.is_empty() {
            title += &format!(" in {}", wait.spans.join(" > "));
        }
        writeln!(out, "{:>10}  {}", duration(wait.waited_ns), Escaped(title))?;
        writeln!(out, "{:>10}    {}", "", Escaped(text))?;
    }
    cycle.doubts.iter().try_for_each(|doubt| {
        writeln!(out, "  {}", out.paint(style::FAINT, format_args!("not certain: {doubt}")))
    })
}

pub fn describe_cycle(cycle: &LockCycle) -> String {
    match (cycle.threads.len() as u64, cycle.certain) {
        (1, true) => "deadlock: a thread waits for a lock that it holds".into(),
        (1, false) => "possible deadlock: a thread waits for a lock that it took last".into(),
        (count, true) => {
            format!("deadlock: {} wait for each other's locks", counted(count, "thread"))
        }
        (count, false) => {
            let threads = counted(count, "thread");
            format!("possible deadlock: {threads} each wait for a lock that the next took last")
        }
    }
}

/// For each thread of the cycle, the lock that it waits for and who has that.
pub fn describe_waits(cycle: &LockCycle) -> impl Iterator<Item = String> {
    cycle.threads.iter().zip(cycle.threads.iter().cycle().skip(1)).map(|(wait, holder)| {
        let holder = match holder.tid == wait.tid {
            true => "itself".into(),
            false => thread_title(holder.tid, &holder.thread),
        };
        let verb = if cycle.certain { "held" } else { "last taken" };
        format!("waits {}, {verb} by {holder}", wanted(wait))
    })
}

fn wanted(wait: &LockWait) -> String {
    let lock = match wait.access.as_str() {
        "read" => "to read the RwLock",
        "write" => "to write the RwLock",
        _ => "for the Mutex",
    };
    format!("{lock} created at {}:{}", wait.file, wait.line)
}

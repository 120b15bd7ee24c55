//! How long ago an instance began.

use runtime_events::tools::{Process, Sampling};

use crate::collections::ByKey;
use crate::explain::collect::breakdown::FinishedSpan;
use crate::explain::report::AgeAt;

/// The moment at which the ages of a process's instances are measured, and how it was sampled.
#[derive(Clone, Copy)]
pub struct ProcessEnd {
    time_ns: u64,
    at: AgeAt,
    pub sampling: Option<Sampling>,
}

impl ProcessEnd {
    pub fn of(process: &Process, last_record_ns: u64) -> Self {
        let status = process.status();
        let at = match (status.alive, process.info().recorded) {
            (false, _) => AgeAt::ProcessEnd,
            (true, true) => AgeAt::RecordingEnd,
            (true, false) => AgeAt::Now,
        };
        Self {
            time_ns: status.last_alive_ns().unwrap_or(0).max(last_record_ns),
            at,
            sampling: status.sampling,
        }
    }
}

/// The time from an instance's begin to the end of its process, and what that end is.
pub fn age(finished: &FinishedSpan, ends: &ByKey<ProcessEnd>) -> (u64, AgeAt) {
    let unknown =
        ProcessEnd { time_ns: finished.period.end_ns, at: AgeAt::RecordingEnd, sampling: None };
    let end = ends.get(finished.thread.process).copied().unwrap_or(unknown);
    (end.time_ns.saturating_sub(finished.period.begin_ns), end.at)
}

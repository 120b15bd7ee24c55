//! Formats numbers, times and process names for display.

use std::time::{Duration, UNIX_EPOCH};

use runtime_events_analysis::stats::ProcessRow;
pub use runtime_events_analysis::units::{bytes, count, counted, duration, float, percent};

/// Nanoseconds since 1970 as `2026-03-01T12:00:00.123456Z`.
pub fn utc(ns: u64) -> String {
    humantime::format_rfc3339_micros(UNIX_EPOCH + Duration::from_nanos(ns)).to_string()
}

/// Nanoseconds since 1970 as `2026-03-01 12:00:00.123 UTC`, for a sentence.
pub fn spoken_utc(ns: u64) -> String {
    let time = humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_nanos(ns));
    time.to_string().replace('Z', "").replace('T', " ") + " UTC"
}

/// `server (pid 4711)`, not yet escaped.
pub fn process_title(program: &str, pid: u32) -> String {
    if program.is_empty() { format!("pid {pid}") } else { format!("{program} (pid {pid})") }
}

/// The title of the only process, or else `3 processes`.
pub fn processes_title(processes: &[ProcessRow]) -> String {
    match processes {
        [only] => process_title(&only.program, only.pid),
        several => counted(several.len() as u64, "process"),
    }
}

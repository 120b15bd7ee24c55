//! The commands that print a report.

mod an_hour_later;
mod dump;
mod explain;
mod explain_examples;
mod late_fields;
mod library;
mod misleading;
mod stack;
mod stats;
mod stuck;
mod top;
#[cfg(target_os = "linux")]
mod top_screen;
mod verdicts;
mod waits;

//! Runs the real `rte` against real processes.

mod consistency;
mod dump;
mod examples;
mod explain;
mod export;
mod format_1;
mod instrumented;
mod launching;
mod misleading;
mod processes;
mod recording;
#[cfg(target_os = "linux")]
mod restarts;
mod scale;
mod sources;
mod stack;
mod stats;
mod top;
#[cfg(target_os = "linux")]
mod top_screen;
mod undisturbed;
mod watching;

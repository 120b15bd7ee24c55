//! How `rte` finds, launches and reads its inputs.

mod crowds;
pub(super) mod format_1;
mod launching;
mod processes;
#[cfg(target_os = "linux")]
mod removed;
#[cfg(target_os = "linux")]
mod restarts;
mod scale;
mod settings;
mod source_argument;
#[cfg(target_os = "linux")]
mod time_namespaces;
mod utc;

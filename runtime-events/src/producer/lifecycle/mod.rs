//! Starts and pauses the recorder, and handles forks, panics and exits.

pub(super) mod config;
pub(super) mod control;
mod exit;
#[cfg(feature = "alloc")]
pub(crate) mod exit_flush;
mod fork;
mod panics;
pub(super) mod startup;

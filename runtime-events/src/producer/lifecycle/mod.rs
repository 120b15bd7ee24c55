//! Starting and pausing the recorder, and what a fork, a panic or an exit does to it.

pub(super) mod config;
pub(super) mod control;
mod exit;
#[cfg(feature = "alloc")]
pub(crate) mod exit_flush;
mod fork;
mod panics;
pub(super) mod startup;

//! Starts and pauses the recorder, and handles forks, panics, crashes and exits.

pub(super) mod config;
pub(super) mod control;
#[cfg(native_frames)]
pub(super) mod crash;
pub(super) mod exit;
mod fork;
mod panics;
pub(super) mod startup;

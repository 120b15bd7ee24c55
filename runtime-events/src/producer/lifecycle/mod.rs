//! Starts and pauses the recorder, and handles forks, panics and exits.

pub(super) mod config;
pub(super) mod control;
pub(super) mod exit;
mod fork;
mod panics;
pub(super) mod startup;

//! `rte` turns runtime-events rings into answers about slow, stuck and dead processes.
//!
//! The `commands` connect the layers: `input` reads records, `runtime_events_analysis`
//! turns them into reports, and `save`, `export` or `serve` writes them elsewhere. All of these
//! may use `term` and `os`, which import nothing above them.

// Parts of the lower layers are used only by `serve`.
#![cfg_attr(not(all(feature = "otlp", feature = "prometheus")), allow(dead_code, unused_imports))]
#![deny(unsafe_code)]

mod commands;
mod comparison;
mod export;
mod failure;
mod input;
#[allow(unsafe_code)]
mod os;
mod parse;
mod save;
#[cfg(any(feature = "prometheus", feature = "otlp"))]
mod serve;
mod statistic;
mod term;

use std::process::{self, ExitCode};

use crate::failure::Failure;

/// Runs `rte`. Public only so that the binary and the end-to-end tests can call it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    runtime_events::tools::survive_truncation();
    let run = || commands::parse().and_then(commands::Command::run).unwrap_or_else(Failure::report);
    let status = os::with_large_stack(run).0;
    u8::try_from(status).map_or_else(|_| process::exit(status), ExitCode::from)
}

//! `rte` turns runtime-events rings into answers about slow, stuck and dead processes.
//!
//! Items flow one way: [`source`] reads them, [`analysis`] makes sense of them, and [`output`]
//! shows the result, or [`recording`] saves them. Each of the [`commands`] only wires these
//! together.

// Parts of `source` and `analysis` are there for `serve` alone.
#![cfg_attr(not(all(feature = "otlp", feature = "prometheus")), allow(dead_code, unused_imports))]

mod analysis;
mod args;
mod commands;
mod failure;
mod output;
mod parse;
mod recording;
#[cfg(any(feature = "prometheus", feature = "otlp"))]
mod serve;
mod source;

use std::process::ExitCode;

use crate::failure::Failure;

/// Runs `rte`. Public only so that the binary and the end-to-end tests can call it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    runtime_events::tools::survive_truncation();
    args::parse().and_then(commands::Command::run).unwrap_or_else(Failure::report)
}

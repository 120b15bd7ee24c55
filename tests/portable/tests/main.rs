//! End-to-end tests that run on every system that records.

// The helpers that are shared with `tests/e2e` take their constants from a crate of this name.
extern crate self as runtime_events_tests;

mod control;
mod exchange;
#[path = "../../e2e/cli/input/format_1/mod.rs"]
mod format_1;
mod launching;
mod outputs;
mod processes;
mod reports;
mod saving;
mod serving;
#[allow(dead_code)]
#[path = "../../lib.rs"]
mod shared;
mod support;

use shared::{CHECKPOINT, SIMULATED_CLOCK};

//! What the commands and the analysis library take from a history, once the rings have wrapped.

mod coverage;
mod cpu_samples;
mod incidents;
mod lifetime;
mod saving;
mod stack;
mod totals;
mod traces;

use serde_json::Value;

use crate::support::{Sandbox, number, wait_until};

const HISTORY_SIZE: &str = "RUNTIME_EVENTS_HISTORY_SIZE";
const MILLISECOND_NS: u64 = 1_000_000;

/// The smallest rings, which the step `wrap` overwrites.
fn small_rings() -> Sandbox {
    Sandbox::new().with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

fn simulated() -> Sandbox {
    small_rings().with_simulated_clock()
}

/// Runs the steps of the scenario `history`, and passes `check` each form in which a user may come
/// upon the result: running, in a snapshot, killed, and in a recording.
fn in_every_form(sandbox: &Sandbox, steps: &str, mut check: impl FnMut(&str)) {
    let mut live = sandbox.start(&format!("history {steps} checkpoint"));
    let file = sandbox.ring_file(&live);
    let mut check = |source: &str| {
        eprintln!("reading {source}");
        check(source);
    };
    check(&live.pid());
    sandbox.rte(&["snapshot", "-o", "snapshot.rte", &file]).text();
    check("snapshot.rte");
    let mut recorder = sandbox.start_rte(&["record", "-o", "recording.rte", &file]);
    wait_until("the recording has begun", || sandbox.path("recording.rte").exists());
    live.kill();
    recorder.finish().text();
    check(&file);
    check("recording.rte");
}

/// Records these steps with a reader that reads up to their first checkpoint, and then misses the
/// rest. `last_read` is the name of a span that begins just before the checkpoint.
fn recording_with_a_gap(sandbox: &Sandbox, steps: &str, last_read: &str) -> &'static str {
    let mut live = sandbox.start(&format!("history {steps}"));
    let mut recorder = sandbox.start_rte(&["record", "-o", "gap.rte", &live.pid()]);
    wait_until("the first records are saved", || {
        sandbox.rte(&["dump", "gap.rte"]).stdout.contains(last_read)
    });
    recorder.while_stopped(|| _ = live.finish());
    recorder.finish().text();
    "gap.rte"
}

/// Whole milliseconds, which hides the cost of reading the simulated clock.
#[track_caller]
fn ms(ns: &Value) -> u64 {
    number(ns) / MILLISECOND_NS
}

#[track_caller]
fn list(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("{array} is not an array"))
}

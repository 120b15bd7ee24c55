//! `--since`, `--from` and `--to`.

mod bounds;
mod reports;
mod saving;

use serde_json::Value;

use crate::support::{Sandbox, number};

/// | Seconds | What happens |
/// |---|---|
/// | 0 | Tick 0; `task.stalled` begins, and never ends |
/// | 0 to 2 | `db.query`, then tick 1 |
/// | 3 to 7 | `lock.wait`, with tick 2 at 4, and inside it `db.query` from 4 to 5 and tick 3 |
/// | 8 | Tick 4 |
/// | 10 | The process exits |
const SCRIPT: &str = "scripted ticks=1 stall query=2000 ticks=1 sleep=1000 hang sleep=1000 ticks=1 \
                      query=1000 ticks=1 sleep=2000 release sleep=1000 ticks=1 sleep=2000";

/// The ring file of [`SCRIPT`].
fn recorded() -> (Sandbox, String) {
    let sandbox = Sandbox::new().with_simulated_clock();
    let file = sandbox.record(SCRIPT);
    (sandbox, file)
}

/// The values of the ticks that `rte dump ARGS` prints.
#[track_caller]
fn ticks(sandbox: &Sandbox, args: &[&str]) -> Vec<u64> {
    let lines = sandbox.rte(&[&["dump", "--json"], args].concat()).json_lines();
    lines.iter().filter(|line| line["name"] == "tick").map(|line| number(&line["value"])).collect()
}

/// Rounds nanoseconds to tenths of a second, which hides the cost of reading the simulated clock.
#[track_caller]
fn seconds(ns: &Value) -> f64 {
    (number(ns) as f64 / 1e8).round() / 10.0
}

/// The name and age of each span in a list of `rte stack --json`.
#[track_caller]
fn ages(spans: &Value) -> Vec<(&str, f64)> {
    let spans = spans.as_array().unwrap().iter();
    spans.map(|span| (span["name"].as_str().unwrap(), seconds(&span["age_ns"]))).collect()
}

//! `--where`.

mod commands;
mod following;
mod history;
mod jobs;
mod mistakes;
mod trees;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Run, Sandbox, number};

const MS: u64 = 1_000_000;

/// The flags for conditions that have `;` between them.
fn flags(conditions: &str) -> Vec<&str> {
    conditions.split(';').flat_map(|condition| ["--where", condition]).collect()
}

fn run(sandbox: &Sandbox, command: &[&str], conditions: &str) -> Run {
    sandbox.rte(&[command, &flags(conditions)].concat())
}

/// The spans and events in a report of `stats`, as `job*1 query*2`.
fn summary(stats: &Value) -> String {
    let rows = ["spans", "events", "counters"].map(|key| stats[key].as_array().unwrap());
    let count = |row: &Value| number(&row["count"]) + row["unfinished"].as_u64().unwrap_or(0);
    let counts = BTreeMap::from_iter(
        rows.into_iter().flatten().map(|row| (row["name"].as_str().unwrap(), count(row))),
    );
    Vec::from_iter(counts.iter().map(|(name, count)| format!("{name}*{count}"))).join(" ")
}

#[track_caller]
fn picked(sandbox: &Sandbox, source: &str, conditions: &str) -> String {
    summary(&run(sandbox, &["stats", "--json", source], conditions).json())
}

fn simulated() -> Sandbox {
    Sandbox::new().with_simulated_clock()
}

const ONE_JOB: &str = "job*1 log*2 parse*1 query*2";

//! `--by`, `--tree`, `--top`, and tables that fit the terminal.

mod explain_by;
mod fitting;
mod stats_by;
mod tree;

use serde_json::Value;

use crate::support::{Sandbox, number};

fn simulated() -> Sandbox {
    Sandbox::new().with_simulated_clock()
}

fn small_rings() -> Sandbox {
    simulated().with_env("RUNTIME_EVENTS_RING_SIZE", "64K")
}

/// Whole milliseconds, which hides the cost of reading the simulated clock.
#[track_caller]
fn ms(ns: &Value) -> u64 {
    number(ns) / 1_000_000
}

#[track_caller]
fn list(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("{array} is not an array"))
}

/// A row's `key`, or else what it stands for in parentheses.
fn label(row: &Value, key: &str) -> String {
    let rest = || format!("({})", row["rest"].as_str().unwrap());
    row[key].as_str().map_or_else(rest, String::from)
}

/// The values of a row with their counts: `acme 30, (none) 1`.
#[track_caller]
fn counts(row: &Value) -> String {
    let value = |row| format!("{} {}", label(row, "value"), row["count"]);
    Vec::from_iter(list(&row["values"]).iter().map(value)).join(", ")
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in:\n{text}"));
}

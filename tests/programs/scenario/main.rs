//! Small programs for the end-to-end tests to record: `scenario NAME [ARGUMENT]...`.
//!
//! The recorder is started by environment variables, at the first probe.

use std::env;
use std::str::FromStr;

use runtime_events_tests::{AN_HOUR_LATER, SIMULATED_CLOCK};

mod basics;
mod clock;
mod cpu_samples;
#[cfg(target_os = "linux")]
mod crash;
mod explain;
mod export;
#[cfg(target_os = "linux")]
mod fixture;
mod fleet;
mod foreign;
mod history;
mod html_report;
mod incidents;
mod meaning;
mod misleading;
mod ocaml;
mod picking;
mod requests;
mod sampled;
mod saving;
mod scale;
mod secrets;
mod slow_jobs;
mod stack;
mod stuck;
mod tables;
mod tracing;
mod verdicts;
mod versions;
mod waits;

/// A name, and the function that it runs.
type Scenario = (&'static str, fn());

#[rustfmt::skip]
const MODULES: &[&[Scenario]] = &[
    basics::SCENARIOS,
    #[cfg(target_os = "linux")]
    crash::SCENARIOS,
    cpu_samples::SCENARIOS,
    saving::SCENARIOS,
    export::SCENARIOS,
    explain::SCENARIOS,
    #[cfg(target_os = "linux")]
    fixture::SCENARIOS,
    fleet::SCENARIOS,
    foreign::SCENARIOS,
    history::SCENARIOS,
    html_report::SCENARIOS,
    incidents::SCENARIOS,
    meaning::SCENARIOS,
    misleading::SCENARIOS,
    ocaml::SCENARIOS,
    picking::SCENARIOS,
    requests::SCENARIOS,
    sampled::SCENARIOS,
    scale::SCENARIOS,
    secrets::SCENARIOS,
    slow_jobs::SCENARIOS,
    stack::SCENARIOS,
    stuck::SCENARIOS,
    tables::SCENARIOS,
    tracing::SCENARIOS,
    verdicts::SCENARIOS,
    versions::SCENARIOS,
    waits::SCENARIOS,
];

fn main() {
    if env::var_os(SIMULATED_CLOCK).is_some() {
        clock::simulate();
    }
    let name: String = argument(0);
    let mut scenarios = MODULES.iter().copied().flatten().filter(|(known, _)| *known == name);
    match (scenarios.next(), scenarios.next()) {
        (Some((_, run)), None) => run(),
        _ => panic!("`{name}` must name exactly one scenario"),
    }
    if env::var_os(AN_HOUR_LATER).is_some() {
        incidents::an_hour_later();
    }
}

/// Parses one of the scenario's arguments, which count from 1. Argument 0 is its name.
fn argument<T: FromStr>(index: usize) -> T {
    let parsed = env::args().nth(index + 1).and_then(|text| text.parse().ok());
    parsed.unwrap_or_else(|| panic!("argument {index} is missing or malformed"))
}

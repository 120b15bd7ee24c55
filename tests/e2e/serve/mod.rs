//! `rte serve`: Prometheus metrics and OTLP export. Each test starts its own servers on loopback.

pub mod collector;
mod delivery;
mod metrics;
mod peers;
mod requests;
mod traces;

/// The name of a series of the `scenario` program, as `/metrics` prints it.
fn series(metric: &str, event: &str) -> String {
    format!("{metric}{{program=\"scenario\",event=\"{event}\"}}")
}

const PROCESSES: &str = "rte_processes{program=\"scenario\"}";
const SPAN_COUNT: &str = "rte_span_duration_seconds_count";

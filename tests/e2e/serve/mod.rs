//! `rte serve`, scraped and pushing. Every server here is on loopback, and started by its test.

mod collector;
mod delivery;
mod metrics;
mod peers;
mod traces;

/// A series of the scenarios' program, as the page names it.
fn series(metric: &str, event: &str) -> String {
    format!("{metric}{{program=\"scenario\",event=\"{event}\"}}")
}

const PROCESSES: &str = "rte_processes{program=\"scenario\"}";
const SPAN_COUNT: &str = "rte_span_duration_seconds_count";

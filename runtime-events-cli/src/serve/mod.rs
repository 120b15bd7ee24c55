//! Metrics and traces for monitoring systems. Network I/O runs on threads that never block reading.

mod delivery;
#[cfg(feature = "prometheus")]
pub mod metrics;
#[cfg(feature = "otlp")]
pub mod otlp;

use runtime_events::tools::ProcessInfo;

/// The program name for metrics and spans. The file of a dead OCaml program records none.
fn program_name(info: &ProcessInfo) -> &str {
    info.program.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown")
}

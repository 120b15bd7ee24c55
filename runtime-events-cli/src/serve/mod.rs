//! Metrics and traces for monitoring systems. Network I/O runs on threads that never block reading.

#[cfg(feature = "prometheus")]
pub mod metrics;
#[cfg(feature = "otlp")]
pub mod otlp;

use runtime_events::tools::ProcessInfo;

/// Returns the current counts.
pub type DeliveryWatch = Box<dyn Fn() -> Delivery>;

/// The number of spans in each state of delivery.
#[derive(Clone, Copy, Default)]
pub struct Delivery {
    pub sent: u64,
    pub queued: u64,
    pub queue_full: u64,
    pub rejected: u64,
    pub unreachable: u64,
    pub no_clock: u64,
    /// Counts requests, not spans.
    pub retries: u64,
}

impl Delivery {
    /// The dropped spans, by cause.
    pub fn dropped(&self) -> [(&'static str, u64); 4] {
        [
            ("queue_full", self.queue_full),
            ("rejected", self.rejected),
            ("unreachable", self.unreachable),
            ("no_clock", self.no_clock),
        ]
    }
}

/// The program name for metrics and spans. The file of a dead OCaml program records none.
fn program_name(info: &ProcessInfo) -> &str {
    info.program.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown")
}

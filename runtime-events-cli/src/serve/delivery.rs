//! The counts that the OTLP exporter shares with the metrics.

/// Returns the current counts.
pub type DeliveryWatch = Box<dyn Fn() -> Delivery>;

/// What became of the spans that were to be pushed.
#[derive(Clone, Copy, Default)]
pub struct Delivery {
    pub sent: u64,
    pub queued: u64,
    pub queue_full: u64,
    pub rejected: u64,
    pub unreachable: u64,
    pub no_clock: u64,
    /// Requests, not spans.
    pub retries: u64,
}

impl Delivery {
    /// By cause.
    pub fn dropped(&self) -> [(&'static str, u64); 4] {
        [
            ("queue_full", self.queue_full),
            ("rejected", self.rejected),
            ("unreachable", self.unreachable),
            ("no_clock", self.no_clock),
        ]
    }
}

//! The OTLP exporter's delivery counts, which `/metrics` also serves.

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

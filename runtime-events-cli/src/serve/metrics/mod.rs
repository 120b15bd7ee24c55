//! The Prometheus endpoint, `/metrics`.

mod aggregator;
mod args;
mod exposition;
mod server;
mod table;

pub use aggregator::Metrics;
pub use args::MetricsArgs;

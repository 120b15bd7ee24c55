//! `--otlp`: pushes spans to an OpenTelemetry collector.

mod args;
mod batch;
mod client;
mod encode;
mod exporter;
mod outbox;
mod queue;
mod settings;
mod trees;

pub use args::OtlpArgs;
pub use exporter::Traces;

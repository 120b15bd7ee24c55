//! `--otlp`: pushes spans to an OpenTelemetry collector.

mod batch;
mod client;
mod encode;
mod exporter;
mod outbox;
mod queue;
mod settings;
mod trees;

pub use exporter::{OtlpArgs, Traces};

//! The flags for the OTLP exporter.

use std::time::Duration;

use crate::parse;

#[derive(clap::Args)]
#[command(next_help_heading = "OpenTelemetry")]
pub struct OtlpArgs {
    /// Push spans over OTLP/HTTP to URL, or to the endpoint in the OTEL_EXPORTER_OTLP_* variables;
    /// /metrics is then served only with --listen
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "")]
    pub otlp: Option<String>,

    /// Push only the traces in which a span took longer than this, such as 10ms
    #[arg(long, value_name = "DURATION", requires = "otlp", value_parser = parse::duration)]
    pub slower_than: Option<Duration>,

    /// If a span stays open longer than this, push each of its children as a separate trace
    #[arg(long, value_name = "DURATION", requires = "otlp", value_parser = parse::duration)]
    #[arg(default_value = "10s")]
    pub split_after: Duration,
}

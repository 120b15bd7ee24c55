//! The flags of `--otlp`.

use std::time::Duration;

use crate::parse;

#[derive(clap::Args)]
#[command(next_help_heading = "OpenTelemetry")]
pub struct OtlpArgs {
    /// Push spans over OTLP/HTTP, to URL or else where the OTEL_EXPORTER_OTLP_* variables say;
    /// /metrics is then served only with --listen
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "")]
    pub otlp: Option<String>,

    /// Push only the trees of spans in which one took longer than this: 10ms
    #[arg(long, value_name = "DURATION", requires = "otlp", value_parser = parse::duration)]
    pub slower_than: Option<Duration>,

    /// A span that is open for longer makes no tree: each of its children starts its own
    #[arg(long, value_name = "DURATION", requires = "otlp", value_parser = parse::duration)]
    #[arg(default_value = "10s")]
    pub split_after: Duration,
}

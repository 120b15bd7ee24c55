//! `rte serve`

use std::process::ExitCode;

use crate::analysis::spans;
#[cfg(feature = "otlp")]
use crate::failure::first_failure;
use crate::failure::{Failure, Result};
#[cfg(feature = "prometheus")]
use crate::serve::metrics::{Metrics, MetricsArgs};
#[cfg(feature = "otlp")]
use crate::serve::otlp::{OtlpArgs, Traces};
use crate::source::{Source, SourceArgs};

pub const EXAMPLES: &str = "\
Examples:
  rte serve                                             Every process, at 127.0.0.1:9464/metrics
  rte serve /dev/shm/app --listen 0.0.0.0:9464          One folder, for other hosts to scrape
  rte serve --otlp http://otel:4318 --slower-than 10ms  Push the slow trees of spans
  rte serve run.rte --otlp http://otel:4318             Push a recording, and exit";

#[derive(clap::Args)]
pub struct Args {
    #[cfg(feature = "prometheus")]
    #[command(flatten)]
    metrics: MetricsArgs,

    #[cfg(feature = "otlp")]
    #[command(flatten)]
    otlp: OtlpArgs,

    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::serve::keep_buffers_out_of_the_heap();
    let followed = SourceArgs { follow: true, ..args.source.clone() };
    let source = Source::open_or_host(followed)?.forgetting_closed();
    #[cfg(feature = "otlp")]
    if let Some(mut traces) = Traces::start(&args.otlp, source.is_only_recordings())? {
        let mut source = source;
        push(&args, &mut source, &mut traces)?;
        let status = source.finish()?;
        let pushed = traces.finish().map_or_else(Failure::report, |()| ExitCode::SUCCESS);
        return Ok(first_failure(status, pushed));
    }
    serve_metrics(&args, source)
}

#[cfg(feature = "otlp")]
fn push(_args: &Args, source: &mut Source, traces: &mut Traces) -> Result {
    #[cfg(feature = "prometheus")]
    if _args.metrics.listen.is_some() {
        let metrics = Metrics::listen(&_args.metrics)?;
        return spans::read(source, &mut crate::serve::both::Both(metrics, traces));
    }
    spans::read(source, traces)
}

#[cfg(feature = "prometheus")]
fn serve_metrics(args: &Args, mut source: Source) -> Result<ExitCode> {
    spans::read(&mut source, &mut Metrics::listen(&args.metrics)?)?;
    source.finish()
}

#[cfg(not(feature = "prometheus"))]
fn serve_metrics(_: &Args, _: Source) -> Result<ExitCode> {
    Err(Failure::usage(
        "cannot serve metrics: this rte was built without the feature `prometheus`; pass `--otlp`",
    ))
}

//! `rte serve`

#[cfg(feature = "otlp")]
use crate::failure::first_failure;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Input, InputArgs, StackUse};
#[cfg(feature = "prometheus")]
use crate::serve::metrics::{Metrics, MetricsArgs};
#[cfg(feature = "otlp")]
use crate::serve::otlp::{OtlpArgs, Traces};

pub const EXAMPLES: &str = "\
Examples:
  rte serve                                             Every process, at 127.0.0.1:9464/metrics
  rte serve /dev/shm/app --listen 0.0.0.0:9464          One folder, for other hosts to scrape
  rte serve --otlp http://otel:4318 --slower-than 10ms  Push only the slow traces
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
    input: InputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::os::keep_buffers_out_of_the_heap();
    let followed = InputArgs { always_follows: true, ..args.input.clone() };
    let input = Input::open_or_host(followed)?
        .using_stacks(StackUse::None)
        .forgetting_closed()
        .omitting_coverage();
    #[cfg(feature = "otlp")]
    if let Some(mut traces) = Traces::start(&args.otlp, !input.is_live())? {
        let (must_push_all, mut input) = (input.is_only_recordings(), input);
        push(&args, &mut input, &mut traces)?;
        let status = input.finish()?;
        let pushed =
            traces.finish(must_push_all).map_or_else(Failure::report, |()| ExitCode::SUCCESS);
        return Ok(first_failure(status, pushed));
    }
    serve_metrics(&args, input)
}

#[cfg(feature = "otlp")]
fn push(_args: &Args, input: &mut Input, traces: &mut Traces) -> Result {
    #[cfg(feature = "prometheus")]
    if _args.metrics.listen.is_some() {
        let metrics = Metrics::listen(&_args.metrics, Some(traces.watch_delivery()))?;
        return input.read((metrics, traces));
    }
    input.read(traces)
}

#[cfg(feature = "prometheus")]
fn serve_metrics(args: &Args, mut input: Input) -> Result<ExitCode> {
    input.read(Metrics::listen(&args.metrics, None)?)?;
    input.finish()
}

#[cfg(not(feature = "prometheus"))]
fn serve_metrics(_: &Args, _: Input) -> Result<ExitCode> {
    Err(Failure::usage(
        "cannot serve metrics: this rte was built without the feature `prometheus`; pass `--otlp`",
    ))
}

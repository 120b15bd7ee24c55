//! `rte stats`

mod distortion;
mod lifetime;
mod profile;
mod render;

use std::io::Write;
use std::process::ExitCode;

use runtime_events::tools::{Process, Runtime};
use runtime_events_analysis::{Analysis, Stats};

use super::report_args::ReportArgs;
use crate::failure::Result;
use crate::input::{Input, SlowSpan, write_coverage};
use crate::term::advice::HIDDEN_SPANS;

pub const EXAMPLES: &str = "\
Examples:
  rte stats -- cargo run --release       A whole run of a program
  rte stats 4711                         What a process's rings hold now
  rte stats 4711 --for 10s               The same, and the next ten seconds
  rte stats 4711 --for 10s --stacks      Also the functions that take the time
  rte stats 4711 --since 1m              Only the last minute
  rte stats 4711 --lifetime              Every span since the process began
  rte stats run.rte --filter 'db.*'      Some of the events in a recording
  rte stats --json -o stats.json -- ./server";

const FROM_HISTORY: &str = "`rte explain` shows incidents, and `--lifetime` counts every span.";

#[derive(clap::Args)]
pub struct Args {
    /// Count every span since the process began, from its history instead of its records
    #[arg(long)]
    lifetime: bool,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(Args { lifetime, report: args }: Args) -> Result<ExitCode> {
    if lifetime {
        return lifetime::run(args);
    }
    let mut input = Input::open(args.input)?;
    let out = args.output.open(&mut input)?;
    let mut stats = Stats::default();
    input.read(&mut stats)?;
    let report = stats.finish(input.reader());
    let is_rust = |process: &Process| process.info().runtime == Runtime::Rust;
    let lacks_spans = !input.has_window()
        && report.spans.iter().all(|row| row.idle)
        && input.reader().processes().iter().any(is_rust);
    args.output.print(out, &report, |out, report| {
        render::write(out, report, input.has_window())?;
        profile::write(out, report)?;
        if lacks_spans {
            writeln!(out, "\nNo span was read. {HIDDEN_SPANS}")?;
        }
        write_coverage(out, report.coverage.as_ref(), FROM_HISTORY, SlowSpan::ANY)
    })?;
    input.finish()
}

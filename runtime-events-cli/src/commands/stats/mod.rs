//! `rte stats`

use std::process::ExitCode;

use super::ReportArgs;
use crate::analysis::spans;
use crate::analysis::stats::Stats;
use crate::failure::Result;
use crate::output::{self, json};
use crate::source::Source;

pub const EXAMPLES: &str = "\
Examples:
  rte stats -- cargo run --release       A whole run of a program
  rte stats 4711                         What a process's rings hold now
  rte stats 4711 --for 10s               The same, and the next ten seconds
  rte stats run.rte --filter 'db.*'      Some of the events in a recording
  rte stats --json -o stats.json -- ./server";

pub fn run(args: ReportArgs) -> Result<ExitCode> {
    let mut source = Source::open(args.source)?;
    let mut out = args.output.open(&mut source)?;
    let mut stats = Stats::default();
    spans::read(&mut source, &mut stats)?;
    let report = stats.report(source.reader());
    match args.output.json {
        true => json::write_line(&mut out, &report)?,
        false => output::stats::write(&mut out, &report)?,
    }
    out.finish()?;
    source.finish()
}

//! `rte gc-stats`

use std::process::ExitCode;

use runtime_events::tools::Order;

use super::ReportArgs;
use crate::analysis::gc::GcStats;
use crate::failure::{Failure, Result};
use crate::output::{self, json, notice};
use crate::source::Source;

pub const EXAMPLES: &str = "\
Examples:
  rte gc-stats -- ./main.exe input.txt   A whole run of an OCaml program
  rte gc-stats 4711 --for 10s            What its rings hold, and the next ten seconds
  rte gc-stats --json -o gc.json -- dune build";

pub fn run(args: ReportArgs) -> Result<ExitCode> {
    if args.source.filter().is_some() {
        return Err(Failure::usage(
            "cannot filter `gc-stats`: its figures need all of the collector's records; \
             leave out `--filter`, or use `rte stats` for single phases",
        ));
    }
    let mut source = Source::open(args.source)?;
    let mut out = args.output.open(&mut source)?;
    let mut stats = GcStats::default();
    source.run(Order::ByTime, &mut stats)?;
    let launched = source.launched_pid();
    let report = stats.report(source.reader(), launched);
    match args.output.json {
        true => json::write_line(&mut out, &report)?,
        false => output::gc_stats::write(&mut out, &report)?,
    }
    out.finish()?;
    if report.domains.is_empty() && !source.reader().processes().is_empty() {
        notice::warning(
            "found no records of a garbage collector; `gc-stats` is for OCaml 5 programs and for \
             those that use `runtime_events::runtime`, and `rte stats` is for any other",
        );
    }
    source.finish()
}

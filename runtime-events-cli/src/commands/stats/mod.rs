//! `rte stats`

mod distortion;
mod lifetime;
mod profile;
mod render;
mod require;
mod rows;
mod spans;

use std::io::Write;

use runtime_events::tools::{Process, Runtime};
use runtime_events_analysis::stats::split::Split;
use runtime_events_analysis::{Analysis, Stats};

use self::require::Requirement;
use self::rows::RowArgs;
use super::by_field::ByField;
use super::report_args::ReportArgs;
use crate::failure::{ExitCode, Result};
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
  rte stats 4711 --by tenant             A row for each tenant, under each span
  rte stats 4711 --tree --top 20         The twenty call paths with the most time
  rte stats run.rte --filter 'db.*'      Some of the events in a recording
  rte stats run.rte --require 'db.query p99 < 5ms'
  rte stats --json -o stats.json -- ./server";

const FROM_HISTORY: &str = "`rte explain` shows incidents, and `--lifetime` counts every span.";

#[derive(clap::Args)]
pub struct Args {
    /// Count every span since the process began, from its history instead of its records
    #[arg(long)]
    lifetime: bool,

    /// Exit with status 1 unless this holds: 'db.query p99 < 5ms', 'db.* errors = 0'. Can be repeated
    #[arg(long, value_name = "LIMIT")]
    require: Vec<Requirement>,

    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(Args { lifetime, require, rows, report: args }: Args) -> Result<ExitCode> {
    if lifetime {
        rows.check_for_lifetime()?;
        return lifetime::run(args, rows.top(), &require);
    }
    let by = rows.by.clone().map(|field| ByField::new(field, args.input.filter().is_some()));
    let mut input = Input::open(args.input)?;
    let mut out = args.output.open(&mut input)?;
    let mut stats = Stats::default();
    let mut split =
        (by.is_some() || rows.tree).then(|| Split::new(by.clone().map(|by| by as _), rows.tree));
    match &mut split {
        Some(split) => input.read((&mut stats, split))?,
        None => input.read(&mut stats)?,
    }
    if let Some(failure) = by.and_then(|field| field.missing("span or event")) {
        return input.fail(failure);
    }
    let parts = split.map(|split| split.finish(rows.max_values(), stats.has_gaps(input.reader())));
    let (report, parts) = (stats.finish(input.reader()), parts.unwrap_or_default());
    let is_rust = |process: &Process| process.info().runtime == Runtime::Rust;
    let lacks_spans = !input.is_narrowed()
        && report.spans.iter().all(|row| row.idle)
        && input.reader().processes().iter().any(is_rust);
    let checked = require::check(&require, &report);
    let print = || {
        if args.output.json {
            rows::write_json(&mut out, report.clone(), parts, &checked, rows.top())?;
        } else {
            render::write(&mut out, (&report, &parts), rows.top(), input.has_window())?;
            profile::write(&mut out, &report)?;
            if lacks_spans {
                writeln!(out, "\nNo span was read. {HIDDEN_SPANS}")?;
            }
            write_coverage(&mut out, report.coverage.as_ref(), FROM_HISTORY, SlowSpan::ANY)?;
        }
        Ok(out.finish()?)
    };
    checked.finish(print(), input)
}

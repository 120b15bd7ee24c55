//! `rte stack`

use std::process::ExitCode;

use super::ReportArgs;
use crate::analysis::spans;
use crate::analysis::stack::Stacks;
use crate::failure::Result;
use crate::output;
use crate::source::Source;

pub const EXAMPLES: &str = "\
Examples:
  rte stack 4711                         Where a process is stuck, or where it died
  rte stack 4711.events --last 100       The same from its file, with more of its last records
  rte stack -- ./server                  Run a program; if it hangs, press Ctrl-C";

#[derive(clap::Args)]
pub struct Args {
    /// How many of its last records to show [default: 20 if the process has ended, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=10_000))]
    last: Option<u32>,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(Args { last, report }: Args) -> Result<ExitCode> {
    let mut source = Source::open(report.source)?.ignoring_loss();
    let mut out = report.output.open(&mut source)?;
    let mut stacks = Stacks::new(last.map(|last| last as usize));
    spans::read(&mut source, &mut stacks)?;
    match report.output.json {
        true => output::json_stack::write(&mut out, &stacks.reports)?,
        false => output::stack::write(&mut out, &stacks.reports)?,
    }
    out.finish()?;
    source.finish()
}

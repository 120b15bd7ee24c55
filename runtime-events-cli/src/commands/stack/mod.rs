//! `rte stack`

mod crash;
mod frames;
mod lock_cycles;
mod render;
mod threads;
mod waiting;

use runtime_events_analysis::{Analysis, Stacks};

pub(super) use self::crash::crash_advice;
use self::frames::Detail;
pub(super) use self::frames::{Line, folded_lines};
pub(super) use self::lock_cycles::{describe_cycle, describe_waits};
pub(super) use self::render::{describe_panic, describe_state};
pub(super) use self::waiting::{group_title, thread_title};
use super::report_args::ReportArgs;
use crate::failure::{ExitCode, Result};
use crate::input::{Input, SlowSpan, StackUse, write_coverage};

pub const EXAMPLES: &str = "\
Examples:
  rte stack 4711                         Where a process is stuck, or where it died
  rte stack 4711.events --last 100       The same from its file, with more of its last records
  rte stack run.rte --to 14:03:07        Where it was at that time
  rte stack -- ./server                  Run a program; if it hangs, press Ctrl-C";

/// Where a span's name begins, after its age.
const SPAN_COLUMN: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// How many of the last records to show [default: 20 if the process has ended or with --to, else 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=10_000))]
    last: Option<u32>,

    /// Show every native frame, without folding the runtime's frames or recursion
    #[arg(long)]
    all_frames: bool,

    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(Args { last, all_frames, report }: Args) -> Result<ExitCode> {
    let mut input = Input::open(report.input)?.ignoring_loss().using_stacks(StackUse::Latest);
    let out = report.output.open(&mut input)?;
    let mut stacks =
        last.map_or_else(Stacks::new, |last| Stacks::new().last_records(last as usize));
    input.read(&mut stacks)?;
    let stacks = stacks.finish(input.reader());
    report.output.print(out, &stacks, |out, stacks| {
        let detail = if all_frames { Detail::All } else { Detail::Folded };
        out.wrapping(SPAN_COLUMN, |out| render::write(out, &stacks.processes, detail))?;
        let from_history = match stacks.processes.iter().any(|process| process.lacks_kept_spans) {
            true => "Open async spans from then may be missing, since the recording is cut short.",
            false => "Async spans from then are listed if they are still open.",
        };
        write_coverage(out, stacks.coverage.as_ref(), from_history, SlowSpan::ANY)
    })?;
    input.finish()
}

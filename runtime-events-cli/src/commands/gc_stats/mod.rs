//! `rte gc-stats`

mod peak_memory;
mod render;

use runtime_events_analysis::gc::GcStats;

use self::peak_memory::PeakMemory;
pub(super) use self::render::{pause_figures, summary};
use super::report_args::ReportArgs;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Input, SlowSpan, StackUse, write_coverage};
use crate::term::notice;

pub const EXAMPLES: &str = "\
Examples:
  rte gc-stats -- ./main.exe input.txt   A whole run of an OCaml program
  rte gc-stats 4711 --for 10s            What its rings hold, and the next ten seconds
  rte gc-stats --json -o gc.json -- dune build";

const FROM_HISTORY: &str = "`rte explain` shows incidents, which these figures leave out.";

pub fn run(args: ReportArgs) -> Result<ExitCode> {
    if args.input.filter().is_some() {
        return Err(Failure::usage(
            "cannot filter `gc-stats`: its statistics need all of the collector's records; \
             leave out `--filter`, or use `rte stats` for single phases",
        ));
    }
    if !args.input.conditions.is_empty() {
        return Err(Failure::usage(
            "cannot limit `gc-stats` with `--where`: its statistics need all of the collector's \
             records; `rte stats --where` shows the phases inside the span trees that match",
        ));
    }
    let mut input = Input::open(args.input)?.using_stacks(StackUse::None);
    let out = args.output.open(&mut input)?;
    let (mut stats, mut memory) = (GcStats::default(), PeakMemory::new());
    input.read((&mut stats, &mut memory))?;
    let (launched, reader) = (input.launched_pid(), &*input.reader());
    let if_launched =
        |process: usize| launched.filter(|&pid| pid == reader.processes()[process].info().pid);
    let report = stats.report(reader, |process| memory.bytes(process, if_launched(process)));
    args.output.print(out, &report, |out, report| {
        render::write(out, report)?;
        write_coverage(out, report.coverage.as_ref(), FROM_HISTORY, SlowSpan::ANY)
    })?;
    if report.domains.is_empty()
        && !input.is_window_empty()
        && !input.reader().processes().is_empty()
    {
        notice::warning(
            "found no records of a garbage collector; `gc-stats` is for OCaml 5 programs and for \
             those that use `runtime_events::runtime`, and `rte stats` is for any other",
        );
    }
    input.finish()
}

//! `rte export`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;
use runtime_events_analysis::call_tree::CallTree;
use runtime_events_analysis::window::{TimeBound, TimeWindow};

use crate::export::chrome::Chrome;
use crate::export::flame;
use crate::export::perfetto::Perfetto;
use crate::export::timeline::{Timeline, TimelineFormat};
use crate::failure::{Failure, Result};
use crate::input::{Input, InputArgs};
use crate::parse;
use crate::term::advice::HIDDEN_SPANS;
use crate::term::{Output, notice, units};

pub const EXAMPLES: &str = "\
Examples:
  rte export -o run.pftrace -- ./server           A timeline, to open at ui.perfetto.dev
  rte export 4711 -o flame.svg --for 10s          A flame graph of a running process
  rte export run.rte -o end.pftrace --from -2s    The last two seconds of a recording
  rte export run.rte -o slow.json --from 14:03:07.2 --to 14:03:07.5
  rte export run.rte -o run.parquet               A table for DuckDB, ClickHouse or Spark

A TIME is 1.5s (after the first record), -2s (before the last), 14:03:07.25 (UTC, as `rte dump`
prints it) or 2026-03-01T14:03:07+01:00.";

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The format [default: chosen by the file's extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Leave out everything before this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = parse::time_bound)]
    from: Option<TimeBound>,

    /// Leave out everything after this time
    #[arg(long, value_name = "TIME", allow_hyphen_values = true, value_parser = parse::time_bound)]
    to: Option<TimeBound>,

    /// Include idle spans, such as tokio.park, in a flame graph; the other formats always have them
    #[arg(long)]
    idle: bool,

    #[command(flatten)]
    input: InputArgs,
}

/// Each format is named after its file extension.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A timeline for Perfetto
    #[value(aliases = ["perfetto", "perfetto-trace"])]
    Pftrace,
    /// A timeline in Chrome's Trace Event Format
    #[value(alias = "chrome")]
    Json,
    /// A flame graph
    #[value(alias = "flamegraph")]
    Svg,
    /// Folded stacks, for other flame graph tools
    #[value(alias = "collapsed")]
    Folded,
    /// A table with a row for each span or event
    Parquet,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let format = args.format.map_or_else(|| format_of(&args.output), Ok)?;
    let is_binary = matches!(format, Format::Pftrace | Format::Parquet);
    if is_binary && args.output == Path::new("-") && io::stdout().is_terminal() {
        return Err(Failure::usage("cannot write a binary format to a terminal; use `-o FILE`"));
    }
    let mut input = Input::open(args.input.clone())?;
    let mut out = input.create_output(&args.output)?;
    let mut window = TimeWindow::new(args.from, args.to);
    // Resolving `--from` and `--to` needs the input's time range, which takes a first pass.
    let reads_twice = args.from.or(args.to).is_some() && !input.follows();
    if reads_twice {
        let unfiltered = InputArgs { filter: Vec::new(), ..args.input };
        Input::open(unfiltered)?.read(&mut window)?;
    } else if [args.from, args.to]
        .iter()
        .any(|bound| matches!(bound, Some(TimeBound::BeforeLast(_))))
    {
        return Err(Failure::usage(
            "cannot count back from the end of an input that is being followed; \
             save it with `rte record`, then export the recording",
        ));
    }

    let has_content = match format {
        Format::Pftrace => timeline(&mut input, &mut window, Perfetto::new(&mut out)),
        Format::Json => timeline(&mut input, &mut window, Chrome::new(&mut out)),
        Format::Svg | Format::Folded => {
            stacks(&mut input, CallTree::new(&mut window, args.idle), format, &mut out)
        }
        Format::Parquet => table(&mut input, &mut window, &mut out),
    }?;
    if !has_content {
        let reason = why_empty(format, window.extent().filter(|_| reads_twice));
        if format == Format::Svg {
            return input.fail(Failure::new(format_args!("cannot draw a flame graph: {reason}")));
        }
        notice::warning(format_args!("the export is empty: {reason}"));
    }
    out.finish()?;
    input.finish()
}

fn format_of(path: &Path) -> Result<Format> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    Format::from_str(extension, true).map_err(|_| {
        Failure::usage(format_args!(
            "cannot tell the format of `{}`: end its name in .pftrace, .json, .svg, .folded or \
             .parquet, or pass `--format`",
            path.display()
        ))
    })
}

fn timeline(
    input: &mut Input,
    window: &mut TimeWindow,
    format: impl TimelineFormat,
) -> Result<bool> {
    let mut timeline = Timeline::new(window, format);
    input.read(&mut timeline)?;
    timeline.finish()
}

fn stacks(
    input: &mut Input,
    mut stacks: CallTree<'_>,
    format: Format,
    out: &mut Output,
) -> Result<bool> {
    input.read(&mut stacks)?;
    if stacks.is_truncated {
        notice::note(
            "some stacks were too deep or too many, so their time is added to an outer span; \
             `--filter` can leave out the spans that recurse",
        );
    }
    if stacks.omitted_idle_ns > 0 {
        notice::note(format_args!(
            "left out {} in which threads were idle; `--idle` includes it",
            units::duration(stacks.omitted_idle_ns)
        ));
    }
    let frames = stacks.nodes;
    if frames.iter().all(|frame| frame.self_ns == 0) {
        return Ok(false);
    }
    match format {
        Format::Svg => flame::write_svg(out, frames)?,
        _ => flame::write_folded(out, &frames)?,
    }
    Ok(true)
}

#[cfg(feature = "parquet")]
fn table(input: &mut Input, window: &mut TimeWindow, out: &mut Output) -> Result<bool> {
    let mut table = crate::export::parquet::Parquet::new(window, out)?;
    input.read(&mut table)?;
    table.finish()
}

#[cfg(not(feature = "parquet"))]
fn table(_: &mut Input, _: &mut TimeWindow, _: &mut Output) -> Result<bool> {
    Err(Failure::new(
        "cannot write Parquet: this rte was built without it; \
         install it again with `--features parquet`",
    ))
}

/// Explains an empty export. `extent` is the input's time range, if `--from` or `--to` may be why.
fn why_empty(format: Format, extent: Option<(u64, Option<u64>)>) -> String {
    let what = if matches!(format, Format::Svg | Format::Folded) { "spans" } else { "records" };
    let Some((covered_ns, first_utc_ns)) = extent else {
        return format!("there are no {what}. {HIDDEN_SPANS}");
    };
    let start = first_utc_ns.map_or(String::new(), |ns| format!(" from {}", units::utc(ns)));
    let covered = units::duration(covered_ns);
    format!("there are no {what} between `--from` and `--to`; the input covers {covered}{start}")
}

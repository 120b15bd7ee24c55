//! `rte export`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;
use runtime_events_analysis::call_tree::CallTree;
use runtime_events_analysis::window::TimeWindow;

use crate::export::chrome::Chrome;
use crate::export::flame;
use crate::export::perfetto::Perfetto;
use crate::export::timeline::{Timeline, TimelineFormat};
use crate::failure::{Failure, Result};
use crate::input::{Input, InputArgs};
use crate::term::advice::HIDDEN_SPANS;
use crate::term::{Output, notice, units};

pub const EXAMPLES: &str = "\
Examples:
  rte export -o run.pftrace -- ./server           A timeline, to open at ui.perfetto.dev
  rte export 4711 -o flame.svg --for 10s          A flame graph of a running process
  rte export run.rte -o end.pftrace --from -2s    The last two seconds of a recording
  rte export run.rte -o slow.json --from 14:03:07.2 --to 14:03:07.5
  rte export run.rte -o run.parquet               A table for DuckDB, ClickHouse or Spark";

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The format [default: chosen by the file's extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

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
    let mut input = Input::open(args.input)?;
    let mut out = input.create_output(&args.output)?;
    // Even without bounds, a window puts the processes on one clock.
    let mut window = input.window()?.cloned().unwrap_or_default();

    let has_content = match format {
        Format::Pftrace => timeline(&mut input, &mut window, Perfetto::new(&mut out)),
        Format::Json => timeline(&mut input, &mut window, Chrome::new(&mut out)),
        Format::Svg | Format::Folded => {
            stacks(&mut input, CallTree::new(&mut window, args.idle), format, &mut out)
        }
        Format::Parquet => table(&mut input, &mut window, &mut out),
    }?;
    let what = if matches!(format, Format::Svg | Format::Folded) { "spans" } else { "records" };
    let window_reason = input.explain_empty_window(what);
    if !has_content {
        let reason =
            window_reason.unwrap_or_else(|| format!("there are no {what}. {HIDDEN_SPANS}"));
        if format == Format::Svg {
            return input.fail(Failure::new(format_args!("cannot draw a flame graph: {reason}")));
        }
        notice::warning(format_args!("the export is empty: {reason}"));
    }
    out.finish()?;
    input.note_coverage(match format {
        Format::Pftrace | Format::Json => "The timeline marks incidents `rte_kept`.",
        _ => "Only a timeline (.pftrace or .json) shows incidents.",
    });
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

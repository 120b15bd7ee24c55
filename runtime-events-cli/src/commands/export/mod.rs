//! `rte export`

mod profile;
mod report;
mod sampled;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use runtime_events_analysis::call_tree::Time;
use runtime_events_analysis::window::TimeWindow;

use self::sampled::Sampled;
use crate::export::chrome::Chrome;
use crate::export::perfetto::Perfetto;
use crate::export::timeline::{Timeline, TimelineFormat};
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Input, InputArgs, StackUse};
use crate::term::advice::HIDDEN_SPANS;
use crate::term::{Output, notice, units};

pub const EXAMPLES: &str = "\
Examples:
  rte export run.rte -o report.html             A report to open in a browser, or to send to someone
  rte export -o run.pftrace -- ./server           A timeline, to open at ui.perfetto.dev
  rte export 4711 -o flame.svg --for 10s          A flame graph of a running process
  rte export 4711 -o cpu.svg --for 10s --stacks --time running
  rte export run.rte -o run.pprof                 A profile for `go tool pprof`
  rte export run.rte -o end.pftrace --from -2s    The last two seconds of a recording
  rte export run.rte -o slow.json --from 14:03:07.2 --to 14:03:07.5
  rte export run.rte -o run.parquet               A table for DuckDB, ClickHouse or Spark";

const NOT_SAMPLED: &str = "cannot tell running from blocked time: the input has no stack samples; pass \
    `--stacks` to `rte record`, or to `rte export` when it follows or launches a program";

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The format [default: chosen by the file's extension]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Include idle spans, such as tokio.park, in a flame graph or pprof; the other formats always have them
    #[arg(long)]
    idle: bool,

    /// The time to show, of an input that has stack samples
    #[arg(long, ignore_case = true, value_name = "KIND", default_value = "all")]
    time: TimeKind,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum TimeKind {
    /// The time in spans, and running time outside them
    All,
    /// The samples of running threads
    Running,
    /// The samples of blocked threads
    Blocked,
}

/// Each format is named after its file extension.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A report in one page: findings, requests, charts and a flame graph
    #[value(alias = "htm")]
    Html,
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
    /// A profile for pprof
    #[value(alias = "pb.gz")]
    Pprof,
    /// A table with a row for each span or event
    Parquet,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let format = args.format.map_or_else(|| format_of(&args.output), Ok)?;
    let is_binary = matches!(format, Format::Pftrace | Format::Pprof | Format::Parquet);
    if is_binary && args.output == Path::new("-") && io::stdout().is_terminal() {
        return Err(Failure::usage("cannot write a binary format to a terminal; use `-o FILE`"));
    }
    let time = match args.time {
        TimeKind::All => Time::Wall,
        TimeKind::Running => Time::Running,
        TimeKind::Blocked => Time::Blocked,
    };
    let has_samples = !matches!(format, Format::Json | Format::Parquet);
    if time != Time::Wall && !has_samples {
        return Err(Failure::usage(
            "`--time` selects stack samples, which this format does not have; \
             export to .html, .svg, .folded, .pprof or .pftrace",
        ));
    }
    let takes_stacks = args.input.stacks;
    let stack_use = if has_samples { StackUse::Period } else { StackUse::None };
    let mut input = Input::open(args.input)?.using_stacks(stack_use);
    // Say so now, rather than after following the process for a long time.
    if time != Time::Wall && !takes_stacks && input.follows() && input.is_live() {
        return Err(Failure::new(NOT_SAMPLED));
    }
    let mut out = input.create_output(&args.output)?;
    // Even without bounds, a window puts the processes on one clock.
    let mut window = input.window()?.cloned().unwrap_or_default();

    let request = profile::Request { format, time, includes_idle: args.idle };
    let has_content = match format {
        // An empty report says itself what to do.
        Format::Html => report::write(&mut input, request, &mut out).map(|()| true),
        Format::Pftrace => timeline(&mut input, (&mut window, time), Perfetto::new(&mut out)),
        Format::Json => timeline(&mut input, (&mut window, time), Chrome::new(&mut out)),
        Format::Svg | Format::Folded | Format::Pprof => {
            profile::write(&mut input, &mut window, request, &mut out)
        }
        Format::Parquet => table(&mut input, &mut window, &mut out),
    }?;
    if time != Time::Wall && !Sampled::of(&mut input).is_sampled() {
        return input.fail(Failure::new(NOT_SAMPLED));
    }
    let what = match format {
        Format::Svg | Format::Folded | Format::Pprof if time != Time::Wall => "such samples",
        Format::Svg | Format::Folded | Format::Pprof => "spans",
        _ => "records",
    };
    let window_reason = input.explain_empty_window(what);
    if !has_content {
        let reason = window_reason.unwrap_or_else(|| match time {
            Time::Wall => format!("there are no {what}. {HIDDEN_SPANS}"),
            Time::Running => "the samples cover no running time".into(),
            Time::Blocked => "the samples cover no blocked time".into(),
        });
        if format == Format::Svg {
            return input.fail(Failure::new(format_args!("cannot draw a flame graph: {reason}")));
        }
        notice::warning(format_args!("the export is empty: {reason}"));
    }
    out.finish()?;
    input.note_coverage(match format {
        Format::Pftrace | Format::Json => "The timeline marks incidents `rte_kept`.",
        Format::Html => "The report shows them.",
        _ => "Only a timeline (.pftrace or .json) or a report (.html) shows incidents.",
    });
    input.finish()
}

fn format_of(path: &Path) -> Result<Format> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let name = path.to_string_lossy().to_ascii_lowercase();
    let is_pprof = [".pb.gz", ".pprof.gz"].iter().any(|ending| name.ends_with(ending));
    let extension = if is_pprof { "pprof" } else { extension };
    Format::from_str(extension, true).map_err(|_| {
        Failure::usage(format_args!(
            "cannot tell the format of `{}`: end its name in .html, .pftrace, .json, .svg, \
             .folded, .pprof or .parquet, or pass `--format`",
            path.display()
        ))
    })
}

fn timeline<F: TimelineFormat>(
    input: &mut Input,
    (window, time): (&mut TimeWindow, Time),
    format: F,
) -> Result<bool> {
    let mut timeline = Timeline::new(window, format, time);
    input.read(&mut timeline)?;
    if F::HAS_SAMPLES {
        Sampled::of(input).gaps(time).iter().for_each(notice::note);
    } else if timeline.sample_count > 0 {
        notice::note(format_args!(
            "left out {}, which this format has no place for; a .pftrace file has them",
            units::counted(timeline.sample_count, "stack sample")
        ));
    }
    timeline.finish()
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

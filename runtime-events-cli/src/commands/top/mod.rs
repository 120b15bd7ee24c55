//! `rte top`

use std::process::ExitCode;
use std::time::Duration;

use crate::analysis::spans;
use crate::analysis::top::{Meter, Viewer};
use crate::failure::Result;
use crate::output::OutputArgs;
use crate::output::top::{Reports, Screen};
use crate::parse;
use crate::source::{Source, SourceArgs};

pub const EXAMPLES: &str = "\
Examples:
  rte top 4711                           A running process
  rte top -- ./server                    Launch a program; its output gets a pane
  rte top /dev/shm/app                   Every process in a folder, across restarts
  rte top 4711 --interval 10s >top.log   A plain report every ten seconds
  rte top run.rte --json                 A recording, second by second";

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Args {
    /// The time that each report, or each step of the history, covers
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
    interval: Duration,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    output: OutputArgs,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = Some(parse::duration(text)?).filter(|&it| it >= SHORTEST_INTERVAL);
    interval.ok_or_else(|| format!("write {SHORTEST_INTERVAL:?} or more"))
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.source.follow = true;
    let ends_by_itself = args.source.duration.is_some();
    let mut source = Source::open(args.source)?.forgetting_closed();
    if !args.output.json && args.output.output.is_none() && Screen::is_possible() {
        let mut screen = Screen::open(args.interval)?;
        measure(&mut source, args.interval, &mut screen)?;
        screen.close(!ends_by_itself)?;
    } else {
        let mut reports = Reports::new(args.output.open(&mut source)?, args.output.json);
        measure(&mut source, args.interval, &mut reports)?;
        reports.finish()?;
    }
    source.finish()
}

fn measure(source: &mut Source, interval: Duration, viewer: &mut dyn Viewer) -> Result {
    let mut meter = Meter::new(interval, source.reader(), viewer);
    spans::read(source, &mut meter)?;
    meter.finish(source.reader())
}

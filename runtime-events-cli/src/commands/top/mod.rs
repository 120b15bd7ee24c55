//! `rte top`

mod panes;
mod reports;
mod screen;

use std::time::Duration;

use runtime_events_analysis::top::{Meter, Viewer};

use self::reports::Reports;
use self::screen::Screen;
use crate::commands::report_args::OutputArgs;
use crate::failure::{ExitCode, Failure, Result};
use crate::input::{Input, InputArgs};
use crate::parse;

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
    /// The length of each report's interval, or of each step in the history
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
    interval: Duration,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = Some(parse::duration(text)?).filter(|&interval| interval >= SHORTEST_INTERVAL);
    interval.ok_or_else(|| format!("write {SHORTEST_INTERVAL:?} or more"))
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.input.always_follows = true;
    let has_deadline = args.input.duration.is_some();
    let mut input = Input::open(args.input)?.forgetting_closed().omitting_coverage();
    if !args.output.json && args.output.output.is_none() && Screen::is_possible() {
        let mut screen = Screen::open(args.interval)?;
        measure(&mut input, args.interval, &mut screen)?;
        screen.close(!has_deadline)?;
    } else {
        let mut reports = Reports { out: args.output.open(&mut input)?, is_json: args.output.json };
        measure(&mut input, args.interval, &mut reports)?;
        reports.out.finish()?;
    }
    input.finish()
}

fn measure(input: &mut Input, interval: Duration, viewer: &mut dyn Viewer<Failure>) -> Result {
    let mut meter = Meter::new(interval, input.reader(), viewer);
    input.read(&mut meter)?;
    meter.finish(input.reader())
}

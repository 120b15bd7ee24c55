//! `rte watch`

mod archive;
mod excerpt;
mod look_back;
mod render;
mod triggers;
mod watcher;

use std::process::ExitCode;
use std::time::Duration;

use self::archive::{Archive, ArchiveArgs};
use self::triggers::{Condition, Triggers};
use self::watcher::{Options, Watcher};
use crate::failure::{Result, first_failure};
use crate::input::{Input, InputArgs};
use crate::parse;
use crate::term::notice;

pub const EXAMPLES: &str = "\
Conditions (names are globs, and case is ignored):
  'db.query > 10ms'       A span took longer
  'db.query open > 5s'    A span is still open after this long
  'queue.depth > 100'     A counter passed a value; also >=, <, <=, = and !=
  'cache.miss fires'      An event was recorded
  dies                    The process was killed, crashed, or exited with a status other than 0
  exits                   The process ended in any way

Examples:
  rte watch 4711 --when 'db.query > 10ms' -o slow
  rte watch /dev/shm/app --when dies --when 'http.* open > 30s' -o incidents --before 1m

When a process ends, watch waits for the program to restart in the same folder. Ctrl-C stops.";

#[derive(clap::Args)]
pub struct Args {
    /// The condition that triggers a save; repeat the flag to watch for several
    #[arg(long, value_name = "CONDITION", required = true)]
    when: Vec<Condition>,

    #[command(flatten)]
    archive: ArchiveArgs,

    /// The minimum time between two recordings for the same condition
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse::duration)]
    cooldown: Duration,

    /// Print a line of JSON for each recording
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (filter, is_launched) = (args.input.filter(), !args.input.command.is_empty());
    let mut input = Input::open_across_restarts(args.input)?;
    // The cooldown is at least `--after`: earlier matches are already in the previous recording.
    let cooldown = args.cooldown.max(args.archive.after).max(Duration::from_nanos(1));
    let archive = Archive::open(args.archive, &mut input)?;
    let described: Vec<_> = args.when.iter().map(Condition::to_string).collect();
    notice::note(format_args!("watching for when {}", described.join(", or ")));
    let triggers = Triggers::new(args.when, cooldown.as_nanos() as u64);
    let options =
        Options { json: args.json, filter, is_launched, has_folders: input.has_folders() };
    let mut watcher = Watcher::new(triggers, archive, options);
    let read = input.read_spans(&mut watcher);
    let has_failed = watcher.finish(input.reader())?;
    read?;
    let status = input.finish()?;
    Ok(first_failure(status, u8::from(has_failed).into()))
}

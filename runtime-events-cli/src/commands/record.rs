//! `rte record` and `rte snapshot`

use std::path::PathBuf;

use crate::failure::{ExitCode, Result};
use crate::input::{Input, InputArgs, StackUse};
use crate::save::{Recorder, parse_cap};
use crate::term::notice;

pub const EXAMPLES: &str = "\
Examples:
  rte record -o run.rte -- ./server                 A whole run of a program
  rte record -o run.rte 4711 --for 1m               A process's rings, and its next minute
  rte record -o run.rte /dev/shm/app --max-size 1G  Keep the last gigabyte, across restarts
  rte record -o run.rte 4711 --stacks               With native stacks, named in the file
  rte stats run*.rte                                Every command reads recordings";

pub const SNAPSHOT_EXAMPLES: &str = "\
Examples:
  rte snapshot -o now.rte 4711                      A process, running or ended
  rte snapshot -o now.rte /dev/shm/app              Every process in a folder
  rte snapshot -o now.rte 4711 --since 30s          Only its last half minute
  ssh host rte snapshot -o - 4711 > now.rte         From another machine";

#[derive(clap::Args)]
pub struct Args {
    /// Rotate the file, and remove the oldest parts to keep the total under this size, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = parse_cap)]
    max_size: Option<u64>,

    #[command(flatten)]
    save: SaveArgs,
}

#[derive(clap::Args)]
pub struct SaveArgs {
    /// The recording to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.save.input.always_follows = true;
    save(args.save, args.max_size)
}

/// Saves the input to a file. Without `--follow` or a cap, this is `rte snapshot`.
pub fn save(args: SaveArgs, cap: Option<u64>) -> Result<ExitCode> {
    let tracks = cap.is_some() || args.input.window.is_given();
    if tracks { save_with::<true>(args, cap) } else { save_with::<false>(args, cap) }
}

fn save_with<const TRACKS: bool>(args: SaveArgs, cap: Option<u64>) -> Result<ExitCode> {
    let input = Input::open(args.input)?.forgetting_closed().omitting_coverage();
    let mut input = input.using_stacks(StackUse::Saved);
    let mut recorder = Recorder::<TRACKS>::new(&args.output, cap, &mut input)?;
    input.read(&mut recorder)?;
    recorder.finish(input.reader())?;
    if input.has_where() {
        notice::note(
            "the file lacks the other instances, and the wakes and idle time around the picked \
             trees, so `explain` may ask for what the program already records; to keep those, save \
             a time window, and give `--where` to `explain`",
        );
    }
    input.finish()
}

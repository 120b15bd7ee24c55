//! `rte record` and `rte snapshot`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use runtime_events::tools::Order;

use crate::failure::Result;
use crate::recording::{Recorder, parse_cap};
use crate::source::{Source, SourceArgs};

pub const EXAMPLES: &str = "\
Examples:
  rte record -o run.rte -- ./server                 A whole run of a program
  rte record -o run.rte 4711 --for 1m               A process's rings, and its next minute
  rte record -o run.rte /dev/shm/app --max-size 1G  The latest gigabyte, across restarts
  rte stats run*.rte                                Every command reads recordings";

pub const SNAPSHOT_EXAMPLES: &str = "\
Examples:
  rte snapshot -o now.rte 4711                      A process, live or dead
  rte snapshot -o now.rte /dev/shm/app              Every process in a folder
  ssh host rte snapshot -o - 4711 > now.rte         From another machine";

#[derive(clap::Args)]
pub struct Args {
    /// The recording to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Rotate, and remove the oldest parts to keep all of them under this size: 500M, 2G
    #[arg(long, value_name = "SIZE", value_parser = parse_cap)]
    max_size: Option<u64>,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// The recording to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    save(SourceArgs { follow: true, ..args.source }, &args.output, args.max_size)
}

pub fn snapshot(args: SnapshotArgs) -> Result<ExitCode> {
    save(args.source, &args.output, None)
}

fn save(source: SourceArgs, output: &Path, cap: Option<u64>) -> Result<ExitCode> {
    let mut source = Source::open(source)?.forgetting_closed();
    let mut recorder = Recorder::new(output, cap, &mut source)?;
    source.run(Order::ByBlock, &mut recorder)?;
    recorder.finish(source.reader())?;
    source.finish()
}

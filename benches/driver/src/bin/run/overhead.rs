//! What recording costs a whole program: pairs of runs of one binary, with and without recording.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use driver::process::{Scratch, Usage, usage};
use driver::table::{Table, number};
use harness::Samples;

use crate::examples::Example;
use crate::follow::{Rig, Totals};

const TIME_PER_EXAMPLE: Duration = Duration::from_secs(25);
/// Fewer pairs cannot give a 95% confidence interval.
const MIN_PAIRS: usize = 6;

pub fn run(scratch: &Scratch) -> Result<()> {
    let rig = Rig::build(scratch)?;
    println!("{}", measure(&rig, "file", &Example::files()?)?);
    println!("{}", measure(&rig, "HTTP", &Example::http()?)?);
    Ok(())
}

fn measure(rig: &Rig<'_>, name: &str, example: &Example) -> Result<Table<4>> {
    let command = |recording: bool| {
        let mut command = rig.scratch.command(&example.program, &[]);
        command.args(&example.arguments);
        command.env("RUNTIME_EVENTS_START", if recording { "1" } else { "0" });
        command
    };
    let records = records_written(rig, command)?;

    let start = Instant::now();
    let mut pairs = Vec::new();
    while pairs.len() < MIN_PAIRS || start.elapsed() < TIME_PER_EXAMPLE {
        let recording_first = pairs.len() % 2 == 1;
        let (first, second) =
            (usage(&mut command(recording_first))?, usage(&mut command(!recording_first))?);
        pairs.push(if recording_first { [second, first] } else { [first, second] });
    }

    let seconds: Samples = pairs.iter().map(|[_, recording]| recording.wall_seconds).collect();
    let title = format!(
        "The {name} example: {records} records a run, {:.0} a second; medians of {} pairs",
        records as f64 / seconds.median(),
        pairs.len()
    );
    let mut table =
        Table::new(title, ["not recording, ms", "recording, ms", "% slower", "95% interval"]);
    add_row(&mut table, "wall time", &pairs, |usage| usage.wall_seconds);
    add_row(&mut table, "CPU time", &pairs, |usage| usage.cpu_seconds);
    Ok(table)
}

/// Checks that the example records only when recording is switched on, and counts its records.
fn records_written(rig: &Rig<'_>, command: impl Fn(bool) -> Command) -> Result<u64> {
    let rings_left_by = |recording| -> Result<Vec<_>> {
        usage(command(recording).env("RUNTIME_EVENTS_PRESERVE", "1"))?;
        fs::read_dir(rig.scratch.rings())?.map(|entry| Ok(entry?.path())).collect()
    };
    ensure!(
        rings_left_by(false)?.is_empty(),
        "the example records even with RUNTIME_EVENTS_START=0"
    );
    let rings = rings_left_by(true)?;
    let Totals { records, lost } = rig.totals(&rig.scratch.rings().to_string_lossy())?;
    ensure!(records > 0, "the example recorded nothing");
    rings.iter().try_for_each(fs::remove_file)?;
    Ok(records + lost)
}

fn add_row(table: &mut Table<4>, label: &str, pairs: &[[Usage; 2]], seconds: fn(&Usage) -> f64) {
    let [plain, recording] =
        [0, 1].map(|side| pairs.iter().map(|pair| seconds(&pair[side]) * 1e3).collect::<Samples>());
    let slower: Samples = pairs
        .iter()
        .map(|[plain, recording]| (seconds(recording) / seconds(plain) - 1.0) * 100.0)
        .collect();
    let (low, high) = slower.median_interval();
    let interval = format!("{} to {}", number(low), number(high));
    table.row(
        label,
        [number(plain.median()), number(recording.median()), number(slower.median()), interval],
    );
}

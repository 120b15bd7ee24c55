//! The file example, from start to exit. A run that records and one that does not share a core, so
//! that the scheduler alternates between them every few milliseconds.

use std::process::{Command, Stdio};
use std::{fs, thread};

use anyhow::{Result, ensure};
use driver::process::{Running, Scratch, usage};
use driver::service::on_core;
use driver::table::Table;

use super::{Pairs, order, rounds};
use crate::examples::Example;
use crate::follow::{Rig, Totals};

const SECONDS: u64 = 70;

pub fn run(scratch: &Scratch) -> Result<()> {
    let (rig, example) = (Rig::build(scratch)?, Example::files()?);
    let command = |recording: bool| {
        let mut command = scratch.command(&example.program, &[]);
        command.args(&example.arguments).stdout(Stdio::null());
        command.env("RUNTIME_EVENTS_START", if recording { "1" } else { "0" });
        command
    };
    let records = records_written(&rig, command)?;
    // A run takes seconds, so each core has rounds of its own.
    let measure = |core| on_core(core, || rounds(SECONDS, |number| round(command, number)));
    let [first, second] = thread::scope(|scope| {
        let threads = harness::two_cores().map(|core| scope.spawn(move || measure(core)));
        threads.map(|thread| thread.join().expect("the measurement does not panic"))
    });
    let pairs = Pairs([first?, second?].concat());

    let title = format!("A run of the file example, in {} rounds", pairs.0.len());
    let headings = ["records", "not recording, ms", "added, ms", "added, %", "95% interval"];
    let (mut table, [millis, _]) = (Table::new(title, headings), pairs.added());
    let [percent, interval] = pairs.percent();
    table.row("CPU time", [records.to_string(), pairs.baseline(), millis, percent, interval]);
    println!("{table}");
    Ok(())
}

/// Returns the CPU milliseconds without and with recording.
fn round(command: impl Fn(bool) -> Command, number: usize) -> Result<[f64; 2]> {
    let start = |index| Ok((index, Running::start(&mut command(index == 1))?));
    let mut millis = [0.0; 2];
    for (index, run) in order(2, number).into_iter().map(start).collect::<Result<Vec<_>>>()? {
        millis[index] = run.finish()?.cpu_seconds * 1e3;
    }
    Ok(millis)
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

//! `rte`: its cost to a writer, how fast it follows and exports, and the size of its recordings.

use std::fs;

use anyhow::{Result, ensure};
use driver::process::{Scratch, usage};
use driver::table::{Table, number};
use harness::Samples;

use crate::examples::Example;
use crate::follow::{Followed, Follower, RECORDING, Rig};

pub fn run(scratch: &Scratch) -> Result<()> {
    let (rig, files) = (Rig::build(scratch)?, Example::files()?);
    println!("{}", keeping_up(&rig)?);
    println!("{}", cost_to_the_writer(&rig)?);
    println!("{}", recording_size(&rig, &files)?);
    println!("{}", export(&rig)?);
    Ok(())
}

fn keeping_up(rig: &Rig<'_>) -> Result<Table<3>> {
    const PER_SECOND: u64 = 20_000_000;
    // Twenty laps of the ring, so that the ring's capacity cannot hide a slow reader.
    const RECORDS: u64 = 3 * PER_SECOND;
    let headings = ["million written a second", "records lost", "% of rte's core"];
    let mut table = Table::new("Following a writer with a 64 MiB ring, on one core each", headings);
    for (label, follower) in [("rte stats", Follower::Stats), ("rte record", Follower::Record)] {
        let Followed { writer_ns_per_record, rte, totals } =
            rig.follow(rig.paced(RECORDS, PER_SECOND)?, follower)?;
        let rate = 1e9 / writer_ns_per_record;
        let share = rte.cpu_seconds / rte.wall_seconds * 100.0;
        table.row(label, [number(rate / 1e6), totals.lost.to_string(), number(share)]);
    }
    Ok(table)
}

/// Compares the means of whole runs, because the fastest batch would be one in which `rte` slept.
fn cost_to_the_writer(rig: &Rig<'_>) -> Result<Table<4>> {
    const RECORDS: u64 = 20_000_000;
    let [mut alone, mut attached, mut kept] = [(); 3].map(|()| Samples::default());
    for _ in 0..5 {
        alone.extend([rig.full_speed(RECORDS)?.run()?]);
        let followed = rig.follow(rig.full_speed(RECORDS)?, Follower::Record)?;
        attached.extend([followed.writer_ns_per_record]);
        kept.extend([followed.totals.records as f64 / RECORDS as f64 * 100.0]);
    }
    let slower = (attached.median() / alone.median() - 1.0) * 100.0;
    let headings = ["minimum", "median", "% slower", "% of records saved"];
    let mut table = Table::new("A writer at full speed, in mean ns per event of a run", headings);
    table.row("alone", [number(alone.min()), number(alone.median()), String::new(), String::new()]);
    let cells = [attached.min(), attached.median(), slower, kept.median()].map(number);
    table.row("with rte record attached", cells);
    Ok(table)
}

fn recording_size(rig: &Rig<'_>, files: &Example) -> Result<Table<2>> {
    let mut rte = rig.rte(&["record", "-o", "files.rte", "--"]);
    usage(rte.arg(&files.program).args(&files.arguments))?;
    let records = rig.totals("files.rte")?.records;
    ensure!(records > 0, "the recording of the file example is empty");
    let bytes = fs::metadata(rig.scratch.file("files.rte"))?.len() as f64 / records as f64;
    let mut table = Table::new("Size of a recording", ["records", "bytes a record"]);
    table.row("the file example", [records.to_string(), number(bytes)]);
    Ok(table)
}

fn export(rig: &Rig<'_>) -> Result<Table<2>> {
    const RECORDS: u64 = 10_000_000;
    rig.record(RECORDS)?;
    let mut rates = Samples::default();
    for _ in 0..3 {
        let export = usage(&mut rig.rte(&["export", RECORDING, "-o", "trace.pftrace"]))?;
        let trace = rig.scratch.file("trace.pftrace");
        ensure!(
            fs::metadata(&trace)?.len() > RECORDS,
            "the trace is too small to hold the records"
        );
        fs::remove_file(trace)?;
        rates.extend([RECORDS as f64 / export.wall_seconds / 1e6]);
    }
    let mut table =
        Table::new("Export of a recording, in million records a second", ["best", "median"]);
    let cells = [rates.quantile(1.0), rates.median()].map(number);
    table.row("to Perfetto", cells);
    Ok(table)
}

//! The cost of single events, which the average of a batch hides.

use std::fs;

use anyhow::Result;
use driver::build;
use driver::process::{Scratch, output};
use driver::results::Results;
use driver::table::{Table, number};
use tempfile::TempDir;

pub fn run(scratch: &Scratch) -> Result<()> {
    let ours = build::program("ours")?;
    let command = |measurement| scratch.command(&ours, &["latency", measurement]);

    let full_speed = Results::of(&mut command("full-speed"))?;
    let statistics = ["min", "median", "p99.9", "p99.99"];
    let mut table =
        Table::new("One event at full speed, in ns including the timer's cost", statistics);
    let cells = |contender| {
        statistics.map(|statistic| number(full_speed.get(&format!("{contender}.{statistic}"))))
    };
    table.row("timer around an empty call", cells("timer"));
    table.row("int event", cells("case"));
    println!("{table}");

    let (sparse, first) =
        (Results::of(&mut command("sparse"))?, Results::of(&mut command("first"))?);
    let in_span = Results::of(&mut command("sparse-in-span"))?;
    let crowded = crowded_folder(scratch)?;
    let [mut starts, mut crowded_starts] = [(); 2].map(|()| Results::default());
    for _ in 0..51 {
        starts.add(&output(&mut command("start"))?)?;
        crowded_starts.add(&output(command("start").env("RUNTIME_EVENTS_DIR", crowded.path()))?)?;
    }
    let (starts, crowded_starts) = (starts.samples("start"), crowded_starts.samples("start"));
    let mut table =
        Table::new("Rare events, in ns including the timer's cost", ["minimum", "median"]);
    for (label, cells) in [
        ("timer around an empty call, 1,000 a second", sparse.cells("timer")),
        ("int event, 1,000 a second", sparse.cells("case")),
        ("the same, inside a span", in_span.cells("case")),
        ("a thread's first event, new ring", first.cells("fresh")),
        ("a thread's first event, reused ring", first.cells("reused")),
        ("start()", [starts.min(), starts.median()].map(number)),
        (
            "start() among 5,000 dead files",
            [crowded_starts.min(), crowded_starts.median()].map(number),
        ),
    ] {
        table.row(label, cells);
    }
    println!("{table}");
    Ok(())
}

/// Dead files that take far more space than a start leaves to them, so that each start removes some.
fn crowded_folder(scratch: &Scratch) -> Result<TempDir> {
    let folder = TempDir::new_in(scratch.rings())?;
    let mut bytes = vec![0; 40 << 10];
    bytes[64..72].copy_from_slice(b"RTEVENTS");
    for pid in 1..=5000 {
        fs::write(folder.path().join(format!("{pid}.1.events")), &bytes)?;
    }
    Ok(folder)
}

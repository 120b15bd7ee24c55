//! The cost of single events, which batches average away.

use anyhow::Result;
use driver::build;
use driver::figures::Figures;
use driver::process::{Scratch, output};
use driver::table::{Table, Verdict, number};

pub fn run(scratch: &Scratch) -> Result<()> {
    let ours = build::program("ours")?;
    let command = |measurement| scratch.command(&ours, &["latency", measurement]);

    let flat_out = Figures::of(&mut command("flat-out"))?;
    let statistics = ["min", "median", "p99.9", "p99.99"];
    let mut table =
        Table::new("One event, flat out, in ns with the timer's cost left in", statistics);
    let cells = |contender| {
        statistics.map(|statistic| number(flat_out.get(&format!("{contender}.{statistic}"))))
    };
    table.row("timer around an empty call", cells("timer"), Verdict::none());
    table.row(
        "int event",
        cells("case"),
        Verdict::at_most(flat_out.get("case.p99.9"), 200.0, "ns at p99.9"),
    );
    println!("{table}");

    let (sparse, first) =
        (Figures::of(&mut command("sparse"))?, Figures::of(&mut command("first"))?);
    let mut starts = Figures::default();
    for _ in 0..51 {
        starts.add(&output(&mut command("start"))?)?;
    }
    let starts = starts.samples("start");
    let mut table =
        Table::new("Rare events, in ns with the timer's cost left in", ["minimum", "median"]);
    for (label, cells) in [
        ("timer around an empty call, 1,000 a second", sparse.cells("timer")),
        ("int event, 1,000 a second", sparse.cells("case")),
        ("a thread's first event, new ring", first.cells("fresh")),
        ("a thread's first event, reused ring", first.cells("reused")),
        ("start()", [starts.min(), starts.median()].map(number)),
    ] {
        table.row(label, cells, Verdict::none());
    }
    println!("{table}");
    Ok(())
}

//! What the history costs, side by side with the same program without one.

use std::path::Path;

use anyhow::Result;
use driver::build;
use driver::process::{NO_HISTORY, Scratch, output};
use driver::results::Results;
use driver::table::{Table, number};

/// Without a history and with one, in turns, each time in a new process.
fn side_by_side(program: &Path, arguments: &[&str], rounds: usize) -> Result<[Results; 2]> {
    let mut both = [(); 2].map(|()| Results::default());
    for _ in 0..rounds {
        for (results, setting) in both.iter_mut().zip([Some(NO_HISTORY), None]) {
            results.add(&output(Scratch::new()?.command(program, arguments).envs(setting))?)?;
        }
    }
    Ok(both)
}

fn with_difference([without, with]: [f64; 2]) -> [String; 3] {
    [without, with, with - without].map(number)
}

pub fn run(_: &Scratch) -> Result<()> {
    let ours = build::program("ours")?;
    let headings = ["no history", "history", "added"];

    let mut table = Table::new("The median batch, in median floors", headings);
    for (case, label) in [
        ("int", "int event"),
        ("span", "span"),
        ("fields", "span with a field"),
        ("failed", "failed span"),
        ("ready", "async span of one poll"),
        ("poll", "a further poll"),
    ] {
        let both = side_by_side(&ours, &["on", case], 5)?;
        table.row(label, with_difference(both.map(|of| of.median("case") / of.median("floor"))));
    }
    println!("{table}");

    let mut table = Table::new("Single calls, in ns including the timer's cost", headings);
    let events = side_by_side(&ours, &["latency", "full-speed"], 3)?;
    let ends = side_by_side(&ours, &["history", "slow-ends"], 3)?;
    for (both, name, label) in [
        (&events, "case.p99.9", "int event, p99.9"),
        (&ends, "usual.inner.median", "end of a slow child, median"),
        (&ends, "usual.outer.median", "end of its slow parent, median"),
        (&ends, "unusual.inner.median", "end of an unusually slow child, median"),
        (&ends, "unusual.outer.median", "end of its unusually slow parent, median"),
    ] {
        table.row(label, with_difference(both.each_ref().map(|of| of.get(name))));
    }
    println!("{table}");

    let mut table = Table::new("Memory, in MiB", headings);
    for (sizes, label) in [
        (["3", "1", "0"], "3 span names on 1 thread"),
        (["100", "64", "0"], "100 span names on 64 threads"),
        (["3", "1", "131072"], "131,072 open async spans"),
    ] {
        let both = side_by_side(&ours, &[&["history", "memory"], &sizes[..]].concat(), 1)?;
        for part in ["file", "private"] {
            let mib = both.each_ref().map(|of| of.get(part) / f64::from(1 << 20));
            table.row(format!("{label}: {part}"), with_difference(mib));
        }
    }
    println!("{table}");
    Ok(())
}

pub fn retention(scratch: &Scratch) -> Result<()> {
    print!("{}", output(&mut scratch.command(build::program("retention")?, &[]))?);
    Ok(())
}

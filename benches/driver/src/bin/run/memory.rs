//! The peak memory of `rte` on a recording, and on one ten times as long.

use std::fs;

use anyhow::Result;
use driver::process::{Scratch, usage};
use driver::table::{Table, number};

use crate::follow::{RECORDING, Rig};

pub fn run(scratch: &Scratch) -> Result<()> {
    let rig = Rig::build(scratch)?;
    let (short, long) = (peaks(&rig, 10_000_000)?, peaks(&rig, 100_000_000)?);
    let headings = ["10 million records", "100 million records", "ratio"];
    let mut table = Table::new("Peak resident memory, in MB", headings);
    for ((label, short), (_, long)) in short.into_iter().zip(long) {
        table.row(label, [short / 1e6, long / 1e6, long / short].map(number));
    }
    println!("{table}");
    Ok(())
}

/// Each command's label and peak resident memory in bytes.
fn peaks(rig: &Rig<'_>, records: u64) -> Result<Vec<(String, f64)>> {
    let mut peaks = vec![(
        "record, with a 64 MiB ring mapped".to_owned(),
        rig.record(records)?.rte.peak_rss_bytes,
    )];
    let mut measure = |label: String, arguments: &[&str]| {
        eprintln!("{label}: {records} records");
        usage(&mut rig.rte(arguments)).map(|usage| peaks.push((label, usage.peak_rss_bytes)))
    };
    for command in ["dump", "stats", "explain", "stack"] {
        measure(command.to_owned(), &[command, RECORDING])?;
    }
    for format in ["pftrace", "json", "svg", "folded", "parquet"] {
        let export = format!("export.{format}");
        measure(format!("export to .{format}"), &["export", RECORDING, "-o", &export])?;
        fs::remove_file(rig.scratch.file(&export))?;
    }
    Ok(peaks)
}

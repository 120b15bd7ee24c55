//! Ten million records of a service: how fast `rte` analyses them, and their HTML report's size
//! and the time to make it and to open it.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use driver::build;
use driver::process::{Scratch, output, usage};
use driver::table::{Table, number};
use harness::Samples;
use serde_json::Value;

const RECORDS: u64 = 10_000_000;
const RUNS: usize = 7;
/// Each run of the example writes about 370,000 records.
const SCRIPT: &str = r#"for run in $(seq 28); do "$0" --healthy; done"#;

pub fn run(scratch: &Scratch) -> Result<()> {
    let (rte, http) = (build::rte()?, build::example("http", "http")?);
    output(
        scratch.command(&rte, &["record", "-o", "run.rte", "--", "sh", "-c", SCRIPT]).arg(http),
    )?;
    let stats = output(&mut scratch.command(&rte, &["stats", "--json", "run.rte"]))?;
    let records = serde_json::from_str::<Value>(&stats)?["records"].as_u64().unwrap_or(0);
    ensure!(records >= RECORDS, "the recording has only {records} records");
    println!("{}", reading_speed(scratch, &rte, records)?);

    output(&mut scratch.command(&rte, &["export", "-o", "empty.html", "--", "true"]))?;
    let [mut explain, mut export, mut ratio, mut open, mut empty] = <[Vec<f64>; 5]>::default();
    let mut peak_bytes = 0.0;
    for _ in 0..RUNS {
        let alone = usage(&mut scratch.command(&rte, &["explain", "run.rte"]))?;
        let all = usage(&mut scratch.command(&rte, &["export", "run.rte", "-o", "run.html"]))?;
        explain.push(alone.wall_seconds);
        export.push(all.wall_seconds);
        ratio.push(all.wall_seconds / alone.wall_seconds);
        open.push(seconds_to_open(scratch, "run.html")?);
        empty.push(seconds_to_open(scratch, "empty.html")?);
        peak_bytes = all.peak_rss_bytes.max(peak_bytes);
    }
    let median = |samples| number(Samples::from(samples).median());
    let megabytes = fs::metadata(scratch.file("run.html"))?.len() as f64 / 1e6;
    let mut table =
        Table::new(format!("{records} records of `http`, median of {RUNS}"), ["result"]);
    table.row("rte explain, s", [median(explain)]);
    table.row("the report, s", [median(export)]);
    table.row("the report over explain", [median(ratio)]);
    table.row("peak memory, MB", [number(peak_bytes / 1e6)]);
    table.row("the file, MB", [number(megabytes)]);
    table.row("start Chromium, open the file and exit, s", [median(open)]);
    table.row("the same with an empty report, s", [median(empty)]);
    println!("{table}");
    Ok(())
}

/// `rte` unpacks on a second thread, so it can use more CPU time than wall time.
fn reading_speed(scratch: &Scratch, rte: &Path, records: u64) -> Result<Table<2>> {
    let title = format!("Million records of `http` read a second, median of {RUNS}");
    let mut table = Table::new(title, ["of wall time", "of CPU time"]);
    for command in ["explain", "stats"] {
        let [mut wall, mut cpu] = <[Samples; 2]>::default();
        for _ in 0..RUNS {
            let used = usage(&mut scratch.command(rte, &[command, "run.rte"]))?;
            wall.extend([used.wall_seconds]);
            cpu.extend([used.cpu_seconds]);
        }
        let rates = [wall, cpu].map(|seconds| number(records as f64 / seconds.median() / 1e6));
        table.row(format!("rte {command}"), rates);
    }
    Ok(table)
}

fn seconds_to_open(scratch: &Scratch, file: &str) -> Result<f64> {
    let mut chromium = scratch.command("chromium", &["--headless", "--dump-dom", file]);
    chromium.args(["--disable-background-networking", "--user-data-dir=profile"]);
    // Chromium refuses to run as root with its sandbox.
    chromium.args(
        (output(&mut scratch.command("id", &["-u"]))?.trim() == "0").then_some("--no-sandbox"),
    );
    let started = Instant::now();
    let page = output(&mut chromium).context("this section needs `chromium`")?;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(page.contains("<main tabindex"), "the page did not draw its first view");
    Ok(seconds)
}

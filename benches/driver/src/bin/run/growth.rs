//! How the time and memory of each command grow, when a recording's shape is ten times the size.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use driver::process::{Scratch, output, usage};
use driver::table::Table;
use driver::{build, collector};
use serde_json::Value;

/// Each shape of `ours/src/shapes.rs`, and the larger of its two sizes.
const SHAPES: [(&str, u64); 10] = [
    ("recursion", 150_000),
    ("async-recursion", 100_000),
    ("first-in-first-out", 100_000),
    ("shuffled", 100_000),
    ("open-futures", 200_000),
    ("fat-futures", 100_000),
    ("fat-guards", 100_000),
    ("names", 8000),
    ("threads", 1000),
    ("processes", 2000),
];

/// Each command's label and arguments.
const COMMANDS: [(&str, &[&str]); 16] = [
    ("stats", &["stats"]),
    ("explain", &["explain"]),
    ("explain --span", &["explain", "--span=*"]),
    ("stack", &["stack", "--json"]),
    ("top", &["top", "--json", "--interval=1m"]),
    ("dump", &["dump"]),
    ("watch", &["watch", "--when=* open > 1ms", "-o", "out"]),
    ("snapshot", &["snapshot", "-o", "out.rte"]),
    ("serve", &["serve", "--listen=0"]),
    ("serve --otlp", &["serve", "--otlp"]),
    ("export .html", &["export", "-o", "out.html"]),
    ("export .pftrace", &["export", "-o", "out.pftrace"]),
    ("export .json", &["export", "-o", "out.json"]),
    ("export .svg", &["export", "-o", "out.svg"]),
    ("export .folded", &["export", "-o", "out.folded"]),
    ("export .parquet", &["export", "-o", "out.parquet"]),
];

const RECORDING: &str = "shape.rte";

pub fn run(_: &Scratch) -> Result<()> {
    let (rte, ours) = (build::rte()?, build::program("ours")?);
    let endpoint = format!("http://{}", collector::start()?);
    let mut shapes = Vec::new();
    for (shape, size) in SHAPES {
        eprintln!("{shape}");
        let measure = |size| measure(&rte, &record(&rte, &ours, shape, size)?, &endpoint);
        shapes.push((measure(size / 10)?, measure(size)?));
    }
    let headings = SHAPES.map(|(shape, _)| shape);
    let mut ratios = Table::new("CPU time at the full size, over that at a tenth", headings);
    let mut times = Table::new("CPU time at the full size, in ms", headings);
    let mut peaks = Table::new("Peak resident memory at the full size, in MB", headings);
    ratios.row("full size", SHAPES.map(|(_, size)| size.to_string()));
    for (index, (label, _)) in COMMANDS.into_iter().enumerate() {
        let row = |cell: fn(&Cost, &Cost) -> String| {
            std::array::from_fn(|shape| cell(&shapes[shape].0[index], &shapes[shape].1[index]))
        };
        ratios.row(label, row(|small, large| format!("{:.1}", large.seconds / small.seconds)));
        times.row(label, row(|_, large| format!("{:.0}", large.seconds * 1e3)));
        peaks.row(label, row(|_, large| format!("{:.0}", large.peak_bytes / 1e6)));
    }
    println!("{ratios}\n{times}\n{peaks}");
    Ok(())
}

struct Cost {
    seconds: f64,
    peak_bytes: f64,
}

/// Records a shape, and checks that the recording holds all of it.
fn record(rte: &Path, ours: &Path, shape: &str, size: u64) -> Result<Scratch> {
    let scratch = Scratch::new()?;
    let mut record = scratch.command(rte, &["record", "-o", RECORDING, "--"]);
    output(record.arg(ours).args(["shape", shape, &size.to_string()]))?;
    let stats = output(&mut scratch.command(rte, &["stats", "--json", RECORDING]))?;
    let stats: Value = serde_json::from_str(&stats)?;
    let rows = stats["spans"].as_array().context("rte stats gave no `spans`")?;
    let counts = rows.iter().flat_map(|row| [&row["count"], &row["unfinished"]]);
    let spans: u64 = counts.filter_map(Value::as_u64).sum();
    ensure!(
        stats["partial"] != true && spans >= size,
        "the recording of {size} `{shape}` has {spans} spans, and lost {}",
        stats["loss"]
    );
    Ok(scratch)
}

fn measure(rte: &Path, scratch: &Scratch, endpoint: &str) -> Result<Vec<Cost>> {
    let cost = |(_, arguments): (_, &[&str])| {
        let mut command = scratch.command(rte, &[&arguments[..1], &[RECORDING]].concat());
        command.args(&arguments[1..]).env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
        let usage = usage(&mut command)?;
        Ok(Cost { seconds: usage.cpu_seconds, peak_bytes: usage.peak_rss_bytes })
    };
    COMMANDS.into_iter().map(cost).collect()
}

//! How often `rte diff --fail-over 20%` passes two runs of one program on a busy machine, and how
//! often it fails a run in which one span is 50% slower.

use std::hint::black_box;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use driver::build;
use driver::process::{Scratch, output};
use driver::table::Table;
use serde_json::Value;

/// Each span that the program can make slower, and what kind it is.
const SPANS: [(&str, &str); 7] = [
    ("lookup", "under a microsecond"),
    ("parse", "CPU-bound, short"),
    ("compress", "CPU-bound, often preempted"),
    ("render", "a `tracing` span that allocates"),
    ("flush", "sleeping"),
    ("query", "async"),
    ("checkpoint", "rare: 20 instances"),
];
/// No round begins after this time, and the load ends soon after it in any case.
const DURATION: Duration = Duration::from_secs(160);
const GRACE: Duration = Duration::from_secs(10);
const MAX_LOAD_THREADS: usize = 16;

#[derive(Clone, Copy, Default)]
struct Tally {
    pairs: u32,
    /// The gate's result was right.
    right: u32,
    /// Every other span that failed gave this one as its cause.
    rightly_explained: u32,
}

impl Tally {
    fn add(&mut self, is_right: bool, is_explained: bool) {
        self.pairs += 1;
        self.right += u32::from(is_right);
        self.rightly_explained += u32::from(is_right && is_explained);
    }

    fn cells(self) -> [String; 3] {
        let percent = 100.0 * f64::from(self.right) / f64::from(self.pairs.max(1));
        [self.pairs.to_string(), self.right.to_string(), format!("{percent:.0}%")]
    }
}

pub fn run(scratch: &Scratch) -> Result<()> {
    let (rte, program) = (build::rte()?, build::program("diff")?);
    let threads = (thread::available_parallelism()?.get() * 2).min(MAX_LOAD_THREADS);
    let (is_done, start) = (AtomicBool::new(false), Instant::now());
    let must_stop = || is_done.load(Relaxed) || start.elapsed() > DURATION + GRACE;
    let (same, slower) = thread::scope(|scope| {
        (0..threads).for_each(|number| _ = scope.spawn(move || load(number as u64, must_stop)));
        let tallies = compare_runs(scratch, &rte, &program, start);
        is_done.store(true, Relaxed);
        tallies
    })?;

    let title = format!("`--fail-over 20%`, beside {threads} threads that work in bursts");
    let mut table = Table::new(title, ["pairs of runs", "right", "rate"]);
    table.row("the same program: passes", same.cells());
    let mut all = Tally::default();
    for tally in slower {
        all.pairs += tally.pairs;
        all.right += tally.right;
        all.rightly_explained += tally.rightly_explained;
    }
    table.row("one span 50% slower: fails, and names it", all.cells());
    for ((name, kind), tally) in SPANS.iter().zip(slower) {
        table.row(format!("`{name}`, {kind}"), tally.cells());
    }
    let explained = Tally { pairs: all.right, right: all.rightly_explained, ..all };
    table.row(
        "of those failures: any other span that fails names it as the cause",
        explained.cells(),
    );
    println!("{table}");
    Ok(())
}

/// Unchanged and slowed runs alternate. Each is compared with the last unchanged one.
fn compare_runs(
    scratch: &Scratch,
    rte: &Path,
    program: &Path,
    start: Instant,
) -> Result<(Tally, [Tally; SPANS.len()])> {
    let measure = |file: &str, slowed: &str| {
        let mut stats = scratch.command(rte, &["stats", "--json", "-o", file, "--"]);
        output(stats.arg(program).arg(slowed))
    };
    let diff = |old: &str, new: &str| -> Result<Value> {
        let arguments = ["diff", old, new, "--fail-over", "20%", "--json"];
        let result = scratch.command(rte, &arguments).output()?;
        let report: Value = serde_json::from_slice(&result.stdout)?;
        ensure!(report["gates"][0]["judged"].as_u64() >= Some(10), "too few spans were judged");
        ensure!(report["passed"] == result.status.success(), "the exit status is wrong");
        Ok(report)
    };
    let (mut same, mut slower) = (Tally::default(), [Tally::default(); SPANS.len()]);
    let (mut old, mut new) = ("a.json", "b.json");
    measure(old, "")?;
    for index in (0..SPANS.len()).cycle().take_while(|_| start.elapsed() < DURATION) {
        let name = SPANS[index].0;
        measure("slower.json", name)?;
        let report = diff(old, "slower.json")?;
        let spans = report["spans"].as_array().into_iter().flatten();
        let failed = Vec::from_iter(spans.filter(|span| span["failed"] == true));
        let is_it = |span: &Value| span["name"] == name;
        let leads_to_it = |span: &&Value| {
            is_it(span)
                || span["cause"]["path"].as_array().is_some_and(|path| path.iter().any(is_it))
        };
        slower[index].add(failed.iter().any(|span| is_it(span)), failed.iter().all(leads_to_it));

        measure(new, "")?;
        same.add(diff(old, new)?["passed"] == true, true);
        (old, new) = (new, old);
    }
    Ok((same, slower))
}

/// Works and rests for up to two seconds at a time, so that the load differs within a run and
/// between runs. Every other thread also streams through more memory than the caches hold.
fn load(number: u64, must_stop: impl Fn() -> bool) {
    let mut memory = vec![0u64; if number.is_multiple_of(2) { 4 << 20 } else { 1 << 10 }];
    let mut state = number + 1;
    let mut period = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        Duration::from_millis((state >> 33) % 2000)
    };
    while !must_stop() {
        let end = Instant::now() + period();
        while Instant::now() < end {
            black_box(&mut memory).iter_mut().for_each(|word| *word = word.wrapping_add(1));
        }
        thread::sleep(period() / 2);
    }
}

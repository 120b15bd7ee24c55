//! A writer on one core, with `rte` following it on another.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use driver::build;
use driver::process::{Running, Scratch, Usage, output, pin};
use driver::results::Results;
use serde_json::Value;

/// The recording that [`Follower::Record`] makes, in the scratch folder.
pub const RECORDING: &str = "recording.rte";
const REPORT: &str = "stats.json";

#[derive(Clone, Copy)]
pub enum Follower {
    Stats,
    Record,
}

/// The totals of `rte stats --json`.
pub struct Totals {
    pub records: u64,
    pub lost: u64,
}

impl Totals {
    fn parse(report: &str) -> Result<Self> {
        let report: Value = serde_json::from_str(report).context("rte stats did not print JSON")?;
        let total =
            |key| report[key].as_u64().with_context(|| format!("rte stats gave no `{key}`"));
        Ok(Self { records: total("records")?, lost: total("lost")? })
    }
}

pub struct Followed {
    pub writer_ns_per_record: f64,
    pub rte: Usage,
    pub totals: Totals,
}

/// The built `rte` and writer, and the folders that they run in.
pub struct Rig<'a> {
    pub scratch: &'a Scratch,
    rte: PathBuf,
    writer: PathBuf,
}

impl<'a> Rig<'a> {
    pub fn build(scratch: &'a Scratch) -> Result<Self> {
        Ok(Self { scratch, rte: build::rte()?, writer: build::program("ours")? })
    }

    pub fn rte(&self, arguments: &[&str]) -> Command {
        self.scratch.command(&self.rte, arguments)
    }

    /// The totals that `rte stats` reports for a file or folder.
    pub fn totals(&self, input: &str) -> Result<Totals> {
        Totals::parse(&output(&mut self.rte(&["stats", "--json", input]))?)
    }

    /// Starts a writer of int events at full speed, with a ring of the default size.
    pub fn full_speed(&self, records: u64) -> Result<Writer> {
        Writer::start(
            &mut self.scratch.command(&self.writer, &["full-speed", &records.to_string()]),
            records,
        )
    }

    /// Starts a writer of spans and ints at a steady rate, with a 64 MiB ring.
    pub fn paced(&self, records: u64, per_second: u64) -> Result<Writer> {
        let mut command = self
            .scratch
            .command(&self.writer, &["paced", &records.to_string(), &per_second.to_string()]);
        Writer::start(command.env("RUNTIME_EVENTS_RING_SIZE", "64 MiB"), records)
    }

    /// Saves `records` records to [`RECORDING`], at a rate that `rte` can keep up with.
    pub fn record(&self, records: u64) -> Result<Followed> {
        let followed = self.follow(self.paced(records, 5_000_000)?, Follower::Record)?;
        ensure!(
            followed.totals.lost == 0,
            "rte record lost {} of {records} records",
            followed.totals.lost
        );
        Ok(followed)
    }

    /// Attaches `rte`, lets the writer run, and checks that every record was read or counted as lost.
    pub fn follow(&self, writer: Writer, follower: Follower) -> Result<Followed> {
        // The file does not exist before the first recording.
        _ = fs::remove_file(self.scratch.file(RECORDING));
        let mut command = match follower {
            Follower::Stats => self.rte(&["stats", "--json", "--follow"]),
            Follower::Record => self.rte(&["record", "-o", RECORDING, "--follow"]),
        };
        pin(&mut command, harness::two_cores()[1]);
        command
            .arg(writer.process.child.id().to_string())
            .stdout(File::create(self.scratch.file(REPORT))?);
        let rte = self.wait_until_attached(Running::start(&mut command)?)?;

        let written = writer.records;
        let writer_ns_per_record = writer.run()?;
        let rte = rte.finish()?;
        let totals = match follower {
            Follower::Stats => Totals::parse(&fs::read_to_string(self.scratch.file(REPORT))?)?,
            Follower::Record => self.totals(RECORDING)?,
        };
        let Totals { records, lost } = totals;
        // The total may include a few lifecycle records.
        let adds_up = (written..written + 10).contains(&(records + lost));
        ensure!(records > 0 && adds_up, "of {written} records, rte read {records} and lost {lost}");
        Ok(Followed { writer_ns_per_record, rte, totals })
    }

    /// Waits until `rte` has mapped the ring file.
    fn wait_until_attached(&self, rte: Running) -> Result<Running> {
        for _ in 0..10_000 {
            thread::sleep(Duration::from_millis(1));
            let mappings = fs::read_to_string(format!("/proc/{}/maps", rte.child.id()))?;
            if mappings.contains(&*self.scratch.rings().to_string_lossy()) {
                return Ok(rte);
            }
            if mappings.is_empty() {
                rte.finish()?;
                bail!("rte ended before the writer began");
            }
        }
        bail!("rte did not attach to the writer")
    }
}

/// A process that has started the recorder and is waiting for the signal to write.
pub struct Writer {
    process: Running,
    output: BufReader<std::process::ChildStdout>,
    records: u64,
}

impl Writer {
    fn start(command: &mut Command, records: u64) -> Result<Self> {
        pin(command, harness::two_cores()[0]);
        let mut process = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let mut output = BufReader::new(process.child.stdout.take().expect("piped"));
        if output.read_line(&mut String::new())? == 0 {
            process.finish()?;
            bail!("the writer ended before it was ready");
        }
        Ok(Self { process, output, records })
    }

    /// Lets the process write all its records, and returns the mean nanoseconds per record.
    pub fn run(mut self) -> Result<f64> {
        drop(self.process.child.stdin.take());
        let lines = io::read_to_string(self.output)?;
        self.process.finish()?;
        let mut results = Results::default();
        results.add(&lines)?;
        Ok(results.get("record"))
    }
}

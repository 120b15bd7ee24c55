//! `rte serve`: its CPU use with idle processes, and its memory as processes start and exit.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use driver::process::{Running, Scratch, output};
use driver::table::{Table, number};
use driver::{build, collector};

const REQUESTS: &str =
    "rte_span_duration_seconds_count{program=\"bench-ours\",event=\"bench.request\"}";
const PROCESSES: &str = "rte_processes{program=\"bench-ours\"}";

pub fn run(scratch: &Scratch) -> Result<()> {
    let (rte, ours) = (build::rte()?, build::program("ours")?);
    println!("{}", idle(&rte, &ours, scratch)?);
    println!("{}", churn(&rte, &ours, &Scratch::new()?)?);
    Ok(())
}

fn idle(rte: &Path, ours: &Path, scratch: &Scratch) -> Result<Table<1>> {
    const COUNT: usize = 50;
    const SCRAPE_PERIOD: Duration = Duration::from_secs(5);
    let mut processes = Vec::new();
    for _ in 0..COUNT {
        let mut command = scratch.command(ours, &["mostly-idle"]);
        let mut process = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let stdout = process.child.stdout.as_mut().context("the output is piped")?;
        BufReader::new(stdout).read_line(&mut String::new())?;
        processes.push(process);
    }
    let title = "Following 50 processes of 4 threads and 4 requests a second, scraped every 5 s";
    let mut table = Table::new(title, ["% of a core"]);
    for (label, pushes) in [("rte serve", false), ("with --otlp", true)] {
        let serve = Serve::start(rte, scratch, pushes)?;
        serve.wait_for(PROCESSES, COUNT as f64)?;
        let (began, cpu_before, before) =
            (Instant::now(), serve.cpu_seconds()?, serve.value(REQUESTS));
        for _ in 0..3 {
            thread::sleep(SCRAPE_PERIOD);
            ensure!(serve.value(REQUESTS) > before, "rte is not reading");
        }
        let share = (serve.cpu_seconds()? - cpu_before) / began.elapsed().as_secs_f64() * 100.0;
        table.row(label, [number(share)]);
    }
    Ok(table)
}

fn churn(rte: &Path, ours: &Path, scratch: &Scratch) -> Result<Table<4>> {
    const AT_ONCE: usize = 50;
    // Enough rounds that series have begun to expire before the first measurement.
    const ROUNDS: usize = 60;
    const REQUESTS_EACH: usize = 10;
    let serve = Serve::start(rte, scratch, true)?;
    let (mut resident, mut ran) = ([0.0; 4], 0);
    for resident in &mut resident {
        for _ in 0..ROUNDS {
            let mut command = scratch.command(ours, &["short-lived", &REQUESTS_EACH.to_string()]);
            command.env("RUNTIME_EVENTS_PRESERVE", "1");
            (0..AT_ONCE).try_for_each(|_| output(&mut command).map(drop))?;
            ran += AT_ONCE;
            serve.wait_for(REQUESTS, (ran * REQUESTS_EACH) as f64)?;
            serve.wait_for(PROCESSES, 0.0)?;
            fs::read_dir(scratch.rings())?.try_for_each(|file| fs::remove_file(file?.path()))?;
        }
        *resident = serve.resident_bytes()?;
    }
    serve.wait_for("rte_otlp_sent_spans_total", (2 * ran * REQUESTS_EACH) as f64)?;
    let title = "Resident MB of rte serve --otlp, after N processes, each with its own event name";
    let mut table = Table::new(title, ["3,000", "6,000", "9,000", "12,000"]);
    let cells = resident.map(|bytes| number(bytes / 1e6));
    table.row("every span counted and pushed", cells);
    Ok(table)
}

struct Serve {
    rte: Running,
    address: SocketAddr,
}

impl Serve {
    fn start(rte: &Path, scratch: &Scratch, pushes: bool) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let flags = ["serve", "--expire-after=3s", "--listen", &address.to_string()];
        let mut command = scratch.command(rte, &flags);
        command.arg(scratch.rings());
        if pushes {
            command.arg(format!("--otlp=http://{}", collector::start()?));
        }
        Ok(Self { rte: Running::start(&mut command)?, address })
    }

    fn value(&self, series: &str) -> Option<f64> {
        let (mut stream, mut page) = (TcpStream::connect(self.address).ok()?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").ok()?;
        stream.read_to_string(&mut page).ok()?;
        page.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }

    fn wait_for(&self, series: &str, value: f64) -> Result<()> {
        let began = Instant::now();
        while self.value(series) != Some(value) {
            ensure!(began.elapsed().as_secs() < 30, "{series} did not reach {value}");
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// The CPU time that `rte` has used so far, in seconds.
    fn cpu_seconds(&self) -> Result<f64> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both calls write only to the locals that they are given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.rte.child.id() as libc::pid_t, &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        ensure!(is_read, "cannot read rte's CPU time");
        Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
    }

    fn resident_bytes(&self) -> Result<f64> {
        let memory = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.rte.child.id()))?;
        let line = memory.lines().find_map(|line| line.strip_prefix("Rss:")).context("no Rss")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
    }
}

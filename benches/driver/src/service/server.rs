//! A server process, which prints its address and then answers lines on its standard input.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ChildStdout, Stdio};
use std::{fs, mem, thread};

use anyhow::{Context, Result, bail, ensure};

use super::Variant;
use crate::process::{Running, Scratch};

pub struct Server {
    /// The first line that the process printed.
    pub address: String,
    process: Running,
    output: BufReader<ChildStdout>,
    is_recording: bool,
    scratch: Scratch,
}

impl Server {
    pub fn of(program: &Path, variant: &Variant) -> Result<Self> {
        Self::start(program, &variant.arguments, variant.is_recording)
    }

    /// Starts `program` in folders of its own, on the cores of this thread.
    pub fn start(
        program: impl AsRef<OsStr>,
        arguments: &[impl AsRef<OsStr>],
        is_recording: bool,
    ) -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut command = scratch.command(program, &[]);
        command.args(arguments).env("RUNTIME_EVENTS_START", if is_recording { "1" } else { "0" });
        let mut process = Running::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let mut output = BufReader::new(process.child.stdout.take().expect("piped"));
        let Some(address) = (&mut output).lines().next() else {
            process.finish()?;
            bail!("the server ended before it was ready");
        };
        Ok(Self { address: address?, process, output, is_recording, scratch })
    }

    pub fn ask(&mut self, line: &str) -> Result<String> {
        writeln!(self.process.child.stdin.as_ref().expect("piped"), "{line}")?;
        Ok((&mut self.output).lines().next().context("the server ended without an answer")??)
    }

    /// Waits until the recorder has finished its work. The server takes no more requests.
    pub fn flush(&mut self) -> Result<()> {
        self.ask("flush").map(drop)
    }

    /// After [`Self::flush`], the number of records. It is an error if a server that should record
    /// has fewer than `each` for each request, or if another has any.
    pub fn records(&mut self, requests: u32, each: u64) -> Result<u64> {
        let records: u64 = self.ask("count")?.parse()?;
        ensure!(
            if self.is_recording { records >= each * u64::from(requests) } else { records == 0 },
            "a server with recording {} wrote {records} records for {requests} requests",
            if self.is_recording { "on" } else { "off" }
        );
        Ok(records)
    }

    /// Lets the process end. Returns its folders, with the files that it left.
    pub fn finish(mut self) -> Result<Scratch> {
        drop(self.process.child.stdin.take());
        self.process.finish()?;
        Ok(self.scratch)
    }

    fn pid(&self) -> libc::pid_t {
        self.process.child.id() as libc::pid_t
    }

    /// The CPU time of all the process's threads so far, in microseconds.
    pub fn cpu_micros(&self) -> Result<f64> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: both pointers are to locals.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.pid(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        ensure!(is_read, "cannot read the server's CPU clock");
        Ok(time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3)
    }

    /// How often the thread named `worker` has gone to sleep so far.
    pub fn worker_sleeps(&self) -> Result<f64> {
        let sleeps = |thread: fs::DirEntry| {
            let status = fs::read_to_string(thread.path().join("status")).ok()?;
            let mut lines = status.strip_prefix("Name:\tworker\n")?.lines();
            lines.find_map(|line| line.strip_prefix("voluntary_ctxt_switches:\t")?.parse().ok())
        };
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid()))?;
        threads.flatten().find_map(sleeps).context("the server has no worker")
    }

    /// Stops every thread, so that a recorder's timers do not run during other servers' turns.
    pub fn pause(&self) -> Result<()> {
        // SAFETY: the structure holds only integers.
        let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
        let (pid, states) = (self.pid(), libc::WSTOPPED | libc::WEXITED | libc::WNOWAIT);
        // SAFETY: the pid is that of our child, which `WNOWAIT` leaves unreaped. `info` is a local.
        let has_changed = unsafe {
            libc::kill(pid, libc::SIGSTOP) == 0
                && libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, states) == 0
        };
        ensure!(has_changed && info.si_code == libc::CLD_STOPPED, "the server has ended");
        Ok(())
    }

    pub fn resume(&self) {
        // SAFETY: `kill` touches no memory, and the pid is that of our child, not yet reaped.
        unsafe { libc::kill(self.pid(), libc::SIGCONT) };
    }
}

/// Runs `work` so that it and the servers that it starts take turns on `core`.
///
/// Under `SCHED_BATCH` a thread that wakes does not preempt the one that woke it. So a server finds
/// a whole batch of requests and answers them all before it sleeps, however fast or slow it is.
pub fn on_core<T: Send>(core: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pinned = || {
        harness::pin_to(core)?;
        let no_priority = libc::sched_param { sched_priority: 0 };
        // SAFETY: the pointer is to a local.
        let status = unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &no_priority) };
        ensure!(status == 0, "cannot set SCHED_BATCH: {}", io::Error::last_os_error());
        work()
    };
    thread::scope(|scope| scope.spawn(pinned).join().expect("the measurement does not panic"))
}

//! A child process that a test controls through its standard streams.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use runtime_events_tests::CHECKPOINT;

use super::Run;

/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(180);

/// Polls until a condition holds. `what` describes the condition if the wait times out.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A child process, killed when dropped.
pub struct Running {
    child: Child,
    stdout: Lines,
    stderr: Lines,
}

impl Running {
    /// Starts a command with all three streams piped.
    pub fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let stdout = Lines::of(child.stdout.take().unwrap());
        let stderr = Lines::of(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    /// The pid, as an argument for `rte`.
    pub fn pid(&self) -> String {
        self.child.id().to_string()
    }

    /// Waits for a line of standard output that contains `text`, and returns the line.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.stdout.find(text).unwrap_or_else(|| panic!("no `{text}` in {:#?}", self.finish()))
    }

    /// Like [`wait_for`](Self::wait_for), for standard error.
    #[track_caller]
    pub fn wait_for_error(&mut self, text: &str) -> String {
        self.stderr.find(text).unwrap_or_else(|| panic!("no `{text}` in {:#?}", self.finish()))
    }

    /// Waits until the scenario reaches its next checkpoint.
    #[track_caller]
    pub fn wait_for_checkpoint(&mut self) {
        self.wait_for(CHECKPOINT);
    }

    /// Resumes the scenario from a checkpoint.
    pub fn proceed(&mut self) {
        writeln!(self.child.stdin.as_ref().expect("the child has not finished")).unwrap();
    }

    /// Resumes the scenario, and waits until it reaches its next checkpoint.
    #[track_caller]
    pub fn step(&mut self) {
        self.proceed();
        self.wait_for_checkpoint();
    }

    /// Sends a signal, such as `libc::SIGINT`.
    #[cfg(unix)]
    pub fn signal(&mut self, signal: i32) {
        send_signal(&mut self.child, signal);
    }

    /// Runs `meanwhile` while the process is stopped by SIGSTOP.
    #[cfg(unix)]
    pub fn while_stopped(&mut self, meanwhile: impl FnOnce()) {
        self.signal(libc::SIGSTOP);
        let mut status = 0;
        // SAFETY: `status` is valid for writes.
        unsafe { libc::waitpid(self.child.id() as libc::pid_t, &mut status, libc::WUNTRACED) };
        assert!(libc::WIFSTOPPED(status), "the process has ended");
        meanwhile();
        self.signal(libc::SIGCONT);
    }

    /// Sends SIGKILL and waits. The process leaves its ring file behind.
    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Closes standard input, so that a scenario runs to completion, and returns all the output.
    #[track_caller]
    pub fn finish(&mut self) -> Run {
        self.child.stdin = None;
        self.wait()
    }

    /// Like [`finish`](Self::finish), but leaves standard input open.
    #[track_caller]
    pub fn wait(&mut self) -> Run {
        let (stdout, stderr) = (self.stdout.all(), self.stderr.all());
        Run { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(unix)]
pub(super) fn send_signal(child: &mut Child, signal: i32) {
    if child.try_wait().unwrap().is_none() {
        // SAFETY: `kill` touches no memory, and until it is waited for the pid is the child's.
        unsafe { libc::kill(child.id() as libc::pid_t, signal) };
    }
}

/// An output stream, drained by a thread so that the child never blocks on a write.
struct Lines {
    receiver: Receiver<String>,
    seen: String,
}

impl Lines {
    fn of(stream: impl Read + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into()))
        });
        Self { receiver, seen: String::new() }
    }

    fn find(&mut self, text: &str) -> Option<String> {
        let start = Instant::now();
        std::iter::from_fn(|| self.next()).find(|line| {
            let is_found = line.contains(text);
            assert!(
                is_found || start.elapsed() < TIMEOUT,
                "timed out waiting for `{text}`: {line}"
            );
            is_found
        })
    }

    fn all(&mut self) -> String {
        while self.next().is_some() {}
        std::mem::take(&mut self.seen)
    }

    fn next(&mut self) -> Option<String> {
        match self.receiver.recv_timeout(TIMEOUT) {
            Err(RecvTimeoutError::Timeout) => {
                panic!("timed out waiting for output after: {}", self.seen)
            }
            line => line.ok().inspect(|line| self.seen.extend([line, "\n"])),
        }
    }
}

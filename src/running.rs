//! A child process that a test steps through by its pipes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::Run;

/// Only a test that is failing waits this long.
const TIME_OUT: Duration = Duration::from_secs(60);
const CHECKPOINT: &str = "checkpoint";

/// In a scenario: tells the test that it has come this far, and waits for [`Running::proceed`].
/// It does not wait if standard input is empty.
pub fn checkpoint() {
    println!("{CHECKPOINT}");
    io::stdin().read_line(&mut String::new()).unwrap();
}

/// Waits for something that no pipe tells of.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < TIME_OUT, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A child process, killed when dropped.
pub struct Running {
    child: Child,
    lines: Receiver<String>,
    stdout: String,
    stderr: Option<JoinHandle<String>>,
}

impl Running {
    /// Starts a command with all three streams piped.
    pub fn start(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let (stdout, mut stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        let stderr = thread::spawn(move || {
            let mut bytes = Vec::new();
            _ = stderr.read_to_end(&mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Self { child, lines, stdout: String::new(), stderr: Some(stderr) }
    }

    /// The pid, as an argument for `rte`.
    pub fn pid(&self) -> String {
        self.child.id().to_string()
    }

    /// Waits for a line of standard output that holds `text`, and gives it.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        while let Some(line) = self.next_line() {
            if line.contains(text) {
                return line;
            }
        }
        panic!("the output ended without `{text}`: {:#?}", self.finish());
    }

    /// Waits until the scenario stands at its next [`checkpoint`].
    #[track_caller]
    pub fn wait_for_checkpoint(&mut self) {
        self.wait_for(CHECKPOINT);
    }

    /// Lets the scenario go on from a [`checkpoint`].
    pub fn proceed(&mut self) {
        writeln!(self.child.stdin.as_ref().expect("the child has not finished")).unwrap();
    }

    /// Lets the scenario go on, and waits until it stands at its next [`checkpoint`].
    #[track_caller]
    pub fn step(&mut self) {
        self.proceed();
        self.wait_for_checkpoint();
    }

    /// Sends a signal, such as `libc::SIGINT`.
    pub fn signal(&mut self, signal: i32) {
        if self.child.try_wait().unwrap().is_none() {
            // SAFETY: `kill` touches no memory, and until it is waited for the pid is the child's.
            unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
        }
    }

    /// Sends SIGKILL and waits, so that the process leaves a dead file.
    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Closes standard input, which lets a scenario run to its end, and gives all the output.
    #[track_caller]
    pub fn finish(&mut self) -> Run {
        self.child.stdin = None;
        self.wait()
    }

    /// Like [`finish`](Self::finish), for a process that ends with its standard input still open.
    #[track_caller]
    pub fn wait(&mut self) -> Run {
        while self.next_line().is_some() {}
        let status = self.child.wait().unwrap().code();
        let stderr = self.stderr.take().expect("a child finishes once").join().unwrap();
        Run { status, stdout: std::mem::take(&mut self.stdout), stderr }
    }

    #[track_caller]
    fn next_line(&mut self) -> Option<String> {
        match self.lines.recv_timeout(TIME_OUT) {
            Ok(line) => {
                self.stdout.extend([&line, "\n"]);
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => {
                panic!("the child fell silent after: {}", self.stdout)
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

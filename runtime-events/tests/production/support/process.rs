//! Runs a function as the `main` of a new process.
//!
//! The child is this same executable. A constructor locates the function by its offset from a fixed
//! address, and runs it on the main thread before the test harness starts.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Child, ChildStdout, Command, ExitStatus, Stdio};
use std::{env, fs, panic};

use tempfile::TempDir;

use super::{Dump, os};

const ENTRY: &str = "PRODUCTION_TEST_ENTRY";
const FOLDER: &str = "PRODUCTION_TEST_FOLDER";

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
static CONSTRUCTOR: extern "C" fn() = run_if_child;

#[inline(never)]
fn origin() -> *const () {
    static ORIGIN: fn() = || {};
    *std::hint::black_box(&ORIGIN) as *const ()
}

extern "C" fn run_if_child() {
    let Some(offset) = env::var(ENTRY).ok().and_then(|text| text.parse().ok()) else { return };
    // SAFETY: the parent computed the offset from a `fn()` in this same executable.
    let main: fn() = unsafe { std::mem::transmute(origin().wrapping_byte_add(offset)) };
    os::prepare_child();
    // The exit statuses of a normal Rust `main`.
    process::exit(if panic::catch_unwind(main).is_ok() { 0 } else { 101 });
}

/// Called in a child: the test's folder for ring files, even if `RUNTIME_EVENTS_DIR` is unset.
pub fn ring_folder() -> PathBuf {
    env::var_os(FOLDER).unwrap().into()
}

/// Called in a child: sends a line to the test.
pub fn send(line: impl std::fmt::Display) {
    println!("{line}");
}

/// Called in a child: blocks until the test calls `Running::release`.
pub fn wait_for_test() {
    assert_ne!(io::stdin().read_line(&mut String::new()).unwrap(), 0, "the test has exited");
}

/// A temporary working directory. Ring files go to its `rings` folder, which starts out missing.
pub struct TestDir(TempDir);

impl TestDir {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn ring_folder(&self) -> PathBuf {
        self.root().join("rings")
    }

    pub fn ring_file(&self, pid: u32) -> PathBuf {
        self.ring_folder().join(format!("{pid}.events"))
    }

    /// The file names in the ring folder, including temporary files.
    pub fn files(&self) -> Vec<String> {
        os::names_in(&self.ring_folder())
    }
}

/// A program that starts recording at its first probe, and keeps its file.
pub fn program(dir: &TestDir, main: fn()) -> Program {
    Program::at(&env::current_exe().unwrap(), dir, main)
}

pub struct Program {
    command: Command,
    folder: PathBuf,
}

impl Program {
    /// Like `program`, but runs a copy of this executable.
    pub fn at(executable: &Path, dir: &TestDir, main: fn()) -> Self {
        let mut command = super::runner::command(executable);
        command.current_dir(dir.root());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let offset = (main as *const ()).addr().wrapping_sub(origin().addr());
        command.env(ENTRY, offset.to_string()).env(FOLDER, dir.ring_folder());
        command.env("RUST_BACKTRACE", "0");
        Self { command, folder: dir.ring_folder() }
            .set("DIR", dir.ring_folder())
            .set("START", "1")
            .set("PRESERVE", "1")
    }

    /// Sets `RUNTIME_EVENTS_<name>`.
    pub fn set(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env(&format!("RUNTIME_EVENTS_{name}"), value)
    }

    pub fn unset(mut self, name: &str) -> Self {
        self.command.env_remove(format!("RUNTIME_EVENTS_{name}"));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stderr(mut self, stream: impl Into<Stdio>) -> Self {
        self.command.stderr(stream);
        self
    }

    /// Keeps the program's Ctrl-C from reaching the tests.
    #[cfg(windows)]
    pub fn with_own_console(mut self) -> Self {
        let flags = windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;
        std::os::windows::process::CommandExt::creation_flags(&mut self.command, flags);
        self
    }

    pub fn spawn(mut self) -> Running {
        let mut child = self.command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Running { pid: child.id(), child, stdout, folder: self.folder }
    }

    /// Runs the program, and asserts that it succeeds with nothing on standard error.
    #[track_caller]
    pub fn run(self) -> Ended {
        self.spawn().finish()
    }

    /// Runs the program without checking how it exits.
    pub fn output(self) -> Ended {
        self.spawn().wait()
    }
}

pub struct Running {
    pub pid: u32,
    child: Child,
    stdout: BufReader<ChildStdout>,
    folder: PathBuf,
}

impl Running {
    /// Reads the next line that the child sends.
    #[track_caller]
    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        if self.stdout.read_line(&mut line).unwrap() == 0 {
            panic!("the child ended early: {:?}", self.wait());
        }
        line.trim_end().into()
    }

    /// Unblocks the child's `wait_for_test`.
    pub fn release(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    pub fn kill(&mut self) -> Ended {
        self.child.kill().unwrap();
        self.wait()
    }

    #[track_caller]
    pub fn finish(&mut self) -> Ended {
        let ended = self.wait();
        assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
        ended
    }

    /// Closes the child's stdin, and waits for the child and any descendant that shares its output.
    fn wait(&mut self) -> Ended {
        self.child.stdin = None;
        let (mut stdout, mut stderr) = (String::new(), String::new());
        std::thread::scope(|scope| {
            scope.spawn(|| self.stdout.read_to_string(&mut stdout).unwrap());
            self.child.stderr.as_mut().map(|stream| stream.read_to_string(&mut stderr).unwrap());
        });
        let file = self.folder.join(format!("{}.events", self.pid));
        Ended { pid: self.pid, status: self.child.wait().unwrap(), stdout, stderr, file }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Ended {
    pub pid: u32,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub file: PathBuf,
}

impl Ended {
    #[track_caller]
    pub fn dump(&self) -> Dump {
        assert!(fs::exists(&self.file).unwrap(), "no ring file: {self:?}");
        Dump::read(&self.file)
    }

    /// Parses the child's output as one number.
    pub fn number(&self) -> u64 {
        self.stdout.trim().parse().unwrap()
    }

    #[cfg(target_os = "linux")]
    pub fn signal(&self) -> Option<i32> {
        std::os::unix::process::ExitStatusExt::signal(&self.status)
    }

    /// Asserts that the program succeeded, and printed one start error that contains `words`.
    #[track_caller]
    pub fn assert_start_failed(&self, words: &[&str]) {
        let is_one_line = self.stderr.lines().count() == 1;
        let has_prefix = self.stderr.starts_with("runtime-events: cannot start recording: ");
        assert!(self.status.success() && is_one_line && has_prefix, "{self:?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} in {self:?}");
    }
}

//! Runs a function as the whole of a new process.
//!
//! The child is this executable again. A constructor finds the function by its distance from
//! another, and runs it on the main thread before the test harness can start.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, ChildStdout, Command, ExitStatus, Stdio};
use std::{env, fs, panic};

use tempfile::TempDir;

use super::{Log, os};

const ENTRY: &str = "PRODUCTION_TEST_ENTRY";
const FOLDER: &str = "PRODUCTION_TEST_FOLDER";

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = run_if_child;

#[inline(never)]
fn origin() -> *const () {
    static ORIGIN: fn() = || {};
    *std::hint::black_box(&ORIGIN) as *const ()
}

extern "C" fn run_if_child() {
    let Some(distance) = env::var(ENTRY).ok().and_then(|text| text.parse().ok()) else { return };
    // SAFETY: the parent measured the distance to a `fn()` in this same executable.
    let main: fn() = unsafe { std::mem::transmute(origin().wrapping_byte_add(distance)) };
    os::set_limit(libc::RLIMIT_CORE, 0);
    os::die_if_stuck();
    // The statuses that Rust's own `main` gives.
    process::exit(if panic::catch_unwind(main).is_ok() { 0 } else { 101 });
}

/// In a child: its scene's folder for ring files, whatever the recorder's variables say.
pub fn own_folder() -> PathBuf {
    env::var_os(FOLDER).unwrap().into()
}

/// In a child: sends the test a line.
pub fn say(line: impl std::fmt::Display) {
    println!("{line}");
}

/// In a child: waits until the test tells it to go on.
pub fn hear() {
    assert_ne!(io::stdin().read_line(&mut String::new()).unwrap(), 0, "the test has gone");
}

/// A temporary working folder. Ring files go to `rings` in it, which does not exist at first.
pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn folder(&self) -> PathBuf {
        self.root().join("rings")
    }

    pub fn file(&self, pid: u32) -> PathBuf {
        self.folder().join(format!("{pid}.events"))
    }

    /// Every name in the folder, temporary ones too.
    pub fn names(&self) -> Vec<String> {
        os::names_in(&self.folder())
    }
}

/// A program that starts recording at its first probe, and keeps its file.
pub fn program(scene: &Scene, main: fn()) -> Program {
    Program::at(&env::current_exe().unwrap(), scene, main)
}

pub struct Program {
    command: Command,
    folder: PathBuf,
}

impl Program {
    /// As `program`, from a copy of this executable.
    pub fn at(executable: &Path, scene: &Scene, main: fn()) -> Self {
        let mut command = super::runner::command(executable);
        command.current_dir(scene.root());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let distance = (main as *const ()).addr().wrapping_sub(origin().addr());
        command.env(ENTRY, distance.to_string()).env(FOLDER, scene.folder());
        command.env("RUST_BACKTRACE", "0");
        Self { command, folder: scene.folder() }
            .set("DIR", scene.folder())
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

    pub fn spawn(mut self) -> Running {
        let mut child = self.command.spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Running { pid: child.id(), child, stdout, folder: self.folder }
    }

    /// Runs it to its end, which must be a success with nothing on standard error.
    #[track_caller]
    pub fn run(self) -> Ended {
        self.spawn().finish()
    }

    /// Runs it to its end, whatever that is.
    pub fn outcome(self) -> Ended {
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
    /// The next line that the child says.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut line = String::new();
        if self.stdout.read_line(&mut line).unwrap() == 0 {
            panic!("the child ended early: {:?}", self.wait());
        }
        line.trim_end().into()
    }

    /// Ends the child's `hear`.
    pub fn go_on(&mut self) {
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

    /// Closes the child's input, and waits for it and any descendant that shares its output.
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
    pub fn log(&self) -> Log {
        assert!(fs::exists(&self.file).unwrap(), "no ring file: {self:?}");
        Log::read(&self.file)
    }

    /// The one number that the child said.
    pub fn number(&self) -> u64 {
        self.stdout.trim().parse().unwrap()
    }

    pub fn signal(&self) -> Option<i32> {
        self.status.signal()
    }

    /// Checks that the program ran to its end, and that the recorder said one line with these words.
    #[track_caller]
    pub fn assert_complained(&self, words: &[&str]) {
        let is_one_line = self.stderr.lines().count() == 1;
        let is_ours = self.stderr.starts_with("runtime-events: cannot start recording: ");
        assert!(self.status.success() && is_one_line && is_ours, "{self:?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "{words:?} in {self:?}");
    }
}

//! Running programs apart from the user's own recordings and settings, and learning what they used.

use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, fs, io, mem};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::build::work_folder;

/// Runs `command` and returns what it printed. Its failure is an error that quotes its complaint.
pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("cannot start `{}`", describe(command)))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{}` failed ({}):\n{complaint}",
        describe(command),
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}

/// The setting that switches every event off.
pub const ALL_OFF: (&str, &str) = ("RUNTIME_EVENTS_FILTER", "-*");

/// Makes `command` run on `core` alone.
pub fn pin(command: &mut Command, core: usize) {
    // SAFETY: `pin_to` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || harness::pin_to(core)) };
}

/// Two folders that are removed afterwards: one in memory for rings, one on disk for the rest.
pub struct Scratch {
    rings: TempDir,
    files: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let rings = TempDir::new_in("/dev/shm").context("cannot make a folder in /dev/shm")?;
        Ok(Self { rings, files: TempDir::new_in(work_folder()?)? })
    }

    pub fn rings(&self) -> &Path {
        self.rings.path()
    }

    /// The path of `name` in the folder where commands run.
    pub fn file(&self, name: &str) -> PathBuf {
        self.files.path().join(name)
    }

    /// A command that runs here, with every recorder's settings at their defaults.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let prefixes =
                ["RUNTIME_EVENTS_", "OCAML_RUNTIME_EVENTS_", "OCAMLRUNPARAM", "OTEL_", "TRACY_"];
            if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .env("RUNTIME_EVENTS_DIR", self.rings())
            .env("OCAML_RUNTIME_EVENTS_DIR", self.rings());
        command.current_dir(self.files.path()).args(arguments).stdin(Stdio::null());
        command
    }
}

/// What a finished process used.
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_rss_bytes: f64,
}

/// A process under way. It is killed if it is dropped before [`Running::finish`].
pub struct Running {
    pub child: Child,
    description: String,
    complaints: fs::File,
    started: Instant,
    reaped: bool,
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let (description, complaints) = (describe(command), tempfile::tempfile()?);
        command.stderr(complaints.try_clone()?);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot start `{description}`"))?;
        Ok(Self { child, description, complaints, started, reaped: false })
    }

    /// Waits for the end, which must be a success.
    pub fn finish(mut self) -> Result<Usage> {
        let mut status = 0;
        // SAFETY: the structure holds only integers.
        let mut usage: libc::rusage = unsafe { mem::zeroed() };
        // SAFETY: both pointers are to locals, and the pid is that of our child, not yet reaped.
        let reaped =
            unsafe { libc::wait4(self.child.id() as libc::pid_t, &mut status, 0, &mut usage) };
        let wall_seconds = self.started.elapsed().as_secs_f64();
        ensure!(
            reaped > 0,
            "cannot wait for `{}`: {}",
            self.description,
            io::Error::last_os_error()
        );
        self.reaped = true;

        let status = ExitStatus::from_raw(status);
        io::Seek::rewind(&mut self.complaints)?;
        let complaint = io::read_to_string(&self.complaints)?;
        ensure!(status.success(), "`{}` failed ({status}):\n{complaint}", self.description);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        Ok(Usage { wall_seconds, cpu_seconds, peak_rss_bytes: usage.ru_maxrss as f64 * 1024.0 })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }
}

/// Runs `command` to its end, discarding what it prints.
pub fn usage(command: &mut Command) -> Result<Usage> {
    Running::start(command.stdout(Stdio::null()))?.finish()
}

//! Runs programs in isolation from the user's ring files and settings, and measures their usage.

use std::ffi::OsStr;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, fs, io, mem};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::build::work_folder;

/// Runs `command` and returns its stdout. If the command fails, the error quotes its stderr.
pub fn output(command: &mut Command) -> Result<String> {
    let output =
        command.output().with_context(|| format!("cannot start `{}`", describe(command)))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{}` failed ({}):\n{stderr}",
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
/// The setting that switches the history off.
pub const NO_HISTORY: (&str, &str) = ("RUNTIME_EVENTS_HISTORY_SIZE", "0");

/// Makes `command` run on `core` alone.
pub fn pin(command: &mut Command, core: usize) {
    // SAFETY: `pin_to` makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || harness::pin_to(core)) };
}

/// Two temporary folders: one in memory for ring files, and one on disk for other files.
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

    /// A command that uses these folders, with every recorder's settings at their defaults.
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

/// The resources that a finished process used.
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_rss_bytes: f64,
    pub switches: f64,
}

/// A child process, which is killed if this value is dropped before [`Running::finish`].
pub struct Running {
    pub child: Child,
    description: String,
    stderr_file: fs::File,
    started: Instant,
    reaped: bool,
}

impl Running {
    pub fn start(command: &mut Command) -> Result<Self> {
        let (description, stderr_file) = (describe(command), tempfile::tempfile()?);
        command.stderr(stderr_file.try_clone()?);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot start `{description}`"))?;
        Ok(Self { child, description, stderr_file, started, reaped: false })
    }

    /// Waits for the process to exit. An exit status other than 0 is an error.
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
        io::Seek::rewind(&mut self.stderr_file)?;
        let stderr = io::read_to_string(&self.stderr_file)?;
        ensure!(status.success(), "`{}` failed ({status}):\n{stderr}", self.description);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        let cpu_seconds = seconds(usage.ru_utime) + seconds(usage.ru_stime);
        let peak_rss_bytes = usage.ru_maxrss as f64 * 1024.0;
        let switches = (usage.ru_nvcsw + usage.ru_nivcsw) as f64;
        Ok(Usage { wall_seconds, cpu_seconds, peak_rss_bytes, switches })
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

/// Runs `command` to completion, discarding its standard output.
pub fn usage(command: &mut Command) -> Result<Usage> {
    Running::start(command.stdout(Stdio::null()))?.finish()
}

//! Temporary folders for one test, and the programs that run in them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use runtime_events_tests::SIMULATED_CLOCK;
use tempfile::TempDir;

use super::{Run, Running, rte_program, scenario_program};

/// A working folder and a ring folder, both removed when dropped.
pub struct Sandbox {
    work: TempDir,
    rings: TempDir,
    variables: Vec<(String, String)>,
}

impl Sandbox {
    /// Creates the folders. The ring folder is in `/dev/shm` if that exists.
    pub fn new() -> Self {
        let rings = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        Self { work: TempDir::new().unwrap(), rings, variables: Vec::new() }
    }

    /// Sets an environment variable for every program that runs in the sandbox.
    #[must_use]
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Makes scenarios use a simulated clock, so that durations do not depend on the machine.
    #[must_use]
    pub fn with_simulated_clock(self) -> Self {
        self.with_env(SIMULATED_CLOCK, "1")
    }

    /// A path in the working folder, where programs run.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.work.path().join(name)
    }

    /// The folder that `RUNTIME_EVENTS_DIR` names.
    pub fn rings(&self) -> &str {
        self.rings.path().to_str().expect("the temporary folder's path is UTF-8")
    }

    /// The path of a process's ring file.
    pub fn ring_file(&self, process: &Running) -> String {
        format!("{}/{}.events", self.rings(), process.pid())
    }

    /// The number of entries in the ring folder.
    pub fn files_left(&self) -> usize {
        fs::read_dir(&self.rings).unwrap().count()
    }

    /// A command that runs in the sandbox, without the developer's own environment settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.contains("RUNTIME_EVENTS_")
                || text.starts_with("OTEL_")
                || text.ends_with("CAMLRUNPARAM")
                || text == "COLUMNS"
            {
                command.env_remove(&name);
            }
        }
        command.current_dir(&self.work).stdin(Stdio::null());
        command.env("RUNTIME_EVENTS_DIR", self.rings()).envs(self.variables.iter().cloned());
        command
    }

    /// Runs `rte ARGS` to completion.
    pub fn rte(&self, args: &[&str]) -> Run {
        Run::of(self.command(rte_program()).args(args))
    }

    /// The state of each process that `rte ps` lists, as a JSON array.
    pub fn process_states(&self, sources: &[&str]) -> serde_json::Value {
        let ps = self.rte(&[&["ps", "--json"], sources].concat()).json();
        ps["processes"].as_array().unwrap().iter().map(|process| process["state"].clone()).collect()
    }

    /// Starts `rte ARGS`.
    pub fn start_rte(&self, args: &[&str]) -> Running {
        Running::start(self.command(rte_program()).args(args))
    }

    /// Runs `rte ARGS -- SCENARIO`. In every method, `scenario` is a name followed by
    /// space-separated arguments.
    pub fn launch(&self, args: &[&str], scenario: &str) -> Run {
        let mut rte = self.command(rte_program());
        Run::of(rte.args(args).args(["--", scenario_program()]).args(scenario.split(' ')))
    }

    /// Starts a scenario with recording on, and waits for its first checkpoint.
    #[track_caller]
    pub fn start(&self, scenario: &str) -> Running {
        let mut command = self.recording_command(scenario_program());
        let mut running = Running::start(command.args(scenario.split(' ')));
        running.wait_for_checkpoint();
        running
    }

    /// Runs a scenario until it exits or crashes, and returns the path of its ring file.
    #[track_caller]
    pub fn record(&self, scenario: &str) -> String {
        self.run_recording(scenario_program(), scenario.split(' ')).0
    }

    /// Like [`record`](Self::record), for any program. The program must succeed.
    #[track_caller]
    pub fn record_program(&self, program: &str, args: &[&str]) -> String {
        let (file, run) = self.run_recording(program, args.iter().copied());
        run.text();
        file
    }

    #[track_caller]
    fn run_recording<'a>(
        &self,
        program: &str,
        args: impl Iterator<Item = &'a str>,
    ) -> (String, Run) {
        let mut command = self.recording_command(program);
        let mut running = Running::start(command.args(args).env("RUNTIME_EVENTS_PRESERVE", "1"));
        let (file, run) = (self.ring_file(&running), running.finish());
        assert!(Path::new(&file).exists(), "the program left no file: {run:#?}");
        (file, run)
    }

    fn recording_command(&self, program: &str) -> Command {
        let mut command = self.command(program);
        command.env("RUNTIME_EVENTS_START", "1");
        command
    }
}

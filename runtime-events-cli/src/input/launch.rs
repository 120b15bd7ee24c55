//! `-- COMMAND`: runs a program with recording on, in a folder of its own.

use std::ffi::OsString;
use std::path::{self, MAIN_SEPARATOR, Path};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use runtime_events::tools::{
    Descendants, Ending, LaunchFolder, Outlook, Process, Reader, unquoted,
};

use super::ocaml_rings;
use crate::failure::{ExitCode, Failure, Result, reason};
use crate::os::{self, is_executable};
use crate::term::notice;

/// How long a program has to exit after `rte` asks it to, before it is killed.
const GRACE_PERIOD: Duration = Duration::from_secs(5);
/// How long `rte` waits for an interrupted program before it prints a note.
const NOTE_DELAY: Duration = Duration::from_secs(1);
/// A dying program lets go of its ring file a moment before its status can be had.
const STATUS_DELAY: Duration = Duration::from_millis(50);

/// A launched program. Dropping it ends the program and removes its files.
pub struct Launch {
    pub child: Child,
    pub program: String,
    status: Option<ExitStatus>,
    shutdown: Shutdown,
    pub descendants: Descendants,
    pub folder: LaunchFolder,
}

#[derive(Default)]
struct Shutdown {
    /// When `rte` asked the program to end.
    requested_at: Option<Instant>,
    interrupted_at: Option<Instant>,
    has_shown_note: bool,
}

impl Launch {
    /// `command` must not be empty. `filter` switches events off in the program itself.
    pub fn start(command: &[OsString], filter: Option<&str>) -> Result<Self> {
        let program = command[0].to_string_lossy().into_owned();
        let mut child = Command::new(os::runnable_name(&command[0]));
        child.args(&command[1..]);
        let folder = LaunchFolder::create(&child).map_err(|error| {
            Failure::new(format_args!(
                "cannot make a folder for the program's rings: {}; \
                 set RUNTIME_EVENTS_DIR to one that you may write to",
                reason(&error)
            ))
        })?;
        let ring_bytes = folder.ring_bytes(&child);
        // OCaml reads the second variable only while the first is unset.
        let parameters = env::var_os("OCAMLRUNPARAM").or_else(|| env::var_os("CAMLRUNPARAM"));
        let parameters = ocaml_rings::with_ring_size(parameters.unwrap_or_default(), ring_bytes);
        child.env("OCAMLRUNPARAM", parameters);
        let own_filter = env::var_os("RUNTIME_EVENTS_FILTER");
        let is_unset = own_filter.is_none_or(|value| unquoted(value.as_encoded_bytes()).is_none());
        if let Some(filter) = filter.filter(|_| is_unset) {
            child.env("RUNTIME_EVENTS_FILTER", filter);
        }
        let child = folder.spawn(&mut child).map_err(|error| cannot_run(&program, &error))?;
        let descendants = Descendants::of(&child, &folder);
        Ok(Self {
            child,
            program,
            status: None,
            shutdown: Shutdown::default(),
            descendants,
            folder,
        })
    }

    /// Whether to wait for a descendant to start recording. Call once the program has ended.
    pub fn awaits_descendants(&mut self, is_any_recording: bool) -> bool {
        if is_any_recording {
            self.descendants.restart_grace();
            return true;
        }
        let outlook = self.descendants.outlook();
        if let Outlook::Overdue(pid) = outlook {
            notice::note(format_args!(
                "`{}` has exited, and its descendant {pid} did not start to record within {:?}, so \
                 is not read; if that process records, make the program wait for it",
                self.program,
                Descendants::GRACE
            ));
        }
        outlook == Outlook::MayRecord
    }

    /// Whether the program has ended. If not, forwards any interrupt, and kills it when overdue.
    pub fn has_ended(&mut self) -> bool {
        if self.status.is_none() {
            // Waiting fails only if SIGCHLD is ignored, in which case the system keeps no status.
            self.status = self.child.try_wait().unwrap_or(Some(ExitStatus::default()));
        }
        if self.status.is_some() {
            return true;
        }
        os::forward_interrupt(&self.child);
        let is_overdue = self.shutdown.requested_at.is_some_and(|at| at.elapsed() > GRACE_PERIOD);
        if os::interrupts() > 1 || is_overdue {
            os::kill(&self.child);
        } else if os::interrupts() == 1
            && self.shutdown.interrupted_at.get_or_insert_with(Instant::now).elapsed() > NOTE_DELAY
            && !std::mem::replace(&mut self.shutdown.has_shown_note, true)
        {
            let program = &self.program;
            notice::note(format_args!("waiting for `{program}` to exit; Ctrl-C again kills it"));
        }
        false
    }

    /// Ends the program, if it still runs, and waits for it.
    pub fn end(&mut self) {
        if !self.has_ended() {
            self.shutdown.requested_at = Some(Instant::now());
            if !os::ask_to_end(&self.child) {
                notice::note(format_args!(
                    "this system cannot ask a program to exit, so `{}` is killed",
                    self.program
                ));
                os::kill(&self.child);
            }
        }
        while !self.has_ended() {
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// If this process is the program itself, and a signal ended it, tells the reader which. Call
    /// before closing the process.
    pub fn note_signal(&mut self, reader: &mut Reader, process: usize) {
        let is_program = |process: &&Process| {
            let info = process.info();
            // A descendant in another pid namespace may have the same pid.
            let is_child = info.parent_pid.is_none_or(|pid| pid == std::process::id());
            !info.recorded && info.pid == self.child.id() && is_child
        };
        let Some(own) = Some(&reader.processes()[process]).filter(is_program) else { return };
        // After an `exec`, the signal belongs to the later file.
        let mut files = reader.processes().iter().filter(is_program);
        let is_last = files.all(|other| other.info().start_ns <= own.info().start_ns);
        if !is_last || own.status().ending != Ending::Unknown {
            return;
        }
        let start = Instant::now();
        while !self.has_ended() && start.elapsed() < STATUS_DELAY {
            thread::sleep(Duration::from_millis(1));
        }
        if let Some(signal) = self.status.and_then(os::unrequested_signal) {
            reader.set_signal(process, signal);
        }
    }

    pub fn was_asked_to_end(&self) -> bool {
        self.shutdown.requested_at.is_some()
    }

    /// The program's exit status as a shell reports it, or 0 if `rte` asked the program to end.
    pub fn exit_status(&self) -> ExitCode {
        ExitCode(self.status.filter(|_| !self.was_asked_to_end()).map_or(0, os::shell_status))
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.end();
    }
}

/// Whether a shell would run `name`. Ring files and recordings never count, even if executable.
pub fn is_program(name: &Path) -> bool {
    let folders = env::var_os("PATH").unwrap_or_default();
    let is_on_path = || env::split_paths(&folders).any(|folder| is_executable(&folder.join(name)));
    name.extension().is_none_or(|extension| extension != "events" && extension != "rte")
        && (is_executable(name) || !name.exists() && is_on_path())
}

fn cannot_run(program: &str, error: &io::Error) -> Failure {
    let next_step = match error.kind() {
        io::ErrorKind::NotFound if !program.contains(path::is_separator) => {
            format!(
                "check the name, or write `.{MAIN_SEPARATOR}{program}` for a program in this folder"
            )
        }
        _ => "check that the path names a program that you may run".into(),
    };
    Failure::new(format_args!("cannot run `{program}`: {}; {next_step}", reason(error)))
}

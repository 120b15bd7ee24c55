//! Opens the input that the user named, and reports what was incomplete after reading.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use runtime_events::Cursor;
use runtime_events::tools::{FileId, Process, Reader};
use runtime_events_analysis::Coverage;
use runtime_events_analysis::window::TimeWindow;

use super::args::InputArgs;
use super::caveats::{self, LossNotes, ProcessTotals};
use super::coverage::{self, SlowSpan};
use super::files::{Folders, NewProcesses, Scope, is_ring_file, pid_in};
use super::launch::{self, Launch};
use super::redact::RedactionCheck;
use super::stacks::StackUse;
use super::window::Liveness;
use crate::failure::{ExitCode, Failure, Result, first_failure, reason};
use crate::os::{is_device_name, is_removed, real_path, shell};
use crate::term::{Output, OutputFile, Source, notice};

pub struct Input {
    pub(super) args: InputArgs,
    pub(super) cursor: Cursor,
    pub(super) folders: Folders,
    pub(super) launch: Option<Launch>,
    /// How many of the reader's warnings have been shown.
    warnings_shown: usize,
    redaction_check: RedactionCheck,
    ignores_loss: bool,
    /// Whether the command says nothing of what period it covers.
    omits_coverage: bool,
    /// What was read, once reading is over.
    pub(super) coverage: Option<Coverage>,
    pub(super) forgets: bool,
    pub(super) stack_use: StackUse,
    pub(super) forgotten_totals: ProcessTotals,
    pub(super) window: Option<TimeWindow>,
    /// Whether [`Input::finish`] is to say that no record was in the window.
    pub(super) notes_empty_window: bool,
}

impl Input {
    /// Opens what `args` names. A program is not launched until [`Input::read`].
    pub fn open(args: InputArgs) -> Result<Self> {
        let mut input = Self::checked(args)?;
        for named in input.args.sources.clone() {
            input.add(&named)?;
        }
        let follows = input.follows();
        input.folders.open(input.cursor.reader_mut(), follows)?;
        input.reader().unpack_ahead();
        Ok(input)
    }

    fn checked(args: InputArgs) -> Result<Self> {
        match (args.sources.first(), args.command.is_empty()) {
            (None, true) => Err(Failure::usage(
                "no source given; name a pid (see `rte ps`), a file or a folder, \
                 or launch a program with `-- COMMAND`",
            )),
            (Some(named), false) => Err(Failure::usage(format_args!(
                "cannot both read `{}` and launch a program; leave one out, \
                 or move it after `--` if it is the program's argument",
                named.display()
            ))),
            _ => Ok(Self::empty(args)),
        }
    }

    /// Like [`Input::open`], but with no arguments it reads every recorded process on the host.
    pub fn open_or_host(args: InputArgs) -> Result<Self> {
        if !args.sources.is_empty() || !args.command.is_empty() {
            return Self::open(args);
        }
        let mut input = Self::empty(args);
        input.folders.add(Scope::Host);
        input.folders.open(input.cursor.reader_mut(), true)?;
        Ok(input)
    }

    /// Like [`Input::open`] with `--follow`, except that a pid also selects later processes of its
    /// program in the same folder, and a folder omits processes that have already ended.
    pub fn open_across_restarts(args: InputArgs) -> Result<Self> {
        let mut input = Self::checked(InputArgs { always_follows: true, ..args })?;
        for named in input.args.sources.clone() {
            let known = input.cursor.reader().processes().len();
            if pid_in(&named).is_none() && named.is_dir() {
                input.folders.add(Scope::NewProcesses(NewProcesses::running_in(&named)?));
                continue;
            }
            input.add(&named)?;
            if let Some((pid, process)) =
                pid_in(&named).zip(input.cursor.reader().processes().get(known))
            {
                match lasting_folder(&process.info().path) {
                    Some(folder) => {
                        let restarts = NewProcesses::restarts_of(&process.info().program, &folder)?;
                        input.folders.add(Scope::NewProcesses(restarts));
                    }
                    None if is_removed(&process.info().path) => notice::note(format_args!(
                        "the ring file of pid {pid} was removed, as systemd's RemoveIPC does at \
                         logout; to continue across restarts, name its folder"
                    )),
                    None => notice::note(format_args!(
                        "the folder of pid {pid} cannot be reached after the process ends; to continue \
                         across restarts, name a folder that its container shares with the host"
                    )),
                }
            }
        }
        input.folders.open(input.cursor.reader_mut(), true)?;
        Ok(input.forgetting_closed())
    }

    /// Opens nothing yet, but knows which files the output must not replace.
    pub fn empty(args: InputArgs) -> Self {
        let mut input = Self {
            args: InputArgs { sources: shell::expand_wildcards(args.sources), ..args },
            cursor: Cursor::for_tools(),
            folders: Folders::default(),
            launch: None,
            warnings_shown: 0,
            redaction_check: RedactionCheck::default(),
            ignores_loss: false,
            omits_coverage: false,
            coverage: None,
            forgets: false,
            stack_use: StackUse::default(),
            forgotten_totals: ProcessTotals::default(),
            window: None,
            notes_empty_window: false,
        };
        if let Some(numbering) = input.args.ocaml {
            input.reader().assume_numbering(numbering);
        }
        if let Some(globs) = input.args.redact() {
            input.reader().redact(&globs);
        }
        input
    }

    fn add(&mut self, named: &Path) -> Result {
        match pid_in(named) {
            Some(pid) => self.cursor.also_attach(pid)?,
            None if named.is_dir() => self.folders.add(Scope::Folder(named.into())),
            None => {
                self.cursor.also_open(named).map_err(|error| match launch::is_program(named) {
                    true => Failure::usage(format_args!(
                        "cannot read `{}`: it is a program; to launch it, write `-- {}`",
                        named.display(),
                        self.args.words_from(named)
                    )),
                    false if is_json(named) => Failure::new(format_args!(
                        "cannot read `{}`: it is JSON, and only `rte diff` reads a saved \
                         `rte stats --json`; name a `.events` or `.rte` file",
                        named.display()
                    )),
                    false => error.into(),
                })?
            }
        }
        Ok(())
    }

    /// Omits the warnings about overwritten records, for commands that do not depend on them.
    pub fn ignoring_loss(self) -> Self {
        Self { ignores_loss: true, ..self }
    }

    /// Bounds memory for long-running commands by forgetting each closed process. Its index, the
    /// indexes of its rings and the keys of unreferenced events may then be reused.
    pub fn forgetting_closed(self) -> Self {
        Self { forgets: true, ..self }
    }

    pub fn using_stacks(self, stack_use: StackUse) -> Self {
        Self { stack_use, ..self }
    }

    pub fn reader(&mut self) -> &mut Reader {
        self.cursor.reader_mut()
    }

    /// Whether the input consists of recordings, which lose nothing when read slowly.
    pub fn is_only_recordings(&self) -> bool {
        let mut infos = self.cursor.reader().processes().iter().map(|process| process.info());
        self.folders.is_empty() && self.args.command.is_empty() && infos.all(|info| info.recorded)
    }

    /// Whether more records may yet be written. If not, nothing is lost by reading slowly.
    pub fn is_live(&self) -> bool {
        self.may_gain_processes() || !self.args.command.is_empty() || self.is_any_running()
    }

    pub(super) fn is_any_running(&self) -> bool {
        self.cursor.reader().processes().iter().any(Process::is_running)
    }

    /// Whether new processes can appear, other than a launched program's.
    pub fn may_gain_processes(&self) -> bool {
        !self.folders.is_empty()
    }

    pub fn launched_pid(&self) -> Option<u32> {
        self.launch.as_ref().map(|launch| launch.child.id())
    }

    /// Whether reading continues after the records that the rings hold now.
    pub fn follows(&self) -> bool {
        self.args.always_follows || self.args.asks_to_follow()
    }

    /// Whether `--where` or a time window may be why a result has no spans.
    pub fn is_narrowed(&self) -> bool {
        self.has_window() || self.has_where()
    }

    pub fn has_where(&self) -> bool {
        !self.args.conditions.is_empty()
    }

    pub fn has_window(&self) -> bool {
        self.args.window.is_given()
    }

    /// For a command that found none of `what`: the explanation, if the window may be the cause.
    /// [`Input::finish`] then says nothing more about the window.
    pub fn explain_empty_window(&mut self, what: &str) -> Option<String> {
        self.notes_empty_window = false;
        self.args.window.why_empty(self.window.as_ref()?, what)
    }

    /// Whether the input had records, but none in the window. [`Input::finish`] will say so.
    pub fn is_window_empty(&self) -> bool {
        self.notes_empty_window && self.window.as_ref().and_then(TimeWindow::extent).is_some()
    }

    pub(super) fn liveness(&self) -> Liveness {
        if self.args.asks_to_follow() || self.args.always_follows && self.is_live() {
            Liveness::Followed
        } else if self.is_any_running() {
            Liveness::Running
        } else {
            Liveness::Ended
        }
    }

    /// Opens an output file, which must not be an input file, or standard output for `-`.
    pub fn create_output(&mut self, path: &Path) -> Result<Output> {
        if path == Path::new("-") {
            return Ok(Output::stdout());
        }
        self.exclude_output(path)?;
        let source = match self.follows() {
            false => Source::Fixed,
            true if self.is_live() => Source::Live,
            true => Source::Ended,
        };
        OutputFile::open(path, source).map(Output::file).map_err(|error| {
            Failure::new(format_args!(
                "cannot write `{}`: {}; name a file in a folder that you may write to",
                path.display(),
                reason(&error)
            ))
        })
    }

    /// Rejects an output that is an input file, and excludes it from later folder scans.
    pub fn exclude_output(&mut self, output: &Path) -> Result {
        if is_device_name(output) {
            return Ok(());
        }
        let named =
            self.args.sources.iter().filter(|named| pid_in(named).is_none() && named.is_file());
        let opened = self.cursor.reader().processes().iter().map(|process| &process.info().path);
        let inputs = named.chain(opened).map(AsRef::as_ref).chain(self.folders.files());
        if inputs.filter_map(FileId::at).any(|input| Some(input) == FileId::at(output)) {
            return Err(Failure::usage(format_args!(
                "cannot write `{}`: it is also being read; choose another name for the output",
                output.display()
            )));
        }
        // Truncating a ring file would crash the process that has it mapped.
        if output.canonicalize().is_ok_and(|real| is_ring_file(&real)) {
            return Err(Failure::usage(format_args!(
                "cannot write `{}`: it is a ring file; choose another name for the output",
                output.display()
            )));
        }
        self.folders.ignore(output);
        Ok(())
    }

    /// For an output that has no place for it, notes what is covered, unless that is everything.
    /// `from_history` is a sentence about what the history adds to it.
    pub fn note_coverage(&self, from_history: &str) {
        if let Some(covered) = self.coverage.as_ref().filter(|covered| covered.partial) {
            coverage::describe(covered, from_history, SlowSpan::ANY).iter().for_each(notice::note);
        }
    }

    /// For a command that does not say what period it covers, so that [`Input::finish`] notes the
    /// records that were overwritten before it began.
    pub fn omitting_coverage(self) -> Self {
        Self { omits_coverage: true, ..self }
    }

    /// Warns of anything that makes the result incomplete, and returns the exit status.
    pub fn finish(mut self) -> Result<ExitCode> {
        self.redaction_check.finish(self.cursor.reader_mut());
        self.show_new_warnings();
        if self.notes_empty_window {
            self.explain_empty_window("records").into_iter().for_each(notice::note);
        }
        let launched = self.launch.as_ref().map(|launch| launch.program.as_str());
        let notes = match &self.coverage {
            _ if self.ignores_loss => LossNotes::None,
            Some(covered) if !self.omits_coverage && !covered.has_loss_without_history() => {
                LossNotes::WhileReading
            }
            _ => LossNotes::All,
        };
        caveats::report(self.cursor.reader(), self.forgotten_totals, launched, notes);
        Ok(self.launch.as_ref().map_or(ExitCode::SUCCESS, Launch::exit_status))
    }

    /// Like [`Input::finish`], for a command that failed. If the launched program failed too, that
    /// is the likelier cause, so its exit status takes precedence.
    pub fn fail(self, failure: Failure) -> Result<ExitCode> {
        let status = self.finish()?;
        Ok(first_failure(status, failure.report()))
    }

    pub(super) fn show_new_warnings(&mut self) {
        self.redaction_check.while_following(self.cursor.reader_mut());
        let warnings = self.cursor.warnings();
        warnings.iter().skip(self.warnings_shown).for_each(notice::warning);
        self.warnings_shown = warnings.len();
    }
}

fn is_json(path: &Path) -> bool {
    let mut start = [0; 2];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (start == *b"{\""
            || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")))
}

/// A file's folder, by a path that stays valid after its process ends (not through `/proc`).
fn lasting_folder(file: &Path) -> Option<PathBuf> {
    let real = real_path(file).ok().filter(|real| FileId::at(real) == FileId::at(file))?;
    real.parent().map(Into::into)
}

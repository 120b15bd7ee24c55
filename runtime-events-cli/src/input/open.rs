//! Opens what the user named, and reports what is incomplete once it has been read.

use std::path::Path;
use std::process::ExitCode;

use runtime_events::tools::Reader;

use super::args::InputArgs;
use super::caveats::{self, Facts};
use super::files::{Folders, Scope, is_ring_file, pid_in};
use super::launch::{self, Launch};
use crate::failure::{Failure, Result, first_failure, reason};
use crate::os::file_id;
use crate::term::{Output, notice};

pub struct Input {
    pub(super) args: InputArgs,
    pub(super) reader: Reader,
    pub(super) folders: Folders,
    pub(super) launch: Option<Launch>,
    /// How many of the reader's warnings have been shown.
    warnings_shown: usize,
    minds_loss: bool,
    pub(super) forgets: bool,
    pub(super) forgotten: Facts,
}

impl Input {
    /// Opens what `args` names. A program is not launched until [`Input::run`].
    pub fn open(args: InputArgs) -> Result<Self> {
        let mut input = Self::checked(args)?;
        for named in input.args.sources.clone() {
            input.add(&named)?;
        }
        let follows = input.follows();
        input.folders.open(&mut input.reader, follows)?;
        Ok(input)
    }

    pub(super) fn checked(args: InputArgs) -> Result<Self> {
        if args.sources.is_empty() == args.command.is_empty() {
            return Err(Failure::usage(match args.sources.is_empty() {
                true => "no source given; name a pid (see `rte ps`), a file or a folder, \
                         or launch a program with `-- COMMAND`"
                    .into(),
                false => format!(
                    "cannot both read `{}` and launch a program; leave one out, \
                     or move it after `--` if it is the program's argument",
                    args.sources[0].display()
                ),
            }));
        }
        Ok(Self::empty(args))
    }

    /// Like [`Input::open`], but no source at all means every recorded process on the host.
    pub fn open_or_host(args: InputArgs) -> Result<Self> {
        if !args.sources.is_empty() || !args.command.is_empty() {
            return Self::open(args);
        }
        let mut input = Self::empty(args);
        input.folders.add(Scope::Host);
        input.folders.open(&mut input.reader, true)?;
        Ok(input)
    }

    fn empty(args: InputArgs) -> Self {
        let mut reader = Reader::new();
        if let Some(numbering) = args.ocaml {
            reader.assume_numbering(numbering);
        }
        let folders = Folders::default();
        Self {
            args,
            reader,
            folders,
            launch: None,
            warnings_shown: 0,
            minds_loss: true,
            forgets: false,
            forgotten: Facts::default(),
        }
    }

    pub(super) fn add(&mut self, named: &Path) -> Result {
        match pid_in(named) {
            Some(pid) => self.reader.add_pid(pid)?,
            None if named.is_dir() => self.folders.add(Scope::Folder(named.into())),
            None => self.reader.add(named).map_err(|error| match launch::is_program(named) {
                true => Failure::usage(format_args!(
                    "cannot read `{}`: it is a program; to launch it, write `-- {}`",
                    named.display(),
                    self.args.words_from(named)
                )),
                false => error.into(),
            })?,
        }
        Ok(())
    }

    /// For a command whose result does not depend on records that were overwritten.
    pub fn ignoring_loss(self) -> Self {
        Self { minds_loss: false, ..self }
    }

    /// For a command that outlasts any number of processes. Once a process is closed, its index,
    /// its rings' and the key of any event that is not held may go to others.
    pub fn forgetting_closed(self) -> Self {
        Self { forgets: true, ..self }
    }

    pub fn forgets_closed(&self) -> bool {
        self.forgets && !self.is_only_recordings()
    }

    pub fn reader(&mut self) -> &mut Reader {
        &mut self.reader
    }

    /// Whether nothing is lost by reading slowly.
    pub fn is_only_recordings(&self) -> bool {
        let mut infos = self.reader.processes().iter().map(|process| process.info());
        self.folders.is_empty() && self.args.command.is_empty() && infos.all(|info| info.recorded)
    }

    pub fn launched_pid(&self) -> Option<u32> {
        self.launch.as_ref().map(Launch::pid)
    }

    /// Whether reading goes on past what the rings hold now.
    pub fn follows(&self) -> bool {
        self.args.follow || self.args.duration.is_some() || !self.args.command.is_empty()
    }

    /// Opens an output file that is none of the inputs, or standard output for `-`.
    pub fn create_output(&mut self, path: &Path) -> Result<Output> {
        if path == Path::new("-") {
            return Ok(Output::stdout());
        }
        self.keep_apart_from(path)?;
        Output::create(path).map_err(|error| {
            Failure::new(format_args!(
                "cannot write `{}`: {}; name a file in a folder that you may write to",
                path.display(),
                reason(&error)
            ))
        })
    }

    /// Refuses an output that is one of the inputs, and keeps it from becoming one later.
    pub fn keep_apart_from(&mut self, output: &Path) -> Result {
        let named =
            self.args.sources.iter().filter(|named| pid_in(named).is_none() && named.is_file());
        let opened = self.reader.processes().iter().map(|process| &process.info().path);
        let inputs = named.chain(opened).map(AsRef::as_ref).chain(self.folders.files());
        if inputs.filter_map(file_id).any(|input| Some(input) == file_id(output)) {
            return Err(Failure::usage(format_args!(
                "cannot write `{}`: it is also being read; choose another name for the output",
                output.display()
            )));
        }
        // Emptying a ring file would crash the process that has it mapped.
        let real = output.canonicalize().ok().filter(|real| real.is_file());
        if real.is_some_and(|real| is_ring_file(&real)) {
            return Err(Failure::usage(format_args!(
                "cannot write `{}`: it is a ring file; choose another name for the output",
                output.display()
            )));
        }
        self.folders.ignore(output);
        Ok(())
    }

    /// Warns of whatever makes the result incomplete, and gives the status to exit with.
    pub fn finish(mut self) -> Result<ExitCode> {
        self.show_new_warnings();
        let launched = self.launch.as_ref().map(Launch::program);
        caveats::show(&self.reader, self.forgotten, launched, self.minds_loss);
        Ok(self.launch.as_ref().map_or(0, Launch::exit_status).into())
    }

    /// Like [`Input::finish`], for a command that has no result. A launched program's own failure
    /// is the likelier cause, so its status still counts first.
    pub fn fail(self, failure: Failure) -> Result<ExitCode> {
        let status = self.finish()?;
        Ok(first_failure(status, failure.report()))
    }

    pub(super) fn show_new_warnings(&mut self) {
        let warnings = self.reader.warnings();
        warnings.iter().skip(self.warnings_shown).for_each(notice::warning);
        self.warnings_shown = warnings.len();
    }
}

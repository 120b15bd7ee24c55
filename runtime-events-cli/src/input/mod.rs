//! Where records come from: pids, ring files, recordings, folders and launched programs.
//!
//! A command opens a [`Source`], runs it into a [`Sink`], prints its result, and finishes it.

mod args;
mod caveats;
mod folders;
mod launch;
mod launch_folder;
mod newcomers;
mod pace;
mod peak_memory;
mod reading;
mod restarts;
mod ring_files;
mod selection;
mod signals;
mod sink;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use runtime_events::tools::{self, Reader};

pub use self::args::SourceArgs;
use self::caveats::Facts;
use self::folders::{Folders, Scope, identity};
use self::launch::Launch;
pub use self::pace::Every;
pub use self::peak_memory::PeakMemory;
pub use self::ring_files::{FolderArgs, RingFile};
pub use self::signals::{catch_interrupts, has_told_program_to_end, interrupts};
pub use self::sink::{Flow, Sink};
use crate::failure::{Failure, Result, first_failure};
use crate::output::notice;

pub struct Source {
    args: SourceArgs,
    reader: Reader,
    folders: Folders,
    launch: Option<Launch>,
    /// How many of the reader's warnings have been shown.
    warnings_shown: usize,
    minds_loss: bool,
    forgets: bool,
    forgotten: Facts,
}

impl Source {
    /// Opens what `args` names. A program is not launched until [`Source::run`].
    pub fn open(args: SourceArgs) -> Result<Self> {
        let mut source = Self::checked(args)?;
        for named in source.args.sources.clone() {
            source.add(&named)?;
        }
        let follows = source.follows();
        source.folders.open(&mut source.reader, follows)?;
        Ok(source)
    }

    fn checked(args: SourceArgs) -> Result<Self> {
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

    /// Like [`Source::open`], but no source at all means every recorded process on the host.
    pub fn open_or_host(args: SourceArgs) -> Result<Self> {
        if !args.sources.is_empty() || !args.command.is_empty() {
            return Self::open(args);
        }
        let mut source = Self::empty(args);
        source.folders.add(Scope::Host);
        source.folders.open(&mut source.reader, true)?;
        Ok(source)
    }

    fn empty(args: SourceArgs) -> Self {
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

    fn add(&mut self, named: &Path) -> Result {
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

    /// Refuses an output that is one of the inputs, and keeps it from becoming one later.
    pub fn keep_apart_from(&mut self, output: &Path) -> Result {
        let named =
            self.args.sources.iter().filter(|named| pid_in(named).is_none() && named.is_file());
        let opened = self.reader.processes().iter().map(|process| &process.info().path);
        let inputs = named.chain(opened).map(AsRef::as_ref).chain(self.folders.files());
        if inputs.filter_map(identity).any(|input| Some(input) == identity(output)) {
            return Err(Failure::usage(format_args!(
                "cannot write `{}`: it is also being read; choose another name for the output",
                output.display()
            )));
        }
        // Emptying a ring file would crash the process that has it mapped.
        let real = output.canonicalize().ok().filter(|real| real.is_file());
        if real.is_some_and(|real| ring_files::is_ring_file(&real)) {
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

    /// Like [`Source::finish`], for a command that has no result. A launched program's own failure
    /// is the likelier cause, so its status still counts first.
    pub fn fail(self, failure: Failure) -> Result<ExitCode> {
        let status = self.finish()?;
        Ok(first_failure(status, failure.report()))
    }

    fn show_new_warnings(&mut self) {
        let warnings = self.reader.warnings();
        warnings.iter().skip(self.warnings_shown).for_each(notice::warning);
        self.warnings_shown = warnings.len();
    }
}

/// All the files of a pid or a folder, or else the file of this name.
pub fn files_named(named: &Path) -> Result<Vec<PathBuf>> {
    Ok(match pid_in(named) {
        Some(pid) => tools::files_of_pid(pid)?,
        None if named.is_dir() => tools::files_in(named)?,
        None => vec![named.into()],
    })
}

/// A number is always a pid. A file or folder of such a name can be written `./4711`.
pub fn pid_in(named: &Path) -> Option<u32> {
    named.to_str()?.trim().parse().ok()
}

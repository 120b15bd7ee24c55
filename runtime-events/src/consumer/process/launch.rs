//! A program that a cursor has launched, and the ring files that it and its descendants create.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{fs, io, mem};

use super::discover::files_in;
use super::launch_folder::LaunchFolder;
use crate::model::read_error::{self, quoted};
use crate::sys::inspect;
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct Launched {
    folder: LaunchFolder,
    program: PathBuf,
    pid: u32,
    /// Whether the program had ended before the last scan of the folder.
    has_ended: bool,
    /// Whether to fail if the program ends now: no file has appeared, and no error has said so.
    is_silent: bool,
}

impl Launched {
    pub(crate) fn start(command: &mut Command) -> Result<(Child, Self), Error> {
        let program = PathBuf::from(command.get_program());
        let folder = LaunchFolder::create(command).map_err(|error| {
            let message = format!(
                "cannot make a folder for the rings of {}: {error}; \
                 set RUNTIME_EVENTS_DIR to one that you may write to",
                quoted(&program)
            );
            Error::new(ErrorKind::Io, message)
        })?;
        let child = folder.spawn(command).map_err(|error| {
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            let message = format!(
                "cannot run {}: {error}; check that the path names a program that you may run",
                quoted(&program)
            );
            Error::new(if is_missing { ErrorKind::NotFound } else { ErrorKind::Io }, message)
        })?;
        let pid = child.id();
        Ok((child, Self { folder, program, pid, has_ended: false, is_silent: true }))
    }

    /// Passes each new ring file to `open`. Fails once if the program ends without having made any.
    pub(crate) fn take_new_files(
        &mut self,
        mut open: impl FnMut(&Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.has_ended = self.has_ended || inspect::has_child_ended(self.pid);
        for path in self.new_files() {
            self.is_silent = false;
            let opened = open(&path);
            // A mapped file needs no name. Without one, it is freed even if this process is killed.
            _ = fs::remove_file(&path);
            opened?;
        }
        if self.has_ended && mem::take(&mut self.is_silent) {
            let cause = "it ended without recording; check that it reaches a probe or calls \
                         `runtime_events::start()`, and is built without the feature `off`";
            return Err(read_error::reading(ErrorKind::NotFound, &self.program, cause));
        }
        Ok(())
    }

    /// Whether the program has ended, and every file has been taken.
    pub(crate) fn is_finished(&self) -> bool {
        self.has_ended && self.new_files().is_empty()
    }

    fn new_files(&self) -> Vec<PathBuf> {
        files_in(self.folder.path()).unwrap_or_default()
    }
}

//! A program that a cursor has launched, and the ring files that it and its descendants create.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::{io, mem};

use super::descendants::{Descendants, Outlook};
use super::discover::files_in;
use super::launch_folder::LaunchFolder;
use crate::model::read_error::{self, Warnings, quoted};
use crate::sys::FileId;
use crate::sys::inspect::{self, ChildWatch};
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct Launched {
    folder: LaunchFolder,
    program: PathBuf,
    child: ChildWatch,
    /// The files that were taken, but are still listed: Windows may keep a mapped file's name.
    lingering: HashMap<PathBuf, Option<FileId>>,
    /// Whether the program had ended before the last scan of the folder.
    has_ended: bool,
    descendants: Descendants,
    /// Whether the wait for descendants has ended too.
    is_over: bool,
    /// Whether to fail if the launch is over now: no file has appeared, and no error has said so.
    is_silent: bool,
}

impl Launched {
    #[cfg_attr(on_demand, inline)]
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
        let launched = Self {
            descendants: Descendants::of(&child, &folder),
            folder,
            program,
            child: ChildWatch::new(&child),
            lingering: HashMap::new(),
            has_ended: false,
            is_over: false,
            is_silent: true,
        };
        Ok((child, launched))
    }

    /// Passes each new ring file to `open`.
    pub(crate) fn take_new_files(
        &mut self,
        mut open: impl FnMut(&Path) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.has_ended = self.has_ended || self.child.has_ended();
        for listed in self.new_files() {
            (self.is_silent, self.is_over) = (false, false);
            self.descendants.restart_grace();
            let Some(path) = self.folder.claim(&listed) else { continue };
            let opened = open(&path);
            // A mapped file needs no name. Without one, it is freed even if this process is killed.
            let id = FileId::at(&path);
            _ = inspect::remove_file(&path);
            if !matches!(path.try_exists(), Ok(false)) {
                self.lingering.insert(path, id);
            }
            opened?;
        }
        Ok(())
    }

    /// Whether the program has ended, but its descendants may not have.
    pub(crate) fn awaits_descendants(&self) -> bool {
        self.has_ended && !self.is_over
    }

    /// Whether a file that was opened at `path` came from this launch.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn owns(&self, path: &Path) -> bool {
        path.starts_with(self.folder.path())
    }

    /// Checks whether any more files can appear. Fails once if none can, and none ever did.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn check_descendants(
        &mut self,
        is_any_recording: bool,
        warnings: &mut Warnings,
    ) -> Result<(), Error> {
        if is_any_recording {
            self.descendants.restart_grace();
            return Ok(());
        }
        let outlook = self.descendants.outlook();
        self.is_over = outlook != Outlook::MayRecord && self.new_files().is_empty();
        if !self.is_over {
            return Ok(());
        }
        let cause = match outlook {
            Outlook::Overdue(pid) => format!(
                "has ended, and its descendant {pid} did not start to record within {:?}, so is \
                 not read; if that process records, make the program wait for it, or call \
                 `runtime_events::start()` early in it",
                Descendants::GRACE
            ),
            _ if self.is_silent => "ended without recording; check that it reaches a probe or \
                calls `runtime_events::start()`, and is built without the feature `off`; a wrapper \
                must pass on the RUNTIME_EVENTS_* variables, and should wait for its program"
                .into(),
            _ => return Ok(()),
        };
        if mem::take(&mut self.is_silent) {
            let cause = format!("it {cause}");
            return Err(read_error::reading(ErrorKind::NotFound, &self.program, cause));
        }
        warnings
            .0
            .push(Error::new(ErrorKind::NotFound, format!("{} {cause}", quoted(&self.program))));
        Ok(())
    }

    /// Whether no more files are expected, and every file has been taken.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_finished(&self) -> bool {
        self.is_over && self.new_files().is_empty()
    }

    #[cfg_attr(on_demand, inline)]
    fn new_files(&self) -> Vec<PathBuf> {
        let mut files = files_in(self.folder.path()).unwrap_or_default();
        // A file that awaits deletion cannot be opened, and so has no id.
        files.retain(|path| match self.lingering.get(path) {
            Some(&taken) => FileId::at(path).is_some_and(|id| Some(id) != taken),
            None => true,
        });
        files
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_that_takes_the_name_of_one_being_opened_is_read_too() {
        if !crate::sys::CAN_RECORD {
            return;
        }
        let parent = tempfile::tempdir().unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg("--list").stdout(std::process::Stdio::null());
        let (mut child, mut launched) =
            Launched::start(command.env("RUNTIME_EVENTS_DIR", parent.path())).unwrap();
        child.wait().unwrap();
        let [plain, numbered] =
            ["7.events", "7.1.events"].map(|name| launched.folder.path().join(name));
        fs::write(&plain, "before exec").unwrap();
        let mut texts = Vec::new();
        for _ in 0..2 {
            let open = |path: &Path| {
                texts.push(fs::read_to_string(path).unwrap());
                if texts.len() == 1 {
                    _ = fs::rename(&plain, &numbered);
                    fs::write(&plain, "after exec").unwrap();
                }
                Ok(())
            };
            launched.take_new_files(open).unwrap();
        }
        assert_eq!(texts, ["before exec", "after exec"]);
    }
}

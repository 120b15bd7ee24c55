//! Folders of ring files and recordings, which may gain files while they are read.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use runtime_events::tools::{self, FileId, Reader};
use runtime_events::{Error, ErrorKind};

use super::new_processes::NewProcesses;
use super::paths::{chosen_folder, is_ring_file};
use crate::failure::{Failure, Result};
use crate::term::notice;

/// How long a new file may stay unreadable. OCaml creates its files in place, in several steps.
const CREATION_TIME: Duration = Duration::from_secs(2);

/// A folder, with its files or the error from listing it.
type Listing = (PathBuf, Result<Vec<PathBuf>, Error>);

/// The folders that this host's processes record in: `RUNTIME_EVENTS_DIR`, or each user's default.
pub fn host_folders() -> Vec<Listing> {
    match chosen_folder() {
        // The first process that records will create the folder.
        Some(folder) if !folder.exists() => vec![(folder, Ok(Vec::new()))],
        Some(folder) => Scope::Folder(folder).list(),
        None => tools::default_folders(),
    }
}

pub enum Scope {
    Folder(PathBuf),
    NewProcesses(NewProcesses),
    Host,
}

impl Scope {
    fn list(&self) -> Vec<Listing> {
        match self {
            Self::Folder(folder) => vec![(folder.clone(), tools::files_in(folder))],
            Self::NewProcesses(processes) => vec![(processes.folder.clone(), processes.files())],
            Self::Host => host_folders(),
        }
    }

    /// The files that running processes still write, though they were removed from the folders.
    fn removed_files(&self) -> Vec<PathBuf> {
        match self {
            Self::Folder(folder) => tools::removed_files(Some(folder)),
            Self::NewProcesses(processes) => processes.removed_files(),
            Self::Host => tools::removed_files(chosen_folder().as_deref()),
        }
    }
}

#[derive(Clone, Copy)]
enum State {
    Added,
    FailingSince(Instant),
    /// It cannot be mapped until the files of some ended processes have been closed.
    Waiting,
    Skipped,
}

#[derive(Default)]
pub struct Folders {
    scopes: Vec<Scope>,
    /// Not keyed by path: a restarted process renames its predecessor's file and takes the name.
    files: HashMap<FileId, (PathBuf, State)>,
    /// The known files that the last scan did not find, perhaps because they were being renamed.
    missed: HashMap<FileId, (PathBuf, State)>,
    unreadable: HashSet<PathBuf>,
    outputs: Vec<PathBuf>,
}

impl Folders {
    pub fn add(&mut self, scope: Scope) {
        self.scopes.push(scope);
    }

    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// Whether a file is waiting for others to be closed.
    pub fn has_waiting_files(&self) -> bool {
        self.files.values().any(|(_, state)| matches!(state, State::Waiting))
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.values().map(|(path, _)| path.as_path())
    }

    /// Excludes a file that `rte` itself writes, or all recordings in a folder that it writes to.
    pub fn ignore(&mut self, output: &Path) {
        self.outputs.push(output.into());
    }

    /// Runs the first scan. A named folder must be readable, and not empty unless it is followed.
    pub fn open(&mut self, reader: &mut Reader, follows: bool) -> Result {
        let mut has_removed_files = false;
        for scope in &self.scopes {
            // Finding these takes a look at every process, so later scans do not repeat it.
            let removed = scope.removed_files();
            for path in &removed {
                let (state, _) = try_to_add(reader, path, Instant::now(), false);
                has_removed_files |= matches!(state, State::Added);
            }
            let Scope::Folder(folder) = scope else { continue };
            if tools::files_in(folder)?.is_empty() && removed.is_empty() && !follows {
                return Err(Failure::new(format_args!(
                    "cannot read `{}`: it holds no ring file (.events) or recording (.rte); \
                     `rte ps` lists recorded processes, and `--follow` waits for one",
                    folder.display()
                )));
            }
        }
        self.scan(reader, follows);
        let has_none = self.files.values().all(|(_, state)| matches!(state, State::Skipped));
        if !follows && !self.is_empty() && has_none && !has_removed_files {
            return Err(Failure::new("cannot read any file in the folder; see the warnings above"));
        }
        Ok(())
    }

    /// Adds the new files to `reader`, and skips unreadable ones with a warning. With `may_retry`,
    /// later scans first retry such a file for [`CREATION_TIME`].
    pub fn scan(&mut self, reader: &mut Reader, may_retry: bool) {
        let known = std::mem::take(&mut self.files);
        for (folder, listed) in self.scopes.iter().flat_map(Scope::list) {
            let paths = listed.unwrap_or_else(|error| {
                // Keep the folder's files known, or they would be read again when it is back.
                let all = known.iter().chain(&self.missed);
                let own = all.filter(|(_, (path, _))| path.parent() == Some(&folder));
                self.files.extend(own.map(|(&key, file)| (key, file.clone())));
                if self.unreadable.insert(folder) {
                    notice::warning(error);
                }
                Vec::new()
            });
            for path in paths {
                let Some(key) = FileId::at(&path) else { continue };
                let previous = known.get(&key).or(self.missed.get(&key));
                let (state, added) = match previous.map(|(_, state)| state) {
                    None if self.is_output(&path) => (State::Skipped, None),
                    None | Some(State::Waiting) => {
                        try_to_add(reader, &path, Instant::now(), may_retry)
                    }
                    Some(&State::FailingSince(at)) => try_to_add(reader, &path, at, may_retry),
                    Some(&settled) => (settled, None),
                };
                // If another file has just taken the name, the next scan finds the first one anew.
                self.files.insert(added.unwrap_or(key), (path, state));
            }
        }
        self.missed = known.into_iter().filter(|(key, _)| !self.files.contains_key(key)).collect();
    }

    fn is_output(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let is_recording = path.extension().is_some_and(|extension| extension == "rte");
        let mut outputs = self.outputs.iter().filter_map(|output| output.canonicalize().ok());
        outputs.any(|output| output == path || is_recording && path.parent() == Some(&output))
    }
}

/// The file's new state and, if a file was added, which one.
fn try_to_add(
    reader: &mut Reader,
    path: &Path,
    since: Instant,
    may_retry: bool,
) -> (State, Option<FileId>) {
    let state = match reader.add_identified(path) {
        Ok(id) => return (State::Added, id),
        Err(error) if error.is_mapping_failure() || error.kind() == ErrorKind::LimitReached => {
            if may_retry && is_ring_file(path) && reader.has_mapped_files() {
                return (State::Waiting, None);
            }
            notice::warning(error);
            State::Skipped
        }
        Err(_) if may_retry && since.elapsed() < CREATION_TIME => State::FailingSince(since),
        Err(error) => {
            // A missing file is not an error: a process removes its file when it exits.
            if path.exists() {
                notice::warning(error);
            }
            State::Skipped
        }
    };
    (state, None)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_missed_file_stays_known_while_its_folder_cannot_be_listed() {
        let root = tempfile::tempdir().unwrap();
        let (folder, away) = (root.path().join("rings"), root.path().join("away"));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("1.events"), "").unwrap();
        let (mut folders, mut reader) = (Folders::default(), Reader::new());
        folders.add(Scope::Folder(folder.clone()));
        folders.scan(&mut reader, true);
        fs::rename(folder.join("1.events"), &away).unwrap();
        folders.scan(&mut reader, true);
        fs::remove_dir(&folder).unwrap();
        folders.scan(&mut reader, true);
        assert_eq!(folders.files().count(), 1);
    }
}

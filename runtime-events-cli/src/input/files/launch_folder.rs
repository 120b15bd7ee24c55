//! The folder in which a launched program records.
//!
//! `rte` locks the folder, and removes it when done. If `rte` is killed, the folder stays behind
//! unlocked: `rte ps` lists its files, `rte clean` removes them, and the next launch removes the
//! empty folder.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use super::paths::chosen_folder;
use crate::failure::{Failure, Result, reason};
use crate::os::{self, LockedFolder};

const PREFIX: &str = "rte-launch-";
/// An unlocked folder younger than this may belong to an `rte` that is about to lock it.
const LOCKING_TIME: Duration = Duration::from_secs(60);

pub fn create() -> Result<LockedFolder> {
    for folder in abandoned() {
        let modified = fs::metadata(&folder).and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LOCKING_TIME)) {
            _ = fs::remove_dir(folder);
        }
    }
    let mut created = Err(io::ErrorKind::NotFound.into());
    for parent in parents() {
        created = created.or_else(|_| create_in(&parent));
    }
    created.map_err(|error| {
        Failure::new(format_args!(
            "cannot make a folder for the program's rings: {}; \
             set RUNTIME_EVENTS_DIR to one that you may write to",
            reason(&error)
        ))
    })
}

fn create_in(parent: &Path) -> io::Result<LockedFolder> {
    // The program may change its working folder before it starts to record.
    let parent = std::path::absolute(parent)?;
    fs::create_dir_all(&parent)?;
    LockedFolder::create_in(&parent, PREFIX)
}

/// The launch folders that no running `rte` owns.
pub fn abandoned() -> Vec<PathBuf> {
    let entries = parents().into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .filter(|path| LockedFolder::is_unlocked(path))
        .collect()
}

/// Where launch folders go, best first: `RUNTIME_EVENTS_DIR` if set, or else in memory if possible.
fn parents() -> Vec<PathBuf> {
    match chosen_folder() {
        Some(chosen) => vec![chosen],
        None => os::memory_folder().into_iter().chain([env::temp_dir()]).collect(),
    }
}

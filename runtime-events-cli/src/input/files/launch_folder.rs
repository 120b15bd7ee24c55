//! The folder in which a launched program records.
//!
//! `rte` holds a lock on it, and removes it when done. One whose `rte` was killed has no lock: its
//! files show in `rte ps` and go with `rte clean`, and the next launch removes it once it is empty.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use tempfile::TempDir;

use super::paths::chosen_folder;
use crate::failure::{Failure, Result, reason};

const PREFIX: &str = "rte-launch-";
/// A younger folder that is empty and has no lock may be about to get one.
const LOCKING_TIME: Duration = Duration::from_secs(60);

pub struct LaunchFolder {
    folder: TempDir,
    lock: File,
}

impl LaunchFolder {
    pub fn create() -> Result<Self> {
        for folder in abandoned() {
            let modified = fs::metadata(&folder).and_then(|it| it.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > LOCKING_TIME)) {
                _ = fs::remove_dir(folder);
            }
        }
        let attempts = parents().into_iter();
        let none = Err(io::ErrorKind::NotFound.into());
        attempts.fold(none, |made, parent| made.or_else(|_| Self::create_in(&parent))).map_err(
            |error| {
                Failure::new(format_args!(
                    "cannot make a folder for the program's rings: {}; \
                 set RUNTIME_EVENTS_DIR to one that you may write to",
                    reason(&error)
                ))
            },
        )
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        // The program may change its working folder before it starts to record.
        let parent = std::path::absolute(parent)?;
        fs::create_dir_all(&parent)?;
        let private = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        flock(&lock, libc::LOCK_EX);
        Ok(Self { folder, lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The room in its file system, or 0 if that is not known.
    pub fn free_bytes(&self) -> u64 {
        // SAFETY: zeros are a valid `statvfs`, which the call fills in for an open descriptor.
        let status = unsafe {
            let mut status: libc::statvfs = std::mem::zeroed();
            libc::fstatvfs(self.lock.as_raw_fd(), &mut status);
            status
        };
        (status.f_bavail as u64).saturating_mul(status.f_frsize as u64)
    }
}

/// The folders whose `rte` has gone.
pub fn abandoned() -> Vec<PathBuf> {
    let entries = parents().into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .filter(|path| File::open(path).is_ok_and(|it| flock(&it, libc::LOCK_SH | libc::LOCK_NB)))
        .collect()
}

/// Where such folders go, best first: where the user wants rings, or else in memory.
fn parents() -> Vec<PathBuf> {
    let in_memory = Some(PathBuf::from("/dev/shm")).filter(|folder| folder.is_dir());
    match chosen_folder() {
        Some(chosen) => vec![chosen],
        None => in_memory.into_iter().chain([env::temp_dir()]).collect(),
    }
}

fn flock(file: &File, operation: libc::c_int) -> bool {
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), operation) == 0 }
}

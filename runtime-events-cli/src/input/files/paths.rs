//! What a path on the command line stands for.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use runtime_events::tools;

use crate::failure::Result;

/// A file's device, inode and time of birth. An inode may be used again.
pub type Identity = (u64, u64, Option<SystemTime>);

pub fn identity(path: &Path) -> Option<Identity> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino(), file.created().ok()))
}

/// The folder that `RUNTIME_EVENTS_DIR` names.
pub fn chosen_folder() -> Option<PathBuf> {
    env::var_os("RUNTIME_EVENTS_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from)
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

pub fn is_ring_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "events") && path.is_file()
}

//! Interprets a `SOURCE` argument as a pid, a folder or a file.

use std::path::{Path, PathBuf};

use runtime_events::tools;

use crate::failure::Result;

/// The folder that `RUNTIME_EVENTS_DIR` names.
pub fn chosen_folder() -> Option<PathBuf> {
    tools::chosen_folder("RUNTIME_EVENTS_DIR")
}

/// All the files of a pid or a folder, or else just the named file.
pub fn files_named(named: &Path) -> Result<Vec<PathBuf>> {
    Ok(match pid_in(named) {
        Some(pid) => tools::files_of_pid(pid)?,
        None if named.is_dir() => tools::files_in(named)?,
        None => vec![named.into()],
    })
}

/// Parses `named` as a pid. A file or folder with a numeric name must be written as `./4711`.
pub fn pid_in(named: &Path) -> Option<u32> {
    named.to_str()?.trim().parse().ok()
}

pub fn is_ring_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "events") && path.is_file()
}

//! Properties of files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Whether `path` leads, through a descriptor, to a file that is no longer in any folder.
pub fn is_removed(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.nlink() == 0)
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

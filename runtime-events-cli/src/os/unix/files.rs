//! Properties of files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Whether `path` leads, through a descriptor, to a file that is no longer in any folder.
pub fn is_removed(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.nlink() == 0)
}

/// The absolute path without links.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// Only its metadata tells a device from a file.
pub fn is_device_name(_path: &Path) -> bool {
    false
}

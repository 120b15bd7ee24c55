//! Properties of files.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Identifies a file across renames: device, inode and creation time, since inodes are reused.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64, Option<SystemTime>);

impl FileId {
    pub fn of(file: &fs::Metadata) -> Self {
        Self(file.dev(), file.ino(), file.created().ok())
    }
}

pub fn file_id(path: &Path) -> Option<FileId> {
    fs::metadata(path).ok().as_ref().map(FileId::of)
}

/// The storage that a file occupies, which for a sparse file is less than its length.
pub fn stored_bytes(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|file| file.blocks() * 512)
}

/// Whether `path` leads, through a descriptor, to a file that is no longer in any folder.
pub fn is_removed(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.nlink() == 0)
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// A shared folder whose files are kept in memory, if the system has one.
pub fn memory_folder() -> Option<PathBuf> {
    Some(PathBuf::from("/dev/shm")).filter(|folder| folder.is_dir())
}

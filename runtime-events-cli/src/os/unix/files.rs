//! Properties of files, and private locked folders.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Identifies a file across renames: device, inode and creation time, since inodes are reused.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(u64, u64, Option<SystemTime>);

pub fn file_id(path: &Path) -> Option<FileId> {
    fs::metadata(path).ok().map(|file| FileId(file.dev(), file.ino(), file.created().ok()))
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

/// A temporary folder that only this user can enter. It is locked until dropped, and then removed.
pub struct LockedFolder {
    folder: tempfile::TempDir,
    lock: File,
}

impl LockedFolder {
    pub fn create_in(parent: &Path, prefix: &str) -> io::Result<Self> {
        let mode = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(prefix).permissions(mode).tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        flock(&lock, libc::LOCK_EX);
        Ok(Self { folder, lock })
    }

    /// Whether `path` can be opened and no process holds its lock.
    pub fn is_unlocked(path: &Path) -> bool {
        File::open(path).is_ok_and(|folder| flock(&folder, libc::LOCK_SH | libc::LOCK_NB))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The free space in the folder's file system, or 0 if that is unknown.
    pub fn free_bytes(&self) -> u64 {
        // SAFETY: zeros are a valid `statvfs`, which the call fills in for an open descriptor.
        unsafe {
            let mut status: libc::statvfs = std::mem::zeroed();
            libc::fstatvfs(self.lock.as_raw_fd(), &mut status);
            (status.f_bavail as u64).saturating_mul(status.f_frsize as u64)
        }
    }
}

fn flock(file: &File, operation: libc::c_int) -> bool {
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe { libc::flock(file.as_raw_fd(), operation) == 0 }
}

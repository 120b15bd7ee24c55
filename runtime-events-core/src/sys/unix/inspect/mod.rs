//! How a reader inspects other processes and their files on any Unix: through `libproc` on macOS,
//! and `/proc` elsewhere. With neither, it has only the ring folder, the files' locks and the pids.

mod descendants;
mod faults;
mod launch;
#[cfg(target_os = "macos")]
mod libproc;
#[cfg(not(target_os = "macos"))]
mod procfs;

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::format::file::EXTENSION;
use crate::sys::FileId;
pub(crate) use descendants::{find_descendant, start_ticks};
pub use faults::*;
pub(crate) use launch::*;
#[cfg(target_os = "macos")]
pub(crate) use libproc::*;
#[cfg(not(target_os = "macos"))]
pub(crate) use procfs::*;

/// Opens a file without blocking, which opening a named pipe otherwise would.
#[cfg_attr(on_demand, inline)]
pub fn open(path: &Path, writable: bool) -> io::Result<File> {
    File::options().read(true).write(writable).custom_flags(libc::O_NONBLOCK).open(path)
}

impl FileId {
    #[cfg_attr(on_demand, inline)]
    pub fn of(file: &File) -> Option<Self> {
        file.metadata().ok().map(Self::described_by)
    }

    #[cfg_attr(on_demand, inline)]
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().map(Self::described_by)
    }

    #[cfg_attr(on_demand, inline)]
    fn described_by(file: Metadata) -> Self {
        Self { device: file.dev(), inode: file.ino(), created: file.created().ok() }
    }
}

/// The storage that a file occupies, which for a sparse file is less than its length.
#[cfg_attr(on_demand, inline)]
pub fn stored_bytes(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.blocks() * 512)
}

/// Whether three quarters of the descriptors that this process may have are in use. A new
/// descriptor gets the lowest free number.
#[cfg_attr(on_demand, inline)]
pub(crate) fn are_descriptors_scarce(newest: &File) -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for writes.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    newest.as_raw_fd() as libc::rlim_t >= limit.rlim_cur / 4 * 3
}

/// Whether the file is known not to be on an in-memory file system.
#[cfg(target_os = "linux")]
#[cfg_attr(on_demand, inline)]
pub(crate) fn is_on_disk(file: &File) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;

    // SAFETY: `statfs` is plain integers, for which zeros are valid.
    let mut info: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and `info` is valid for writes.
    let status = unsafe { libc::fstatfs(file.as_raw_fd(), &mut info) };
    status == 0 && ![TMPFS, RAMFS].contains(&(info.f_type as u32))
}

/// Other systems have no in-memory folder to recommend instead.
#[cfg(not(target_os = "linux"))]
pub(crate) fn is_on_disk(_: &File) -> bool {
    false
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn is_running(pid: u32) -> bool {
    let Ok(signed @ 1..) = libc::pid_t::try_from(pid) else { return false };
    // SAFETY: signal 0 only checks that the process exists.
    let exists = unsafe { libc::kill(signed, 0) } == 0
        || io::Error::last_os_error().raw_os_error() == Some(libc::EPERM);
    exists && !is_zombie(pid)
}

/// Whether the process is running and has the file mapped for writing, or we cannot check that.
#[cfg_attr(on_demand, inline)]
pub(crate) fn may_write(pid: u32, file: Option<FileId>) -> bool {
    is_running(pid) && file.and_then(|file| has_mapped(pid, file)).unwrap_or(true)
}

/// Judges a mapped file by its path. It may have a temporary name, or have been removed.
#[cfg_attr(on_demand, inline)]
fn is_ring_file(path: &Path) -> bool {
    path.file_name().unwrap_or_default().to_string_lossy().contains(&format!(".{EXTENSION}"))
}

/// Converts the bytes of a C string to a path. A Unix path need not be UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).as_ref())
}

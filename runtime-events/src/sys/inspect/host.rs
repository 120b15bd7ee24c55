//! The clock, the default folder and the lock, as a reader needs them.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

pub(crate) const DEFAULT_FOLDER_PREFIX: &str = "runtime-events-";

/// This user's folder of ring files.
pub fn default_folder() -> PathBuf {
    // SAFETY: it has no preconditions.
    format!("/dev/shm/{DEFAULT_FOLDER_PREFIX}{}", unsafe { libc::geteuid() }).into()
}

/// The time on the clock of the records.
pub fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is ours to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn is_locked(file: &File) -> io::Result<bool> {
    // SAFETY: the descriptor is open.
    let lock = |operation| unsafe { libc::flock(file.as_raw_fd(), operation) } == 0;
    if lock(libc::LOCK_SH | libc::LOCK_NB) {
        lock(libc::LOCK_UN);
        return Ok(false);
    }
    let error = io::Error::last_os_error();
    if error.kind() == io::ErrorKind::WouldBlock { Ok(true) } else { Err(error) }
}

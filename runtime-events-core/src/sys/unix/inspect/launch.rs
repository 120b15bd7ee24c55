//! What a reader needs to launch a program: a locked folder, and the program's end.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Creates a folder that only this user can enter. It is locked while the returned file is open.
#[cfg_attr(on_demand, inline)]
pub(crate) fn create_locked_folder(path: &Path) -> io::Result<File> {
    DirBuilder::new().mode(0o700).create(path)?;
    let folder = File::open(path)?;
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe { libc::flock(folder.as_raw_fd(), libc::LOCK_EX) };
    Ok(folder)
}

/// The free space in a file's file system, or 0 if that is unknown.
#[cfg_attr(on_demand, inline)]
pub(crate) fn free_bytes(file: &File) -> u64 {
    // SAFETY: zeros are a valid `statvfs`, which the call fills in for an open descriptor.
    unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut status);
        (status.f_bavail as u64).saturating_mul(status.f_frsize as u64)
    }
}

/// Whether a child of this process has ended. Its exit status is left for its owner to collect.
#[cfg_attr(on_demand, inline)]
pub(crate) fn has_child_ended(pid: u32) -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid `siginfo_t`, and it is valid for writes.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        // The call does not block, so it fails only if the child has already been waited for.
        libc::waitid(libc::P_PID, pid as libc::id_t, &mut info, options) != 0 || info.si_signo != 0
    }
}

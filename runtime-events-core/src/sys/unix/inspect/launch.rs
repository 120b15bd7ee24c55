//! What a reader needs to launch a program: a locked folder, and the program's end.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Child;

use crate::sys::{is_locked, size_limits};

/// Creates a folder that only this user can enter. It is locked while the returned file is open.
#[cfg_attr(on_demand, inline)]
pub(crate) fn create_locked_folder(path: &Path) -> io::Result<File> {
    DirBuilder::new().mode(0o700).create(path)?;
    let folder = File::open(path)?;
    // SAFETY: the descriptor is open, and the call touches no memory.
    unsafe { libc::flock(folder.as_raw_fd(), libc::LOCK_EX) };
    Ok(folder)
}

/// Whether it is certain that no launcher holds the folder's lock.
#[cfg_attr(on_demand, inline)]
pub(crate) fn is_folder_unlocked(path: &Path) -> bool {
    File::open(path).and_then(|folder| is_locked(&folder)).is_ok_and(|is_locked| !is_locked)
}

/// The free space in a folder's file system, or 0 if that is unknown.
#[cfg_attr(on_demand, inline)]
pub(crate) fn free_bytes(folder: &Path) -> u64 {
    let Ok(file) = File::open(folder) else { return 0 };
    // SAFETY: zeros are a valid `statvfs`, which the call fills in for an open descriptor.
    unsafe {
        let mut status: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut status);
        (status.f_bavail as u64).saturating_mul(status.f_frsize as u64)
    }
}

/// The longest file that a launched program can create, and that both it and its launcher can map
/// with room to spare. The program inherits the launcher's limits.
#[cfg_attr(on_demand, inline)]
pub(crate) fn largest_shared_file(_folder: &Path) -> u64 {
    /// How many such files should fit in the machine's address space.
    const FILES_AT_ONCE: u64 = 128;
    let [file_bytes, address_bytes] = size_limits();
    // The stack is near the top of the address space, which is as small as 512 GiB on some systems.
    let address_space = (&raw const file_bytes).addr() as u64;
    file_bytes.min(address_bytes / 8).min(address_space / FILES_AT_ONCE)
}

/// Notices the end of a child of this process. Its exit status is left for its owner to collect.
#[derive(Debug)]
pub(crate) struct ChildWatch(libc::id_t);

impl ChildWatch {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(child: &Child) -> Self {
        Self(child.id() as libc::id_t)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn has_ended(&self) -> bool {
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: zeros are a valid `siginfo_t`, and it is valid for writes.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            // The call does not block, so it fails only if the child has already been waited for.
            libc::waitid(libc::P_PID, self.0, &mut info, options) != 0 || info.si_signo != 0
        }
    }
}

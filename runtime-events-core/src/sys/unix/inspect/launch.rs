//! What a reader needs to launch a program: a locked folder, and the program's end.

pub(crate) use std::fs::remove_file;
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
#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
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
    // macOS has 47 bits, but keeps its stacks near the bottom.
    let stack = (&raw const file_bytes).addr() as u64;
    let address_space = if cfg!(target_os = "macos") { 1 << 47 } else { stack };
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
            libc::waitid(libc::P_PID, self.0, &mut info, options) != 0
                // macOS also reports a child that has only stopped, though that was not asked for.
                || matches!(info.si_code, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    use super::super::{is_running, program};
    use super::*;

    #[test]
    fn a_stopped_child_still_runs_and_a_zombie_does_not() {
        let mut cat = Command::new("cat");
        let mut child = cat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let (pid, watch) = (child.id(), ChildWatch::new(&child));
        assert_eq!(program(pid).as_deref(), Some("cat"));
        for (signal, change, has_ended) in
            [(libc::SIGSTOP, libc::WSTOPPED, false), (libc::SIGKILL, libc::WEXITED, true)]
        {
            // SAFETY: the pid is the child's until it is reaped, and zeros are a valid `siginfo_t`.
            let status = unsafe {
                libc::kill(pid as libc::pid_t, signal);
                libc::waitid(libc::P_PID, pid, &mut std::mem::zeroed(), change | libc::WNOWAIT)
            };
            assert_eq!((status, watch.has_ended(), is_running(pid)), (0, has_ended, !has_ended));
        }
        child.wait().unwrap();
        assert!(watch.has_ended());
    }
}

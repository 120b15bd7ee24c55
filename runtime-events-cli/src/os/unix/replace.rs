//! What it takes for one file to replace another.

use std::ffi::CString;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

/// Whether the entries of `folder` stand for open descriptors, as those of `/dev/fd` do.
pub fn holds_descriptors(folder: &Path) -> bool {
    folder.canonicalize().is_ok_and(|real| {
        real == Path::new("/dev/fd") || real.starts_with("/proc") && real.ends_with("fd")
    })
}

/// Prepares `to` to be renamed over `from`, by giving it the same owner and mode. Fails if `from` has
/// other names, which would keep the old content.
pub fn inherit_identity(from: &Metadata, to: &File) -> io::Result<()> {
    if from.nlink() > 1 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    fchown(to, Some(from.uid()), Some(from.gid()))?;
    to.set_permissions(from.permissions())
}

/// Gives a name to a file that was created without one. Works only on Linux's main file systems.
pub fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
    // SAFETY: both paths are NUL-terminated, and outlive the call.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

//! Paths and names for system calls, built without allocating.

use std::ffi::{CStr, OsStr};
use std::fs::Permissions;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::folder::open_folder;
use super::{check, until_nul};
use crate::sys::leak_bytes;

const MAX_PATH_BYTES: usize = 1024;

/// The name of a file or a variable, followed by a NUL.
pub(super) struct CName([u8; 256]);

/// Truncates `name` to 255 bytes, the maximum length of a file name.
pub(super) fn c_name(name: &str) -> CName {
    let mut bytes = [0; 256];
    bytes[..255].iter_mut().zip(name.bytes()).for_each(|(place, byte)| *place = byte);
    CName(bytes)
}

impl CName {
    pub(super) fn get(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

/// A folder's absolute path, which stays valid if the program changes its working directory.
#[derive(Clone, Copy)]
pub(crate) struct FolderPath(pub(super) &'static CStr);

impl FolderPath {
    /// `path` is in the encoding of `OsStr::as_encoded_bytes`. The copy is never freed.
    pub(crate) fn new(path: &[u8]) -> io::Result<Self> {
        let mut buffer = [0; MAX_PATH_BYTES];
        let len = absolute(path, &mut buffer)?;
        let path = CStr::from_bytes_with_nul(leak_bytes(&buffer[..=len])?);
        path.map(Self).map_err(|_| io::ErrorKind::InvalidInput.into())
    }

    pub(crate) fn as_bytes(self) -> &'static [u8] {
        self.0.to_bytes()
    }

    pub(crate) fn as_path(self) -> &'static Path {
        OsStr::from_bytes(self.as_bytes()).as_ref()
    }

    /// Creates each missing folder along the path, accessible only to this user.
    pub(crate) fn create_all(self) -> io::Result<()> {
        let mut ancestor = [0; MAX_PATH_BYTES];
        for (index, &byte) in self.0.to_bytes_with_nul().iter().enumerate() {
            if index > 0 && matches!(byte, b'/' | 0) {
                match create(CStr::from_bytes_until_nul(&ancestor).unwrap_or_default()) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    created => created?,
                }
            }
            ancestor[index] = byte;
        }
        Ok(())
    }
}

fn create(path: &CStr) -> io::Result<()> {
    // SAFETY: the path is a C string.
    check(unsafe { libc::mkdir(path.as_ptr(), 0o700) })?;
    // The umask may have removed some of the owner's permissions.
    _ = open_folder(path, false).and_then(|new| new.set_permissions(Permissions::from_mode(0o700)));
    Ok(())
}

/// Writes the absolute form of `path` and a NUL to the zeroed `buffer`. Returns the path's length.
fn absolute(path: &[u8], buffer: &mut [u8; MAX_PATH_BYTES]) -> io::Result<usize> {
    let mut len = 0;
    if !path.starts_with(b"/") {
        // SAFETY: the buffer is valid for the length given.
        if unsafe { libc::getcwd(buffer.as_mut_ptr().cast(), buffer.len()) }.is_null() {
            return Err(io::Error::last_os_error());
        }
        len = until_nul(buffer).len();
        if path == b"." {
            return Ok(len);
        }
        buffer[len] = b'/';
        len += 1;
    }
    let too_long = || io::Error::from_raw_os_error(libc::ENAMETOOLONG);
    let room = buffer.get_mut(len..=len + path.len()).ok_or_else(too_long)?;
    room[..path.len()].copy_from_slice(path);
    room[path.len()] = 0;
    Ok(len + path.len())
}

//! Paths for system calls, built without allocating.

use std::path::Path;
use std::{io, ptr};

use windows_sys::Win32::Storage::FileSystem::{CreateDirectoryW, GetFullPathNameW};

use crate::sys::leak_bytes;
use crate::sys::windows::check;
use crate::sys::windows::security::with_private_attributes;
use crate::sys::windows::wide::{MAX_UNITS, Narrow, WideText};

/// A folder's absolute path, which stays valid if the program changes its working directory.
#[derive(Clone, Copy)]
pub(crate) struct FolderPath(&'static str);

impl FolderPath {
    /// `path` is in the encoding of `OsStr::as_encoded_bytes`. The copy is never freed.
    pub(crate) fn new(path: &[u8]) -> io::Result<Self> {
        let path = std::str::from_utf8(path).ok().filter(|path| !path.contains('\0'));
        let path = WideText::new(path.ok_or(io::ErrorKind::InvalidInput)?)?;
        // SAFETY: the path ends with a NUL, and the buffer has the size given.
        let absolute = WideText::filled_by(|buffer, size| unsafe {
            GetFullPathNameW(path.as_ptr(), size, buffer, ptr::null_mut())
        })?;
        let bytes = leak_bytes(Narrow(absolute.units()).encode(&mut [0; 3 * MAX_UNITS]))?;
        Ok(Self(std::str::from_utf8(bytes).unwrap_or_default()))
    }

    pub(crate) fn as_bytes(self) -> &'static [u8] {
        self.0.as_bytes()
    }

    pub(crate) fn as_path(self) -> &'static Path {
        self.0.as_ref()
    }

    /// The path of an entry of this folder, or of the folder itself for an empty `name`.
    pub(super) fn join(self, name: &str) -> io::Result<WideText> {
        join(self.0, name)
    }

    /// Creates each missing folder along the path, accessible only to this user.
    pub(crate) fn create_all(self) -> io::Result<()> {
        let path = self.0.trim_end_matches('\\');
        for (end, _) in path.match_indices('\\') {
            // A drive or a share cannot be created. Any other failure makes the last step fail too.
            _ = create_private_folder(&path[..end]);
        }
        create_private_folder(path).or_else(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Ok(()),
            _ => Err(error),
        })
    }
}

fn join(folder: &str, name: &str) -> io::Result<WideText> {
    let folder = folder.trim_end_matches('\\');
    // The prefix lifts the limit of 260 characters.
    match folder.strip_prefix(r"\\") {
        None => WideText::new(format_args!(r"\\?\{folder}\{name}")),
        Some(rest) if rest.starts_with(['?', '.']) => {
            WideText::new(format_args!(r"{folder}\{name}"))
        }
        Some(share) => WideText::new(format_args!(r"\\?\UNC\{share}\{name}")),
    }
}

/// `path` must be absolute, with no `.` or `..` in it.
pub(in crate::sys::windows) fn create_private_folder(path: &str) -> io::Result<()> {
    let path = join(path, "")?;
    // SAFETY: the path ends with a NUL, and the attributes are valid.
    with_private_attributes(|private| check(unsafe { CreateDirectoryW(path.as_ptr(), private) }))
}

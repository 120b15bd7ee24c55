//! The ring file's folder: making it, and naming a file in it.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, ErrorKind};

use super::dead_files;
use super::start_error::StartError;
use crate::format::file::EXTENSION;
use crate::sys::{self, Folder};
use crate::text::FixedText;

const MAX_PATH_BYTES: usize = 1024;
/// How many files one pid may have.
const MAX_COPIES: u32 = 10_000;
pub(crate) const TEMPORARY_ENDING: &str = ".events-new";

/// A file's name, with its NUL.
#[derive(Clone, Copy)]
pub(crate) struct FileName(FixedText<48>);

impl FileName {
    pub(crate) fn of(pid: u32, copy: u32) -> Self {
        match copy {
            0 => Self::new(format_args!("{pid}.{EXTENSION}")),
            _ => Self::new(format_args!("{pid}.{copy}.{EXTENSION}")),
        }
    }

    pub(crate) fn new(name: impl std::fmt::Display) -> Self {
        Self(FixedText::shortened(format_args!("{name}\0")))
    }

    pub(crate) fn as_str(&self) -> &str {
        self.0.as_str().trim_end_matches('\0')
    }

    pub(crate) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(self.0.as_str().as_bytes()).unwrap_or_default()
    }
}

pub(crate) struct RingFolder {
    folder: Folder,
    /// Absolute, so that it still holds when the program has changed its working folder.
    pub(crate) path: &'static CStr,
}

impl RingFolder {
    /// Opens `chosen` or the default folder, making it if it is missing.
    #[inline(never)]
    pub(crate) fn open(chosen: Option<&[u8]>) -> Result<Self, StartError<'_>> {
        let default = sys::default_folder_text();
        let mut buffer = [0; MAX_PATH_BYTES];
        let unusable = |error| StartError::Folder {
            operation: "use the folder",
            folder: chosen.unwrap_or_default(),
            error,
        };
        let len = absolute(chosen.unwrap_or(default.as_str().as_bytes()), &mut buffer)
            .map_err(unusable)?;
        let path = sys::leak_bytes(&buffer[..=len]).map_err(unusable)?;
        let path = CStr::from_bytes_with_nul(path)
            .map_err(|_| unusable(ErrorKind::InvalidInput.into()))?;
        let failed = |operation| {
            move |error| StartError::Folder { operation, folder: path.to_bytes(), error }
        };
        let not_ours = StartError::FolderNotOurs { folder: path.to_bytes() };
        let opened = match Folder::open(path, chosen.is_some()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                create_all(&mut buffer[..=len]).map_err(failed("create the folder"))?;
                Folder::open(path, chosen.is_some())
            }
            opened => opened,
        };
        match opened {
            Ok(folder) if chosen.is_some() || folder.is_private() => Ok(Self { folder, path }),
            Ok(_) => Err(not_ours),
            Err(error)
                if chosen.is_none()
                    && matches!(
                        error.kind(),
                        ErrorKind::NotADirectory | ErrorKind::PermissionDenied
                    ) =>
            {
                Err(not_ours)
            }
            Err(error) => Err(failed("open the folder")(error)),
        }
    }

    pub(crate) fn failure(&self, operation: &'static str, error: io::Error) -> StartError<'static> {
        StartError::Folder { operation, folder: self.path.to_bytes(), error }
    }

    pub(crate) fn capacity(&self) -> Option<u64> {
        self.folder.capacity()
    }

    pub(crate) fn remove(&self, name: FileName) {
        self.folder.remove(name.as_c_str());
    }

    pub(crate) fn create_temporary(&self) -> Result<(FileName, File), StartError<'static>> {
        let mut attempts = 0;
        loop {
            let name = FileName::new(format_args!(
                ".{:x}-{:x}{TEMPORARY_ENDING}",
                sys::thread_id(),
                sys::monotonic_ns()
            ));
            match self.folder.create_file(name.as_c_str()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && attempts < 8 => {
                    attempts += 1
                }
                created => {
                    return created
                        .map(|file| (name, file))
                        .map_err(|error| self.failure("create a file in", error));
                }
            }
        }
    }

    /// Renames `temporary` to `<pid>.events`, or beside a live file to `<pid>.<n>.events`, and
    /// returns `n`.
    pub(crate) fn name_for(&self, pid: u32, temporary: FileName) -> Option<u32> {
        let plain = FileName::of(pid, 0);
        dead_files::if_dead(&self.folder, plain, |_| _ = self.rename_to_free(plain, pid, 1));
        self.rename_to_free(temporary, pid, 0)
    }

    fn rename_to_free(&self, from: FileName, pid: u32, first_copy: u32) -> Option<u32> {
        for copy in first_copy..MAX_COPIES {
            match self.folder.rename(from.as_c_str(), FileName::of(pid, copy).as_c_str()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                renamed => return renamed.ok().map(|()| copy),
            }
        }
        None
    }

    pub(crate) fn prune(&self) {
        dead_files::prune(&self.folder);
    }
}

/// Writes `path` into the zeroed `buffer` as an absolute one with a NUL, and returns its length.
fn absolute(path: &[u8], buffer: &mut [u8; MAX_PATH_BYTES]) -> io::Result<usize> {
    let mut len = 0;
    if !path.starts_with(b"/") {
        len = sys::working_folder(buffer)?.len();
        if path == b"." {
            return Ok(len);
        }
        buffer[len] = b'/';
        len += 1;
    }
    let room = buffer.get_mut(len..=len + path.len()).ok_or_else(sys::path_too_long)?;
    room[..path.len()].copy_from_slice(path);
    room[path.len()] = 0;
    Ok(len + path.len())
}

/// Makes each folder along `path`, which ends in a NUL.
fn create_all(path: &mut [u8]) -> io::Result<()> {
    for end in 1..path.len() {
        if matches!(path[end], b'/' | 0) {
            let separator = std::mem::replace(&mut path[end], 0);
            let created = Folder::create(CStr::from_bytes_until_nul(path).unwrap_or_default());
            path[end] = separator;
            created.or_else(|error| {
                if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
            })?;
        }
    }
    Ok(())
}

//! Opens or creates the ring file's folder, and names files in it.

use std::fs::File;
use std::io::{self, ErrorKind};

use super::dead_files;
use super::start_error::StartError;
use crate::format::file::EXTENSION;
use crate::sys::{self, Folder, FolderPath};
use crate::text::FixedText;

/// Further files of one pid get scattered numbers, so that finding a free one takes few tries.
const NUMBERED_IN_ORDER: u32 = 128;
const MAX_TRIES: u32 = 2 * NUMBERED_IN_ORDER;
const MAX_COPY: u32 = 999_999_999;
pub(crate) const TEMPORARY_SUFFIX: &str = ".events-new";

pub(super) type FileName = FixedText<48>;

/// `<pid>.events`, or `<pid>.<copy>.events`.
pub(super) fn file_name(pid: u32, copy: u32) -> FileName {
    match copy {
        0 => FileName::shortened(format_args!("{pid}.{EXTENSION}")),
        _ => FileName::shortened(format_args!("{pid}.{copy}.{EXTENSION}")),
    }
}

pub(crate) struct RingFolder {
    pub(super) handle: Folder,
    pub(crate) path: FolderPath,
}

impl RingFolder {
    /// Opens `chosen`, or else the default folder, creating it if it is missing.
    #[inline(never)]
    pub(crate) fn open(chosen: Option<&[u8]>) -> Result<Self, StartError<'_>> {
        let default = sys::default_folder_text();
        let folder = chosen.unwrap_or_default();
        let unusable = |error| StartError::Folder { operation: "use the folder", folder, error };
        let path =
            FolderPath::new(chosen.unwrap_or(default.as_str().as_bytes())).map_err(unusable)?;
        let failed = |operation| {
            move |error| StartError::Folder { operation, folder: path.as_bytes(), error }
        };
        let not_private = StartError::FolderNotPrivate { folder: path.as_bytes() };
        let opened = match Folder::open(path, chosen.is_some()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                path.create_all().map_err(failed("create the folder"))?;
                Folder::open(path, chosen.is_some())
            }
            opened => opened,
        };
        match opened {
            Ok(handle) if chosen.is_some() || handle.is_private() => Ok(Self { handle, path }),
            Ok(_) => Err(not_private),
            Err(error) => Err(match (chosen, error.kind()) {
                (None, ErrorKind::NotADirectory | ErrorKind::PermissionDenied) => not_private,
                _ => failed("open the folder")(error),
            }),
        }
    }

    pub(crate) fn failure(&self, operation: &'static str, error: io::Error) -> StartError<'static> {
        StartError::Folder { operation, folder: self.path.as_bytes(), error }
    }

    pub(crate) fn create_temporary(&self) -> Result<(FileName, File), StartError<'static>> {
        let mut retries = 0;
        loop {
            let (tid, now_ns) = (sys::thread_id(), sys::monotonic_ns());
            let name = FileName::shortened(format_args!(".{tid:x}-{now_ns:x}{TEMPORARY_SUFFIX}"));
            match self.handle.create_file(name.as_str()) {
                Ok(file) => return Ok((name, file)),
                Err(error) if error.kind() == ErrorKind::AlreadyExists && retries < 8 => {
                    retries += 1
                }
                Err(error) => return Err(self.failure("create a file in", error)),
            }
        }
    }

    /// Renames `temporary` to `<pid>.events` and returns 0. If a live file has that name, uses
    /// `<pid>.<n>.events` and returns `n`.
    pub(crate) fn publish(&self, pid: u32, temporary: FileName) -> Option<u32> {
        let plain = file_name(pid, 0);
        dead_files::if_dead(&self.handle, plain, |_| _ = self.rename_to_unused(plain, pid, 1));
        self.rename_to_unused(temporary, pid, 0)
    }

    fn rename_to_unused(&self, from: FileName, pid: u32, first_copy: u32) -> Option<u32> {
        let seed = sys::monotonic_ns();
        for step in first_copy..MAX_TRIES {
            let scattered = dead_files::scatter(seed, step.into()) % MAX_COPY;
            let copy = if step < NUMBERED_IN_ORDER { step } else { scattered.max(step) };
            match self.handle.rename(from.as_str(), file_name(pid, copy).as_str()) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                renamed => return renamed.ok().map(|()| copy),
            }
        }
        None
    }
}

//! The ring file's folder: making it, and naming a file in it.

use std::fs::File;
use std::io::{self, ErrorKind};

use super::dead_files;
use super::start_error::StartError;
use crate::format::file::EXTENSION;
use crate::sys::{self, Folder, FolderPath};
use crate::text::FixedText;

/// How many files one pid may have.
const MAX_COPIES: u32 = 10_000;
pub(crate) const TEMPORARY_ENDING: &str = ".events-new";

pub(super) type FileName = FixedText<48>;

/// `<pid>.events`, or `<pid>.<copy>.events`.
pub(super) fn file_name(pid: u32, copy: u32) -> FileName {
    match copy {
        0 => FileName::shortened(format_args!("{pid}.{EXTENSION}")),
        _ => FileName::shortened(format_args!("{pid}.{copy}.{EXTENSION}")),
    }
}

pub(crate) struct RingFolder {
    folder: Folder,
    pub(crate) path: FolderPath,
}

impl RingFolder {
    /// Opens `chosen` or the default folder, making it if it is missing.
    #[inline(never)]
    pub(crate) fn open(chosen: Option<&[u8]>) -> Result<Self, StartError<'_>> {
        let default = sys::default_folder_text();
        let unusable = |error| StartError::Folder {
            operation: "use the folder",
            folder: chosen.unwrap_or_default(),
            error,
        };
        let path =
            FolderPath::new(chosen.unwrap_or(default.as_str().as_bytes())).map_err(unusable)?;
        let failed = |operation| {
            move |error| StartError::Folder { operation, folder: path.as_bytes(), error }
        };
        let not_ours = StartError::FolderNotOurs { folder: path.as_bytes() };
        let opened = match Folder::open(path, chosen.is_some()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                path.create_all().map_err(failed("create the folder"))?;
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
        StartError::Folder { operation, folder: self.path.as_bytes(), error }
    }

    pub(crate) fn capacity(&self) -> Option<u64> {
        self.folder.capacity()
    }

    pub(crate) fn remove(&self, name: FileName) {
        self.folder.remove(name.as_str());
    }

    pub(crate) fn create_temporary(&self) -> Result<(FileName, File), StartError<'static>> {
        let mut attempts = 0;
        loop {
            let name = FileName::shortened(format_args!(
                ".{:x}-{:x}{TEMPORARY_ENDING}",
                sys::thread_id(),
                sys::monotonic_ns()
            ));
            match self.folder.create_file(name.as_str()) {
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
        let plain = file_name(pid, 0);
        dead_files::if_dead(&self.folder, plain, |_| _ = self.rename_to_free(plain, pid, 1));
        self.rename_to_free(temporary, pid, 0)
    }

    fn rename_to_free(&self, from: FileName, pid: u32, first_copy: u32) -> Option<u32> {
        for copy in first_copy..MAX_COPIES {
            match self.folder.rename(from.as_str(), file_name(pid, copy).as_str()) {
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

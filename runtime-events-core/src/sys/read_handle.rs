//! Access to a file that a reader has opened, even if it reads more files than it may keep open.

use std::fs::File;
use std::io;
use std::path::{self, Path, PathBuf};

use super::{FileId, inspect};

#[derive(Debug)]
pub(crate) enum ReadHandle {
    Open(File),
    /// Descriptors were scarce, so the file is opened again for each use.
    Closed(PathBuf, FileId),
}

impl ReadHandle {
    /// `file` must have been opened from `path`.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(path: &Path, file: File) -> Self {
        let closed = || Some(Self::Closed(path::absolute(path).ok()?, FileId::of(&file)?));
        inspect::are_descriptors_scarce(&file).then(closed).flatten().unwrap_or(Self::Open(file))
    }

    /// Fails with `NotFound` if the file was closed, and its path no longer leads to it.
    pub(crate) fn with<T>(&self, action: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match self {
            Self::Open(file) => action(file),
            Self::Closed(path, id) => {
                let file = inspect::open(path, false)?;
                let is_same = FileId::of(&file) == Some(*id);
                if is_same { action(&file) } else { Err(io::ErrorKind::NotFound.into()) }
            }
        }
    }
}

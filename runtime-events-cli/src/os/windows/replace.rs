//! What it takes for one file to replace another.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;

/// No folder stands for open handles.
pub fn holds_descriptors(_folder: &Path) -> bool {
    false
}

/// Always fails, so that the result is copied into the earlier file. A rename would lose that file's
/// access control list, and may be refused while any process has the file open.
pub fn inherit_identity(_from: &Metadata, _to: &File) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// Always fails: a temporary file is marked for deletion, and cannot be given another name.
pub fn link_unnamed(_file: &File, _path: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

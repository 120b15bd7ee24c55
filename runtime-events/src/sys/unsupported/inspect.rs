//! Where nothing records, files copied from elsewhere can still be read.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use crate::sys::FileId;

pub(crate) fn open(path: &Path, writable: bool) -> io::Result<File> {
    File::options().read(true).write(writable).open(path)
}

pub(crate) fn file_id(_: &Metadata) -> Option<FileId> {
    None
}

pub(crate) fn is_on_disk(_: &File) -> bool {
    false
}

pub(crate) fn is_running(_pid: u32) -> bool {
    false
}

pub(crate) fn may_write(_pid: u32, _: &File) -> bool {
    false
}

pub(crate) fn program(_pid: u32) -> Option<String> {
    None
}

pub(crate) fn ring_files(_pid: u32) -> io::Result<Vec<PathBuf>> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Does nothing: this system does not let a mapped file be truncated.
pub fn survive_truncation() {}

#[derive(Debug)]
pub(crate) struct FaultWatch;

impl FaultWatch {
    pub(crate) fn new(_: &[AtomicU64]) -> Self {
        Self
    }

    pub(crate) fn is_guarded(&self) -> bool {
        true
    }

    pub(crate) fn fault_offset(&self) -> Option<usize> {
        None
    }
}

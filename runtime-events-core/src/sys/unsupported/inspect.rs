//! Systems other than Unix cannot inspect processes, but can read files copied from elsewhere.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use crate::sys::FileId;

pub fn open(path: &Path, writable: bool) -> io::Result<File> {
    File::options().read(true).write(writable).open(path)
}

pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    std::str::from_utf8(bytes).ok().map(Path::new)
}

stubs! { Default::default();
    pub(crate) fn file_id(&Metadata) -> Option<FileId>;
    pub(crate) fn are_descriptors_scarce(&File) -> bool;
    pub(crate) fn is_on_disk(&File) -> bool;
    pub(crate) fn is_running(u32) -> bool;
    pub(crate) fn may_write(u32, Option<FileId>) -> bool;
    pub(crate) fn removed_ring_files(&dyn Fn(&Path) -> bool) -> Vec<PathBuf>;
    pub(crate) fn program(u32) -> Option<String>;
    pub(crate) fn free_bytes(&File) -> u64;
    pub(crate) fn has_child_ended(u32) -> bool;
    pub(crate) fn start_ticks(u32) -> Option<u64>;
    pub(crate) fn find_descendant(&[u8], u64, u32) -> Option<u32>;
}

pub(crate) fn create_locked_folder(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn ring_files(_pid: u32) -> io::Result<Vec<PathBuf>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn writer_of(_file: FileId, _own_pid: u32) -> io::Result<u32> {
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

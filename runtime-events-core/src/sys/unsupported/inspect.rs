//! These systems cannot inspect processes, but can read files copied from elsewhere.

use std::fs::File;
pub(crate) use std::fs::remove_file;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;

use crate::sys::FileId;
pub use crate::sys::non_unix::*;

pub fn open(path: &Path, writable: bool) -> io::Result<File> {
    File::options().read(true).write(writable).open(path)
}

impl FileId {
    stubs! { None;
        pub fn of(&File) -> Option<Self>;
        pub fn at(&Path) -> Option<Self>;
    }
}

stubs! { Default::default();
    pub fn stored_bytes(&Path) -> Option<u64>;
    pub(crate) fn are_descriptors_scarce(&File) -> bool;
    pub(crate) fn is_on_disk(&File) -> bool;
    pub(crate) fn is_running(u32) -> bool;
    pub(crate) fn may_write(u32, Option<FileId>) -> bool;
    pub(crate) fn removed_ring_files(&dyn Fn(&Path) -> bool) -> Vec<PathBuf>;
    pub(crate) fn program(u32) -> Option<String>;
    pub(crate) fn is_folder_unlocked(&Path) -> bool;
    pub(crate) fn free_bytes(&Path) -> u64;
    pub(crate) fn largest_shared_file(&Path) -> u64;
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

#[derive(Debug)]
pub(crate) struct ChildWatch;

impl ChildWatch {
    pub(crate) fn new(_: &Child) -> Self {
        Self
    }

    pub(crate) fn has_ended(&self) -> bool {
        false
    }
}

//! Finds a program to launch, and measures it afterwards.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::memory::peak_memory_of_children;

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// The name to give `Command`, so that it runs the program that a shell would.
pub fn runnable_name(name: &OsStr) -> OsString {
    name.into()
}

/// The peak resident memory of the launched program, once it has ended. A child's peak starts from
/// `own_bytes`, which was `rte`'s at the launch, so only a higher one is the program's.
pub fn peak_memory_at_exit(_pid: u32, own_bytes: u64) -> Option<u64> {
    Some(peak_memory_of_children()).filter(|&bytes| bytes > own_bytes)
}

//! System calls that the tests make in their child processes, one file a platform.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(windows)]
mod windows;

use std::fs;
use std::path::Path;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(windows)]
pub use windows::*;

/// The sorted file names in a folder. Empty if the folder does not exist.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The bytes of storage that a sparse file occupies.
pub fn stored_bytes(path: &Path) -> u64 {
    runtime_events::tools::stored_bytes(path).unwrap()
}

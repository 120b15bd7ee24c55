//! Linux and macOS. What the recorder calls here takes no lock and does not allocate.

mod clock;
mod folder;
mod hooks;
mod link_section;
mod locked_file;
mod memory;
mod path;
mod process;

pub use clock::monotonic_ns;
pub(crate) use clock::{is_counter_trusted, thread_usage, ticks};
pub(crate) use folder::Folder;
pub(crate) use hooks::*;
pub(crate) use link_section::link_section;
pub(crate) use locked_file::{LockedFile, is_locked, reopen};
pub(crate) use memory::*;
pub(crate) use path::FolderPath;
use path::c_name;
pub use process::uncancelled;
pub(crate) use process::*;

/// Turns the -1 of a failed system call into its error.
fn check<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

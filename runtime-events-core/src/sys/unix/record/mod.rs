//! Recording on Linux and macOS. Nothing that a probe calls here takes a lock or allocates, except
//! that macOS calls `malloc` for a thread's first probe and to list a folder.

mod clock;
mod folder;
mod hooks;
mod link_section;
mod locked_file;
mod path;
mod process;
mod thread_name;

pub use {clock::*, process::*};
pub(crate) use {folder::*, hooks::*, link_section::*, locked_file::*, path::*, thread_name::*};

/// Converts a system call's return value of -1 into the error in `errno`.
fn check<T: PartialEq + From<i8>>(result: T) -> std::io::Result<T> {
    if result == T::from(-1) { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

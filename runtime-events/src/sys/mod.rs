//! All platform code.

mod copy;
pub(crate) mod inspect;
mod mapping;

pub(crate) use copy::append_words;
pub(crate) use mapping::Mapping;

#[cfg(recording)]
mod unix;
#[cfg(not(recording))]
mod unsupported;

#[cfg(recording)]
use unix as platform;
#[cfg(not(recording))]
use unsupported as platform;

pub(crate) use platform::*;
pub use platform::{monotonic_ns, uncancelled};

/// Where every user's default folder lies.
pub const DEFAULT_FOLDER_PARENT: &str = if cfg!(target_os = "linux") { "/dev/shm" } else { "/tmp" };
/// A default folder's name is this and the user's id.
pub const DEFAULT_FOLDER_PREFIX: &str = "runtime-events-";

/// This user's default folder.
#[must_use]
pub fn default_folder() -> std::path::PathBuf {
    default_folder_text().as_str().into()
}

pub(crate) fn default_folder_text() -> crate::text::FixedText<64> {
    crate::text::FixedText::shortened(format_args!(
        "{DEFAULT_FOLDER_PARENT}/{DEFAULT_FOLDER_PREFIX}{}",
        user_id()
    ))
}

/// The path that these bytes spell.
pub(crate) fn path_of(bytes: &[u8]) -> std::path::PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(bytes).into_owned().into();
}

/// A function for the C library to call. As a type, it needs no storage.
pub(crate) trait Callback {
    fn call();
}

/// Why this code is about to stop running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The process exits, with this status if the C library tells.
    Process(Option<u8>),
    /// The library that holds it is being unloaded.
    Unload,
}

/// What happens at the turning points of the process.
pub(crate) trait ProcessHooks {
    fn at_exit(exit: Exit);
    fn after_fork_in_parent();
    fn after_fork_in_child();
}

/// A file that was found in the ring file's folder.
pub(crate) struct Occupant {
    pub(crate) file: std::fs::File,
    pub(crate) inode: u64,
    /// The storage that it takes, which is less than its length.
    pub(crate) bytes: u64,
    pub(crate) modified: std::time::SystemTime,
}

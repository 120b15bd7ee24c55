//! All platform code.

pub(crate) mod inspect;
mod mapping;

pub(crate) use mapping::Mapping;

#[cfg(recording)]
mod unix;
#[cfg(not(recording))]
mod unsupported;

#[cfg(recording)]
use unix as platform;
#[cfg(not(recording))]
use unsupported as platform;

pub use platform::monotonic_ns;
pub(crate) use platform::*;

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

/// What happens at the turning points of the process.
pub(crate) trait ProcessHooks {
    /// Also runs when the library that holds this code is unloaded.
    fn at_exit(status: Option<u8>);
    fn after_fork_in_parent();
    fn after_fork_in_child();
}

/// A file that was found in the ring file's folder.
pub(crate) struct Occupant {
    pub(crate) is_live: bool,
    /// The storage that it takes, which is less than its length.
    pub(crate) bytes: u64,
    pub(crate) modified: std::time::SystemTime,
}

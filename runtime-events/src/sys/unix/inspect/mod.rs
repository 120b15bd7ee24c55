//! What a reader asks of the system about other processes and their files.

#[cfg(unix)]
mod faults;
#[cfg(unix)]
mod procfs;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
mod unsupported;

#[cfg(unix)]
pub use faults::*;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(not(unix))]
pub use unsupported::*;

/// Tells files apart, whatever their paths. The time guards against a reused inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    device: u64,
    inode: u64,
    created: Option<std::time::SystemTime>,
}

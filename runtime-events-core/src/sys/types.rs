//! The types that every platform shares.

/// A function for the system to call. Passing it as a type avoids having to store a pointer.
pub(crate) trait Callback {
    fn call();
}

/// Why this code is about to stop running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    /// The process is exiting, with this status if the system provides it.
    Process(Option<u8>),
    /// The shared library that contains this code is being unloaded.
    Unload,
}

/// The handlers for process exit and `fork`.
pub(crate) trait ProcessHooks {
    fn at_exit(exit: Exit);
    fn after_fork_in_parent();
    fn after_fork_in_child();
}

/// A regular file that this user owns, in the ring file's folder.
pub(crate) struct OwnedFile {
    pub(crate) file: std::fs::File,
    /// Identifies the file within its file system.
    pub(crate) id: u64,
    /// The storage that the file occupies. For a sparse file this is less than its length.
    pub(crate) bytes: u64,
    pub(crate) modified: std::time::SystemTime,
}

/// Identifies a file regardless of its path. The creation time guards against a reused inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub(super) device: u64,
    pub(super) inode: u64,
    pub(super) created: Option<std::time::SystemTime>,
}

/// A type for which all zeros are a valid value.
///
/// # Safety
///
/// That must be true of every field.
pub(crate) unsafe trait Zeroed {}

// SAFETY: any bits are a valid atomic.
unsafe impl Zeroed for std::sync::atomic::AtomicU8 {}
// SAFETY: as above.
unsafe impl Zeroed for std::sync::atomic::AtomicU64 {}

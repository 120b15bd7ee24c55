//! The types that every platform shares.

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

/// One of this user's files in the ring file's folder.
pub(crate) struct OwnedFile {
    pub(crate) file: std::fs::File,
    /// Identifies the file within its file system.
    pub(crate) id: u64,
    /// The storage that it takes, which is less than its length.
    pub(crate) bytes: u64,
    pub(crate) modified: std::time::SystemTime,
}

/// Tells files apart, whatever their paths. The time guards against a reused inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub(super) device: u64,
    pub(super) inode: u64,
    pub(super) created: Option<std::time::SystemTime>,
}

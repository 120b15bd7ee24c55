//! Any Unix can read ring files; 64-bit Linux and macOS can also record.

pub(super) mod default_folder;
pub(crate) mod inspect;
#[cfg(recording)]
pub(super) mod record;

//! Any Unix can read ring files; 64-bit Linux and macOS can also record.

pub(crate) mod inspect;
#[cfg(recording)]
pub(super) mod record;

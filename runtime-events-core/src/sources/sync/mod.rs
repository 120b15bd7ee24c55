//! Locks with the standard library's API, which record when a thread has to wait.
//!
//! ```
//! use runtime_events::sources::sync::Mutex;
//!
//! static STOCK: Mutex<u32> = Mutex::new(10);
//! *STOCK.lock().unwrap() -= 1;
//! ```
//!
//! The guards are the standard library's own, so they work with [`Condvar`](std::sync::Condvar). A
//! `Condvar` reacquires the lock without going through this wrapper: that wait is not recorded, and
//! threads that then wait for the lock report the previous holder.

mod contention;
mod locks;
mod slots;

pub use events::{Access, Handover, Tag, Wait};
pub use locks::{Mutex, RwLock};
#[doc(no_inline)]
pub use std::sync::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};

#[crate::events(crate = crate)]
mod events {
    use crate::{EventPayload, event};

    /// A span that covers a thread's wait for a contended lock.
    #[event("sync.wait", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Wait<'a> {
        /// The file in which the lock was created.
        pub file: &'a str,
        /// The line on which the lock was created.
        pub line: u32,
        /// The lock's address, which distinguishes locks created on the same line.
        pub lock: u64,
        /// The kind of access that the thread requested.
        pub access: Access,
        /// The id of the thread that took the lock last.
        pub holder: Option<u32>,
        /// Whether `holder` took a read lock. If so, other readers may hold the lock instead by now.
        pub shared: bool,
    }

    /// This thread took over a lock for which others are still waiting. Carries [`Wait::lock`].
    #[event("sync.handover", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Handover(pub u64);

    /// How a lock is taken.
    #[derive(EventPayload, Clone, Copy, Debug, PartialEq, Eq)]
    #[payload(crate = crate)]
    #[non_exhaustive]
    pub enum Access {
        /// [`Mutex::lock`](super::Mutex::lock).
        Lock,
        /// [`RwLock::read`](super::RwLock::read).
        Read,
        /// [`RwLock::write`](super::RwLock::write).
        Write,
    }
}

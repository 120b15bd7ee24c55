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
mod mutex;
mod rw_lock;

pub use events::{Access, Handover, Tag, Wait};
pub use mutex::Mutex;
pub use rw_lock::RwLock;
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

/// The API that [`Mutex`] and [`RwLock`] share: everything but the locking methods.
macro_rules! lock_basics {
    ($lock:ident) => {
        impl<T> $lock<T> {
            /// Creates an unlocked lock. Records identify it by the source location of this call.
            #[must_use]
            #[track_caller]
            pub const fn new(value: T) -> Self {
                Self { contention: Contention::new(), inner: std::sync::$lock::new(value) }
            }

            /// Consumes the lock and returns its value.
            ///
            /// # Errors
            ///
            /// Fails if the lock is poisoned. The error contains the value.
            pub fn into_inner(self) -> LockResult<T> {
                self.inner.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// Borrows the value mutably. This needs no locking, since the borrow is exclusive.
            ///
            /// # Errors
            ///
            /// Fails if the lock is poisoned. The error contains the reference.
            pub fn get_mut(&mut self) -> LockResult<&mut T> {
                self.inner.get_mut()
            }

            /// Whether a thread panicked while it held the lock exclusively.
            pub fn is_poisoned(&self) -> bool {
                self.inner.is_poisoned()
            }

            /// Marks the lock as no longer poisoned.
            pub fn clear_poison(&self) {
                self.inner.clear_poison();
            }
        }

        impl<T: Default> Default for $lock<T> {
            #[track_caller]
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            #[track_caller]
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + std::fmt::Debug> std::fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }
    };
}
use lock_basics;

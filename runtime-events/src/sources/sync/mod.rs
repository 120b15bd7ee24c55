//! Locks with the standard library's API, which record when a thread has to wait.
//!
//! ```
//! use runtime_events::sources::sync::Mutex;
//!
//! static STOCK: Mutex<u32> = Mutex::new(10);
//! *STOCK.lock().unwrap() -= 1;
//! ```
//!
//! The guards are the standard library's own, so they work with its [`Condvar`](std::sync::Condvar).
//! A `Condvar` takes the lock back unseen: that wait is not recorded, and others who then wait name
//! the holder before.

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

    /// A span from the attempt that found a lock taken until the thread holds it.
    #[event("sync.wait", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Wait<'a> {
        /// The file in which the lock was made.
        pub file: &'a str,
        /// The line on which it was made.
        pub line: u32,
        /// Its address, which tells apart locks that one line made.
        pub lock: u64,
        /// What the thread asked for.
        pub access: Access,
        /// The id of the thread that took the lock last.
        pub holder: Option<u32>,
        /// Whether `holder` took it to read. If so it may have left, and other readers may hold it.
        pub shared: bool,
    }

    /// This thread took a lock from another while others wait for it. The value is [`Wait::lock`].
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

/// What [`Mutex`] and [`RwLock`] have in common: all but the ways to take them.
macro_rules! lock_basics {
    ($lock:ident) => {
        impl<T> $lock<T> {
            /// Makes an unlocked lock. Records name it by the place of this call.
            #[must_use]
            #[track_caller]
            pub const fn new(value: T) -> Self {
                Self { contention: Contention::new(), inner: std::sync::$lock::new(value) }
            }

            /// Gives up the lock for its value.
            ///
            /// # Errors
            ///
            /// If the lock is poisoned. The error holds the value.
            pub fn into_inner(self) -> LockResult<T> {
                self.inner.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// The value, which an exclusive borrow can reach without locking.
            ///
            /// # Errors
            ///
            /// If the lock is poisoned. The error holds the reference.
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

//! The instrumented mutex and reader-writer lock.

use std::sync::{LockResult, MutexGuard, RwLockReadGuard, RwLockWriteGuard, TryLockResult};

use super::Access;
use super::contention::Contention;

/// Declares a wrapper of the standard lock of this name, with everything but its locking methods.
macro_rules! declare_lock {
    ($lock:ident) => {
        #[doc = concat!("A [`std::sync::", stringify!($lock), "`] that records each")]
        /// [`Wait`](super::Wait) for it.
        pub struct $lock<T: ?Sized> {
            contention: Contention,
            inner: std::sync::$lock<T>,
        }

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

declare_lock!(Mutex);
declare_lock!(RwLock);

impl<T: ?Sized> Mutex<T> {
    /// Takes the lock, blocking while another thread holds it.
    ///
    /// # Errors
    ///
    /// Fails if the lock is poisoned. The error contains the guard.
    #[inline]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        self.contention.take(Access::Lock, || self.inner.try_lock(), || self.inner.lock())
    }

    /// Takes the lock if it is free.
    ///
    /// # Errors
    ///
    /// Fails if the lock is held or poisoned.
    #[inline]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        self.contention.track(Access::Lock, self.inner.try_lock())
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Takes a read lock, blocking while a writer holds the lock or has priority.
    ///
    /// # Errors
    ///
    /// Fails if the lock is poisoned. The error contains the guard.
    #[inline]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        self.contention.take(Access::Read, || self.inner.try_read(), || self.inner.read())
    }

    /// Takes a read lock if that is possible without blocking.
    ///
    /// # Errors
    ///
    /// Fails if taking a read lock would block, or if the lock is poisoned.
    #[inline]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        self.contention.track(Access::Read, self.inner.try_read())
    }

    /// Takes the write lock, blocking while any thread holds the lock.
    ///
    /// # Errors
    ///
    /// Fails if the lock is poisoned. The error contains the guard.
    #[inline]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        self.contention.take(Access::Write, || self.inner.try_write(), || self.inner.write())
    }

    /// Takes the write lock if the lock is free.
    ///
    /// # Errors
    ///
    /// Fails if the lock is held or poisoned.
    #[inline]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        self.contention.track(Access::Write, self.inner.try_write())
    }
}

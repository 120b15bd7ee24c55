//! The instrumented reader-writer lock.

use std::sync::{LockResult, RwLockReadGuard, RwLockWriteGuard, TryLockResult};

use super::Access;
use super::contention::Contention;

/// A [`std::sync::RwLock`] that records each [`Wait`](super::Wait) for it.
pub struct RwLock<T: ?Sized> {
    contention: Contention,
    inner: std::sync::RwLock<T>,
}

super::lock_basics!(RwLock);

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

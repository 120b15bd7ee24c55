//! The lock that readers share.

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
    /// Takes the lock to read, and waits if a writer is in the way.
    ///
    /// # Errors
    ///
    /// If the lock is poisoned. The error holds the guard.
    #[inline]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        self.contention.take(Access::Read, || self.inner.try_read(), || self.inner.read())
    }

    /// Takes the lock to read, if that needs no wait.
    ///
    /// # Errors
    ///
    /// If a writer is in the way, or the lock is poisoned.
    #[inline]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        self.contention.noted(Access::Read, self.inner.try_read())
    }

    /// Takes the lock to write, and waits if any thread holds it.
    ///
    /// # Errors
    ///
    /// If the lock is poisoned. The error holds the guard.
    #[inline]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        self.contention.take(Access::Write, || self.inner.try_write(), || self.inner.write())
    }

    /// Takes the lock to write, if it is free.
    ///
    /// # Errors
    ///
    /// If it is not free, or is poisoned.
    #[inline]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        self.contention.noted(Access::Write, self.inner.try_write())
    }
}

//! The instrumented mutex.

use std::sync::{LockResult, MutexGuard, TryLockResult};

use super::Access;
use super::contention::Contention;

/// A [`std::sync::Mutex`] that records each [`Wait`](super::Wait) for it.
pub struct Mutex<T: ?Sized> {
    contention: Contention,
    inner: std::sync::Mutex<T>,
}

super::lock_basics!(Mutex);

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

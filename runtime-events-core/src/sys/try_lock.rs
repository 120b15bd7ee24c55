//! A lock that is never waited for, so unlocking is a plain store. A `Mutex` would cost each span
//! twice as many atomic read-modify-writes. The loom models compile this file.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::atomics::{Acquire, AtomicU32, Relaxed, Release};

const LOCKED: u32 = 1;

#[derive(Default)]
pub(crate) struct TryLock<T> {
    /// Incremented on each lock and unlock, so it is odd while the lock is held.
    version: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Locked`, of which there is one at a time.
unsafe impl<T: Send> Sync for TryLock<T> {}

/// The lock's guard. The `PhantomData` makes it `Sync` only if `T` is.
pub(crate) struct Locked<'a, T>(&'a TryLock<T>, PhantomData<&'a mut T>);

impl<T> TryLock<T> {
    #[cfg(any(loom, feature = "tokio"))]
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self { version: AtomicU32::default(), value: UnsafeCell::new(value) }
    }

    #[inline]
    pub(crate) fn try_lock(&self) -> Option<Locked<'_, T>> {
        // ORDERING: pairs with the Release store in `drop`, so we see what the last holder wrote.
        (self.version.fetch_or(LOCKED, Acquire) & LOCKED == 0).then(|| Locked(self, PhantomData))
    }

    /// Locks if `test` returns true and no other thread has held the lock since the test began.
    /// Locking before the test could make the slot's rightful user find the lock taken.
    #[cfg(any(test, feature = "tracing"))]
    #[inline]
    pub(crate) fn try_lock_if(&self, test: impl FnOnce() -> bool) -> Option<Locked<'_, T>> {
        // ORDERING: both Acquires pair with the Release store in `drop`, as in `try_lock`.
        let seen = self.version.load(Acquire);
        let take = || self.version.compare_exchange(seen, seen | LOCKED, Acquire, Relaxed).is_ok();
        (seen & LOCKED == 0 && test() && take()).then(|| Locked(self, PhantomData))
    }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only `Locked` of its lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Locked<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let version = &self.0.version;
        // ORDERING: pairs with the Acquire in `try_lock` and `try_lock_if`.
        version.store(version.load(Relaxed).wrapping_add(1), Release);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::TryLock;

    #[test]
    fn try_lock_if_fails_when_the_lock_was_taken_during_the_test() {
        let lock = TryLock::<()>::default();
        assert!(lock.try_lock_if(|| lock.try_lock().is_some()).is_none());
        assert!(lock.try_lock_if(|| false).is_none());
        let _locked = lock.try_lock_if(|| true).unwrap();
        assert!(lock.try_lock().is_none() && lock.try_lock_if(|| true).is_none());
    }
}

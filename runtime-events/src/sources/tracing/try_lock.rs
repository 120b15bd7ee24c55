//! A lock that nobody waits for, so unlocking is a plain store. A `Mutex` would cost each span
//! twice as many atomic exchanges.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const LOCKED: u32 = 1;

#[derive(Default)]
pub(super) struct TryLock<T> {
    /// Counts each locking and unlocking, so it is odd while the lock is held.
    turns: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a `Locked`, of which there is one at a time.
unsafe impl<T: Send> Sync for TryLock<T> {}

/// The marker makes it `Sync` only if `T` is.
pub(super) struct Locked<'a, T>(&'a TryLock<T>, PhantomData<&'a mut T>);

impl<T> TryLock<T> {
    #[inline]
    pub(super) fn is_locked(&self) -> bool {
        // ORDERING: as in `try_lock`.
        self.turns.load(Acquire) & LOCKED != 0
    }

    #[inline]
    pub(super) fn try_lock(&self) -> Option<Locked<'_, T>> {
        // ORDERING: pairs with the Release store in `drop`, so we see what the last holder wrote.
        (self.turns.fetch_or(LOCKED, Acquire) & LOCKED == 0).then(|| Locked(self, PhantomData))
    }

    /// Locks if `holds`, and nobody else has had the lock since that was asked. To lock first and
    /// ask then would make a rightful user find it taken.
    #[inline]
    pub(super) fn try_lock_if(&self, holds: impl FnOnce() -> bool) -> Option<Locked<'_, T>> {
        // ORDERING: both as in `try_lock`.
        let turns = self.turns.load(Acquire);
        let take = || self.turns.compare_exchange(turns, turns | LOCKED, Acquire, Relaxed).is_ok();
        (turns & LOCKED == 0 && holds() && take()).then(|| Locked(self, PhantomData))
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
        let turns = &self.0.turns;
        // ORDERING: pairs with the Acquire in `try_lock`, `try_lock_if` and `is_locked`.
        turns.store(turns.load(Relaxed).wrapping_add(1), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::TryLock;

    #[test]
    fn a_condition_that_another_holder_may_have_outdated_does_not_lock() {
        let lock = TryLock::<()>::default();
        assert!(lock.try_lock_if(|| lock.try_lock().is_some()).is_none());
        assert!(lock.try_lock_if(|| false).is_none() && !lock.is_locked());
        let _locked = lock.try_lock_if(|| true).unwrap();
        assert!(lock.try_lock().is_none() && lock.try_lock_if(|| true).is_none());
    }
}

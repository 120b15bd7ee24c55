//! A lock that nobody waits for, so unlocking is a plain store. A `Mutex` would cost each span
//! twice as many atomic exchanges.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

#[derive(Default)]
pub(super) struct TryLock<T> {
    is_locked: AtomicBool,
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
        self.is_locked.load(Acquire)
    }

    #[inline]
    pub(super) fn try_lock(&self) -> Option<Locked<'_, T>> {
        // ORDERING: pairs with the Release store in `drop`, so we see what the last holder wrote.
        (!self.is_locked.swap(true, Acquire)).then(|| Locked(self, PhantomData))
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
        // ORDERING: pairs with the Acquire swap in `try_lock`.
        self.0.is_locked.store(false, Release);
    }
}

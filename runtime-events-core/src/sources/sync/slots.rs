//! Keeps the last taker of each lock that a thread waits for in the file's header, where a reader
//! can look for a deadlock however much the rings have lost.
//!
//! Only its waiter claims and frees a slot. Whoever takes the lock meanwhile updates it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::format::lock_slots::{LastTaker, is_for_lock};
use crate::producer::lock_slots;

/// A waiter's slot, which is freed when this is dropped.
pub(super) struct Slot(&'static AtomicU64);

impl Slot {
    /// `None` if nothing is being recorded, or all slots are in use.
    pub(super) fn claim(lock: u64, last_taker: impl Fn() -> LastTaker) -> Option<Self> {
        let first = last_taker().to_slot(lock);
        let claim = |slot: &&AtomicU64| {
            slot.load(Relaxed) == 0 && slot.compare_exchange(0, first, Relaxed, Relaxed).is_ok()
        };
        let slot = lock_slots().iter().find(claim)?;
        // A thread that took the lock just now may have looked for slots before this one existed.
        _ = slot.compare_exchange(first, last_taker().to_slot(lock), Relaxed, Relaxed);
        Some(Self(slot))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.store(0, Relaxed);
    }
}

/// Tells the slots of those who wait for `lock` that it has a new taker.
pub(super) fn update(lock: u64, taker: LastTaker) {
    let replace = |slot| is_for_lock(slot, lock).then(|| taker.to_slot(lock));
    lock_slots().iter().for_each(|slot| _ = slot.fetch_update(Relaxed, Relaxed, replace));
}

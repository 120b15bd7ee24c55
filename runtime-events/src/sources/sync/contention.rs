//! The state that a lock keeps in order to record waits.
//!
//! The standard guards have no unlock hook, so everything is inferred from calls that lock.

use std::panic::Location;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::{Access, Handover, Wait};
use crate::producer::{IS_COMPILED_IN, thread_id};

/// Set in `holder` if the thread took a read lock.
const SHARED: u32 = 1 << 31;

pub(super) struct Contention {
    created_at: &'static Location<'static>,
    /// The id of the thread that took the lock last, or 0.
    holder: AtomicU32,
    waiters: AtomicU32,
}

impl Contention {
    #[track_caller]
    pub(super) const fn new() -> Self {
        let created_at = Location::caller();
        Self { created_at, holder: AtomicU32::new(0), waiters: AtomicU32::new(0) }
    }

    /// Takes the lock with `attempt` if it is free, and otherwise with `block`, recording the wait.
    #[inline(always)]
    pub(super) fn take<G>(
        &self,
        access: Access,
        attempt: impl FnOnce() -> TryLockResult<G>,
        block: impl FnOnce() -> LockResult<G>,
    ) -> LockResult<G> {
        if !IS_COMPILED_IN {
            return block();
        }
        match self.track(access, attempt()) {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Err(TryLockError::WouldBlock) => self.wait(access, block),
        }
    }

    /// Stores this thread as the holder, if `attempt` took the lock.
    #[inline(always)]
    pub(super) fn track<G>(&self, access: Access, attempt: TryLockResult<G>) -> TryLockResult<G> {
        if IS_COMPILED_IN && !matches!(attempt, Err(TryLockError::WouldBlock)) {
            self.note_holder(access);
        }
        attempt
    }

    #[cold]
    #[inline(never)]
    fn wait<G>(&self, access: Access, block: impl FnOnce() -> G) -> G {
        self.waiters.fetch_add(1, Relaxed);
        let holder = self.holder.load(Relaxed);
        let wait = Wait {
            file: self.created_at.file(),
            line: self.created_at.line(),
            lock: self.address(),
            access,
            holder: Some(holder & !SHARED).filter(|&id| id != 0),
            shared: holder & SHARED != 0,
        };
        let span = wait.enter();
        let guard = block();
        drop(span);
        self.waiters.fetch_sub(1, Relaxed);
        self.note_holder(access);
        guard
    }

    #[inline(always)]
    fn note_holder(&self, access: Access) {
        let holder = thread_id() | if access == Access::Read { SHARED } else { 0 };
        if self.holder.load(Relaxed) != holder {
            self.holder.store(holder, Relaxed);
            if self.waiters.load(Relaxed) != 0 {
                self.record_handover();
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn record_handover(&self) {
        Handover(self.address()).emit();
    }

    fn address(&self) -> u64 {
        ptr::from_ref(self).addr() as u64
    }
}

//! The state that a lock keeps in order to record waits.
//!
//! The standard guards have no unlock hook, so everything is inferred from calls that lock.

use std::panic::Location;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{LockResult, TryLockError, TryLockResult};

use super::slots::{self, Slot};
use super::{Access, Handover, Wait};
use crate::format::lock_slots::LastTaker;
use crate::producer::{IS_COMPILED_IN, note_lock_holder, now_ns, thread_id};

/// Set in `holder` if the thread took a read lock.
const SHARED: u32 = 1 << 31;

pub(super) struct Contention {
    created_at: &'static Location<'static>,
    /// The id of the thread that took the lock last, or 0.
    holder: AtomicU32,
    /// Whether a thread other than `holder` has ever taken the lock.
    had_others: AtomicBool,
    waiters: AtomicU32,
    /// Since when `holder` has kept others waiting.
    held_since_ns: AtomicU64,
    /// The longest recent hold that ended in a handover: its thread, begin and end.
    long_hold: [AtomicU64; 3],
}

impl Contention {
    #[track_caller]
    pub(super) const fn new() -> Self {
        let created_at = Location::caller();
        Self {
            created_at,
            holder: AtomicU32::new(0),
            had_others: AtomicBool::new(false),
            waiters: AtomicU32::new(0),
            held_since_ns: AtomicU64::new(0),
            long_hold: [const { AtomicU64::new(0) }; 3],
        }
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
        let begin_ns = now_ns();
        if self.waiters.fetch_add(1, Relaxed) == 0 {
            self.held_since_ns.store(begin_ns, Relaxed);
        }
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
        let slot = Slot::claim(self.address(), || self.last_taker());
        let guard = block();
        drop(slot);
        self.name_longest_holder(begin_ns);
        drop(span);
        self.waiters.fetch_sub(1, Relaxed);
        self.note_holder(access);
        guard
    }

    #[inline(always)]
    fn note_holder(&self, access: Access) {
        let holder = thread_id() | if access == Access::Read { SHARED } else { 0 };
        let mut previous = self.holder.load(Relaxed);
        if previous != holder {
            if access == Access::Read && previous == 0 {
                // Two readers may both be the first, and one must notice the other.
                previous = self.holder.swap(holder, Relaxed);
            } else {
                self.holder.store(holder, Relaxed);
            }
            if previous != 0 && (previous ^ holder) & !SHARED != 0 {
                self.had_others.store(true, Relaxed);
            }
            if self.waiters.load(Relaxed) != 0 {
                self.record_handover(previous & !SHARED);
            }
        }
    }

    /// Tells the history who held the lock for the longest unbroken part of a wait that ends now.
    fn name_longest_holder(&self, wait_begin_ns: u64) {
        let last = [
            (self.holder.load(Relaxed) & !SHARED).into(),
            self.held_since_ns.load(Relaxed),
            now_ns(),
        ];
        let holds = [self.long_hold.each_ref().map(|word| word.load(Relaxed)), last];
        let holds =
            holds.map(|[tid, begin_ns, end_ns]| (tid as u32, begin_ns.max(wait_begin_ns), end_ns));
        let longest =
            holds.into_iter().max_by_key(|&(_, begin_ns, end_ns)| end_ns.saturating_sub(begin_ns));
        let (tid, begin_ns, end_ns) =
            longest.filter(|hold| hold.0 != thread_id()).unwrap_or_default();
        note_lock_holder(tid, begin_ns, end_ns);
    }

    #[cold]
    #[inline(never)]
    fn record_handover(&self, previous: u32) {
        let now_ns = now_ns();
        let begin_ns = self.held_since_ns.swap(now_ns, Relaxed);
        let [_, long_begin_ns, long_end_ns] =
            self.long_hold.each_ref().map(|word| word.load(Relaxed));
        // A long hold loses its claim as time passes, since those who waited for it get the lock.
        let claim_ns = long_end_ns.saturating_sub(long_begin_ns);
        let claim_ns = claim_ns.saturating_sub(now_ns.saturating_sub(long_end_ns));
        if now_ns.saturating_sub(begin_ns) >= claim_ns {
            let words = self.long_hold.iter().zip([previous.into(), begin_ns, now_ns]);
            words.for_each(|(word, value)| word.store(value, Relaxed));
        }
        slots::update(self.address(), self.last_taker());
        Handover(self.address()).emit();
    }

    fn last_taker(&self) -> LastTaker {
        let (holder, had_others) = (self.holder.load(Relaxed), self.had_others.load(Relaxed));
        LastTaker { tid: holder & !SHARED, is_shared: holder & SHARED != 0, had_others }
    }

    fn address(&self) -> u64 {
        ptr::from_ref(self).addr() as u64
    }
}

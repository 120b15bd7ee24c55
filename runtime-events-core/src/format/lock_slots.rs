//! The header's slots for threads that wait for a lock. Each says who took that lock last, which
//! the rings forget when they wrap around.

/// How many waiting threads can have a slot at once.
pub(crate) const LOCK_SLOTS: usize = 32;

const SHARED: u64 = 1 << 31;
const HAD_OTHERS: u64 = 1 << 32;
const IN_USE: u64 = 1 << 33;

/// The thread that took a lock last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastTaker {
    /// 0 if it is not known.
    pub tid: u32,
    /// Whether it took a read lock.
    pub is_shared: bool,
    /// Whether any other thread has ever taken the lock.
    pub had_others: bool,
}

/// The bits that all slots for the lock at this address share.
fn tag(lock: u64) -> u64 {
    lock >> 3 << 34 | IN_USE
}

pub(crate) fn is_for_lock(slot: u64, lock: u64) -> bool {
    slot & !(IN_USE - 1) == tag(lock)
}

impl LastTaker {
    #[cfg(feature = "sync")]
    pub(crate) fn to_slot(self, lock: u64) -> u64 {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        let flags = bit(self.is_shared, SHARED) | bit(self.had_others, HAD_OTHERS);
        tag(lock) | flags | u64::from(self.tid) & (SHARED - 1)
    }

    pub(crate) fn of_slot(slot: u64) -> Self {
        let (is_shared, had_others) = (slot & SHARED != 0, slot & HAD_OTHERS != 0);
        Self { tid: (slot & (SHARED - 1)) as u32, is_shared, had_others }
    }
}

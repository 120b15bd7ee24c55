//! One area of the history, whose storage is reserved as it fills.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::format::WORD_BYTES;
use crate::format::history::{Area, word};
use crate::producer::file::storage::{Region, Storage};
use crate::sys;

/// How long to wait after a failure to reserve storage, which may have cost a system call.
const RETRY_NS: u64 = 100_000_000;

pub(super) struct AreaStorage {
    storage: &'static Storage,
    pub(super) words: &'static [AtomicU64],
    region: Region,
    used: AtomicUsize,
    /// The header's copy of `used`, which the writer never reads.
    published: &'static AtomicU64,
    retry_ns: AtomicU64,
}

impl AreaStorage {
    pub(super) fn new(storage: &'static Storage, area: Area) -> Self {
        let (offset, bytes) =
            (storage.history.offset_of(area), storage.history.sizes[area as usize]);
        Self {
            storage,
            words: &storage.words_from(offset)[..bytes / WORD_BYTES],
            region: Region::of_history(offset),
            used: AtomicUsize::new(0),
            published: &storage.words_from(0)[word::USED.start + area as usize],
            retry_ns: AtomicU64::new(0),
        }
    }

    /// The whole area, in pieces of `N` words. Only those that have been allocated may be touched.
    pub(super) fn chunks<const N: usize>(&self) -> &'static [[AtomicU64; N]] {
        // SAFETY: the arrays cover no more than the words, and have the same alignment.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.words.len() / N) }
    }

    /// How full the area is, rounded down.
    pub(super) fn quarters_used(&self) -> usize {
        self.used.load(Relaxed) * 4 / size_of_val(self.words).max(1)
    }

    /// Returns the offset in the area of `bytes` zeros that have storage.
    #[cold]
    pub(super) fn allocate(&self, bytes: usize, now_ns: u64) -> Option<usize> {
        if now_ns < self.retry_ns.load(Relaxed) {
            return None;
        }
        let take = |used: usize| {
            let end = Some(used + bytes).filter(|&end| end <= size_of_val(self.words))?;
            let _os_error = sys::SavedOsError::new();
            let has_storage = self.storage.extend(&self.region, end);
            if !has_storage {
                self.retry_ns.store(now_ns + RETRY_NS, Relaxed);
            }
            has_storage.then_some(end)
        };
        let offset = self.used.fetch_update(Relaxed, Relaxed, take).ok()?;
        // ORDERING: pairs with the Acquire fence after a reader's load of the same word.
        self.published.fetch_max((offset + bytes) as u64, Release);
        Some(offset)
    }
}

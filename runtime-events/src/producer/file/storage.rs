//! The mapped file. It is sparse, and touching a hole on a full file system raises `SIGBUS`, so
//! every part is reserved before its first use.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use crate::format::catalog::MAX_ENTRIES;
use crate::format::file::Layout;
use crate::format::{WORD_BYTES, pack_words, ring};
use crate::sys::{LockedFile, Mapping};

/// Storage is reserved in steps of this.
const STEP_BYTES: usize = 4096;
/// What a thread's first record reserves.
pub(crate) const IDLE_RING_BYTES: usize = ring::HEADER_BYTES + ring::BLOCK_WORDS * WORD_BYTES;
/// Room for about a thousand events.
const CATALOG_BYTES: usize = 256 << 10;

pub(crate) struct Storage {
    pub(crate) layout: Layout,
    pub(crate) file: LockedFile,
    mapping: Mapping,
    /// How many more bytes this process may reserve.
    budget: AtomicUsize,
    /// The part of the budget that rings may not grow into: it is for new threads and events.
    set_aside: usize,
}

/// A region that is used from its start, by any thread.
pub(crate) struct Region {
    pub(crate) offset: usize,
    reserved: AtomicUsize,
    /// How much of it the budget has paid for. Threads that race reserve the same bytes.
    charged: AtomicUsize,
}

impl Region {
    pub(crate) const fn at(offset: usize) -> Self {
        Self { offset, reserved: AtomicUsize::new(0), charged: AtomicUsize::new(0) }
    }

    pub(crate) fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }
}

impl Storage {
    pub(crate) fn new(
        layout: Layout,
        file: LockedFile,
        mapping: Mapping,
        max_bytes: usize,
    ) -> Self {
        let set_aside = (layout.ring_count * IDLE_RING_BYTES + CATALOG_BYTES).min(max_bytes / 4);
        Self { layout, file, mapping, budget: AtomicUsize::new(max_bytes), set_aside }
    }

    pub(crate) fn words_from(&self, offset: usize) -> &[AtomicU64] {
        &self.mapping.words()[offset / WORD_BYTES..]
    }

    pub(crate) fn switches(&self) -> &[AtomicU8] {
        self.mapping
            .switches(self.layout.switches..self.layout.switches + MAX_ENTRIES)
            .unwrap_or(&[])
    }

    pub(crate) fn reserve(&self, range: Range<usize>) -> io::Result<()> {
        self.reserve_leaving(0, range)
    }

    /// Reserves for more history, which matters less than a new thread's or event's first bytes.
    pub(crate) fn reserve_if_spare(&self, range: Range<usize>) -> io::Result<()> {
        self.reserve_leaving(self.set_aside, range)
    }

    fn reserve_leaving(&self, kept: usize, range: Range<usize>) -> io::Result<()> {
        let bytes = range.len();
        if !self.charge(kept, bytes) {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        self.file.reserve(&self.mapping, range).inspect_err(|_| {
            self.budget.fetch_add(bytes, Relaxed);
        })
    }

    /// Takes `bytes` from the budget, if that leaves `kept`.
    fn charge(&self, kept: usize, bytes: usize) -> bool {
        let charge = |left: usize| left.checked_sub(bytes).filter(|left| *left >= kept);
        self.budget.fetch_update(Relaxed, Relaxed, charge).is_ok()
    }

    /// Pays for what no thread has yet paid for of the first `end` bytes of `area`.
    fn charge_area(&self, area: &Region, end: usize) -> bool {
        loop {
            let charged = area.charged.load(Relaxed);
            if end <= charged || !self.charge(0, end - charged) {
                return end <= area.charged.load(Relaxed);
            }
            if area.charged.compare_exchange(charged, end, Relaxed, Relaxed).is_ok() {
                return true;
            }
            self.budget.fetch_add(end - charged, Relaxed);
        }
    }

    /// Whether the first `bytes` of `area` have storage, or can get it now.
    pub(crate) fn extend(&self, area: &Region, bytes: usize) -> bool {
        // ORDERING: pairs with the Release below, so that the other thread's reservation is done.
        let reserved = area.reserved.load(Acquire);
        if bytes <= reserved {
            return true;
        }
        let end = bytes.next_multiple_of(STEP_BYTES);
        let range = area.offset + reserved..area.offset + end;
        let extended =
            self.charge_area(area, end) && self.file.reserve(&self.mapping, range).is_ok();
        if extended {
            // ORDERING: pairs with the Acquire above.
            area.reserved.fetch_max(end, Release);
        }
        extended
    }

    /// Lets go of the file. A probe that is under way in one of the first `rings` can still finish.
    pub(crate) fn disown(&self, rings: usize) {
        self.budget.store(0, Relaxed);
        let Layout { ring_count, ring_data, ring_bytes, name_table, file_bytes, .. } = self.layout;
        let rings_end = ring_data + rings.min(ring_count) * ring_bytes;
        self.file.disown(&self.mapping, [0..rings_end, name_table..file_bytes]);
    }
}

/// Writes `text` over the zeros in `words`, leaving at least one NUL.
pub(crate) fn write_text(words: &[AtomicU64], text: &[u8]) {
    let kept = &text[..text.len().min(words.len() * WORD_BYTES - 1)];
    words.iter().zip(pack_words(kept)).for_each(|(word, value)| word.store(value, Relaxed));
}

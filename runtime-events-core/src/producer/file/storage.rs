//! The mapped ring file. The file is sparse, and touching a hole on a full file system raises
//! `SIGBUS`, so storage for every part is reserved before its first use.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use super::folder::RingFolder;
use super::start_error::StartError;
use crate::format::catalog::MAX_ENTRIES;
use crate::format::file::Layout;
use crate::format::history::HistoryLayout;
use crate::format::{WORD_BYTES, pack_words, ring};
use crate::sys::{LockedFile, Mapping};

/// A region's storage grows in steps of this size.
const STEP_BYTES: usize = 4096;
/// The storage that a thread's first record reserves.
pub(crate) const IDLE_RING_BYTES: usize = ring::HEADER_BYTES + ring::BLOCK_WORDS * WORD_BYTES;
/// Room for about a thousand events.
const CATALOG_BYTES: usize = 256 << 10;
/// Room is short unless the rings can have this much storage, and this many of them can be full.
const AMPLE_BYTES: usize = 64 << 20;
const AMPLE_RINGS: usize = 16;

pub(crate) struct Storage {
    pub(crate) layout: Layout,
    pub(crate) history: HistoryLayout,
    pub(crate) file: LockedFile,
    mapping: Mapping,
    /// How many more bytes this process may reserve.
    budget: AtomicUsize,
    /// The part of the budget that is kept for new threads and events. Rings may not grow into it.
    set_aside: usize,
    /// What the history has taken. Up to half of `set_aside` is its share, so that it costs the
    /// rings nothing where room is short.
    history_bytes: AtomicUsize,
}

/// A part of the file that fills from its start, and that any thread may extend.
pub(crate) struct Region {
    pub(crate) offset: usize,
    pub(super) reserved: AtomicUsize,
    /// The bytes already taken from the budget, so that racing threads are not charged twice.
    charged: AtomicUsize,
    is_history: bool,
}

impl Region {
    pub(crate) const fn at(offset: usize) -> Self {
        let (reserved, charged) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self { offset, reserved, charged, is_history: false }
    }

    pub(crate) fn of_history(offset: usize) -> Self {
        Self { is_history: true, ..Self::at(offset) }
    }
}

impl Storage {
    /// Locks, sizes and maps a new file, and reserves the storage for its header.
    pub(super) fn create(
        folder: &RingFolder,
        file: File,
        (layout, history): (Layout, HistoryLayout),
        max_bytes: u64,
    ) -> Result<Self, StartError<'static>> {
        let failed = |operation| move |error| folder.failure(operation, error);
        let file = LockedFile::new(file).map_err(failed("set up a file in"))?;
        let to_map =
            file.get().ok_or(io::ErrorKind::NotFound.into()).map_err(failed("open a file in"))?;
        let needed = layout.heap_end + history.bytes();
        // Truncate first: while the descriptor was 0 to 2, another thread may have printed to it.
        let sized = to_map.set_len(0).and_then(|()| to_map.set_len(needed as u64));
        sized.map_err(failed("size a file in"))?;
        let mapping = Mapping::writable(to_map, needed).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => StartError::AddressSpace { needed, error },
            _ => folder.failure("map a file in", error),
        })?;
        let max_bytes = max_bytes.try_into().unwrap_or(usize::MAX);
        let set_aside = set_aside(&layout, max_bytes);
        let (budget, history_bytes) = (AtomicUsize::new(max_bytes), AtomicUsize::new(0));
        let storage = Self { layout, history, file, mapping, budget, set_aside, history_bytes };
        storage.reserve(0..layout.ring_headers).map_err(failed("reserve space in"))?;
        Ok(storage)
    }

    pub(crate) fn words_from(&self, offset: usize) -> &[AtomicU64] {
        &self.mapping.words()[offset / WORD_BYTES..]
    }

    pub(crate) fn switches(&self) -> &[AtomicU8] {
        let start = self.layout.switches;
        self.mapping.switches(start..start + MAX_ENTRIES).unwrap_or(&[])
    }

    pub(crate) fn reserve(&self, range: Range<usize>) -> io::Result<()> {
        self.reserve_leaving(0, range)
    }

    /// Reserves storage to grow a ring, which matters less than a new thread's or event's storage.
    pub(crate) fn reserve_if_spare(&self, range: Range<usize>) -> io::Result<()> {
        let history_bytes = self.history_bytes.load(Relaxed).min(self.set_aside / 2);
        self.reserve_leaving(self.set_aside - history_bytes, range)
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

    /// Takes `bytes` from the budget, if that leaves at least `kept`.
    fn charge(&self, kept: usize, bytes: usize) -> bool {
        let charge = |left: usize| left.checked_sub(bytes).filter(|left| *left >= kept);
        self.budget.fetch_update(Relaxed, Relaxed, charge).is_ok()
    }

    /// Charges the budget for the first `end` bytes of `region`, less what was already charged.
    fn charge_region(&self, region: &Region, end: usize) -> bool {
        let kept = if region.is_history { self.set_aside / 2 } else { 0 };
        loop {
            let charged = region.charged.load(Relaxed);
            if end <= charged || !self.charge(kept, end - charged) {
                return end <= region.charged.load(Relaxed);
            }
            if region.charged.compare_exchange(charged, end, Relaxed, Relaxed).is_ok() {
                if region.is_history {
                    self.history_bytes.fetch_add(end - charged, Relaxed);
                }
                return true;
            }
            self.budget.fetch_add(end - charged, Relaxed);
        }
    }

    /// Ensures that the first `bytes` of `region` have storage. Returns false if that fails.
    pub(crate) fn extend(&self, region: &Region, bytes: usize) -> bool {
        // ORDERING: pairs with the Release below, so that the other thread's reservation is done.
        let reserved = region.reserved.load(Acquire);
        if bytes <= reserved {
            return true;
        }
        let end = bytes.next_multiple_of(STEP_BYTES);
        let range = region.offset + reserved..region.offset + end;
        let extended =
            self.charge_region(region, end) && self.file.reserve(&self.mapping, range).is_ok();
        if extended {
            // ORDERING: pairs with the Acquire above.
            region.reserved.fetch_max(end, Release);
        }
        extended
    }

    /// Releases the file. A probe in progress in one of the first `rings` rings can still finish.
    pub(crate) fn disown(&self, rings: usize) {
        self.budget.store(0, Relaxed);
        let Layout { ring_count, ring_data, ring_bytes, name_table, heap_end, .. } = self.layout;
        let rings_end = ring_data + rings.min(ring_count) * ring_bytes;
        self.file
            .disown(&self.mapping, [0..rings_end, name_table..heap_end + self.history.bytes()]);
    }
}

fn set_aside(layout: &Layout, max_bytes: usize) -> usize {
    (layout.ring_count * IDLE_RING_BYTES + CATALOG_BYTES).min(max_bytes / 4)
}

/// The largest history that `max_bytes` allows. Storage is never given back, so where room is
/// short, the history gets only what rings could not grow into in any case.
pub(super) fn room_for_history(layout: &Layout, max_bytes: u64) -> usize {
    let max_bytes = max_bytes.try_into().unwrap_or(usize::MAX);
    let (set_aside, all_rings) =
        (set_aside(layout, max_bytes), layout.ring_count * layout.ring_bytes);
    let for_rings = AMPLE_BYTES.max(AMPLE_RINGS * layout.ring_bytes).min(all_rings);
    max_bytes.saturating_sub(for_rings + set_aside).max(set_aside / 2)
}

/// Writes `text` over the zeros in `words`, leaving at least one NUL.
pub(crate) fn write_text(words: &[AtomicU64], text: &[u8]) {
    let kept = &text[..text.len().min(words.len() * WORD_BYTES - 1)];
    words.iter().zip(pack_words(kept)).for_each(|(word, value)| word.store(value, Relaxed));
}

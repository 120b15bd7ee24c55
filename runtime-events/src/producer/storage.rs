//! The mapped file. It is sparse, and touching a hole on a full file system raises `SIGBUS`, so
//! every part is reserved before its first use.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use crate::format::catalog::MAX_ENTRIES;
use crate::format::file::Layout;
use crate::format::{WORD_BYTES, pack_words};
use crate::sys::{LockedFile, Mapping};

/// Storage is reserved in steps of this.
const STEP_BYTES: usize = 4096;

pub(super) struct Storage {
    pub(super) layout: Layout,
    pub(super) file: LockedFile,
    mapping: Mapping,
    /// How many more bytes this process may reserve.
    budget: AtomicUsize,
}

/// A region that is used from its start, by any thread.
pub(super) struct Area {
    pub(super) offset: usize,
    reserved: AtomicUsize,
}

impl Area {
    pub(super) const fn at(offset: usize) -> Self {
        Self { offset, reserved: AtomicUsize::new(0) }
    }
}

impl Storage {
    pub(super) fn new(
        layout: Layout,
        file: LockedFile,
        mapping: Mapping,
        max_bytes: usize,
    ) -> Self {
        Self { layout, file, mapping, budget: AtomicUsize::new(max_bytes) }
    }

    pub(super) fn words_from(&self, offset: usize) -> &[AtomicU64] {
        &self.mapping.words()[offset / WORD_BYTES..]
    }

    pub(super) fn switches(&self) -> &[AtomicU8] {
        self.mapping
            .switches(self.layout.switches..self.layout.switches + MAX_ENTRIES)
            .unwrap_or(&[])
    }

    pub(super) fn reserve(&self, range: Range<usize>) -> io::Result<()> {
        let bytes = range.len();
        let charged = self.budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        charged.map_err(|_| io::ErrorKind::QuotaExceeded)?;
        self.file.reserve(&self.mapping, range).inspect_err(|_| {
            self.budget.fetch_add(bytes, Relaxed);
        })
    }

    /// Whether the first `bytes` of `area` have storage, or can get it now.
    pub(super) fn extend(&self, area: &Area, bytes: usize) -> bool {
        // ORDERING: pairs with the Release below, so that the other thread's reservation is done.
        let reserved = area.reserved.load(Acquire);
        if bytes <= reserved {
            return true;
        }
        let end = bytes.next_multiple_of(STEP_BYTES);
        let extended = self.reserve(area.offset + reserved..area.offset + end).is_ok();
        if extended {
            // ORDERING: pairs with the Acquire above.
            area.reserved.fetch_max(end, Release);
        }
        extended
    }

    /// Cuts a forked child off from its parent's file.
    pub(super) fn disown(&self) {
        self.budget.store(0, Relaxed);
        self.file.disown(&self.mapping);
    }
}

/// Writes `text` over the zeros in `words`, leaving at least one NUL.
pub(super) fn write_text(words: &[AtomicU64], text: &[u8]) {
    let kept = &text[..text.len().min(words.len() * WORD_BYTES - 1)];
    words.iter().zip(pack_words(kept)).for_each(|(word, value)| word.store(value, Relaxed));
}

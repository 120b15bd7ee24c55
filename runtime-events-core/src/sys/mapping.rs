//! A shared memory mapping of a ring file, accessed only through atomics.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU8, AtomicU64};

use memmap2::{MmapOptions, MmapRaw};

use crate::format::WORD_BYTES;

/// The first bytes of a file, which other processes may change at any time.
///
/// Touching a part that was truncated away, or a hole on a full file system, raises `SIGBUS`.
#[derive(Debug)]
pub(crate) struct Mapping(MmapRaw);

impl Mapping {
    /// Only `Relaxed` loads are defined on read-only memory, so order them with fences.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn read_only(file: &File, len: usize) -> io::Result<Self> {
        MmapOptions::new().len(len).map_raw_read_only(file).map(Self)
    }

    pub(crate) fn writable(file: &File, len: usize) -> io::Result<Self> {
        MmapOptions::new().len(len).map_raw(file).map(Self)
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, covers this many words and lives as long as `self`.
        // Any bits are a valid atomic, and atomics may change under a shared reference.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / WORD_BYTES) }
    }

    /// Removes the pages from `offset` on from this process's resident memory, until it reads them
    /// again. The file does not change.
    #[cfg_attr(not(unix), allow(unused_variables))]
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn release_from(&self, offset: usize) {
        #[cfg(unix)]
        // SAFETY: the mapping is shared, so its pages keep their contents. They are accessed only
        // through atomics in any case.
        unsafe {
            let len = self.0.len().saturating_sub(offset);
            _ = self.0.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, len);
        }
    }

    /// The switch bytes in `range`. These bytes must never also be accessed through `words`.
    pub(crate) fn switches(&self, range: Range<usize>) -> Option<&[AtomicU8]> {
        // SAFETY: as in `words`.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) }.get(range)
    }
}

//! The history: what a writer keeps beside its rings. `docs/formats/history.md` explains it.
//!
//! ```text
//! totals | open async spans | incidents
//! ```
//!
//! Each area fills from its start. A header word says how much of it has storage and may be read.

pub(crate) mod cpu;
pub(crate) mod entry;
pub mod key;
pub(crate) mod note;
pub(crate) mod parts;
pub(crate) mod totals;
pub(crate) mod wake;

use super::WORD_BYTES;
use super::record::Header;

/// A span that lasts longer is *slow*. Its end takes the cold path in any case.
pub const SLOW_NS: u64 = Header::MAX_SMALL;
/// How many open async spans a history of the default size always has room for.
pub(crate) const MAX_OPEN_SPANS: usize = 1 << 17;
/// The size of an entry in the area of incidents.
pub(crate) const INCIDENT_WORDS: usize = 128;
pub(crate) const DEFAULT_BYTES: u64 = 40 << 20;
/// A smaller history would hold next to nothing.
pub(crate) const MIN_BYTES: u64 = 64 << 10;

/// Indexes of the history's words in the file header.
pub(crate) mod word {
    use std::ops::Range;

    /// The history's offset in the file, or 0 if there is none.
    pub(crate) const OFFSET: usize = 384;
    /// The size in bytes of each [`Area`](super::Area).
    pub(crate) const SIZES: Range<usize> = 385..388;
    /// The name of the field that the program has chosen as its key, NUL-padded.
    pub(crate) const KEY_FIELD: Range<usize> = 388..396;
    /// The [`checksum`](super::checksum) of the words above.
    pub(crate) const CHECKSUM: usize = 396;
    /// For each area, how many bytes may be read.
    pub(crate) const USED: Range<usize> = 400..403;
    /// For each area, how many span instances found no room in it.
    pub(crate) const REFUSED: Range<usize> = 408..411;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Area {
    Totals,
    OpenSpans,
    Incidents,
}

/// The offset of the history in its file, and the size of each area. All are 0 if there is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HistoryLayout {
    pub(crate) offset: usize,
    pub(crate) sizes: [usize; 3],
}

impl HistoryLayout {
    /// Divides `bytes` among the areas. Open spans take most of the default size, but are the first
    /// to shrink, since few programs have that many.
    pub(crate) fn new(offset: usize, bytes: usize) -> Self {
        const KIB: usize = 1024;
        /// Beyond the limit, there is room for the free notes that threads keep at hand.
        const OPEN_BYTES: usize = (MAX_OPEN_SPANS + 4096) * note::WORDS * WORD_BYTES;
        const INCIDENT_BYTES: usize = 2304 * KIB;
        const REST_BYTES: usize = DEFAULT_BYTES as usize - OPEN_BYTES;
        if bytes < MIN_BYTES as usize {
            return Self::default();
        }
        let rest = bytes.saturating_sub(OPEN_BYTES).max(REST_BYTES.min(bytes / 3 * 2));
        let incidents = INCIDENT_BYTES.min(rest / 2) + rest.saturating_sub(REST_BYTES) / 2;
        let sizes = [rest - incidents, bytes - rest, incidents];
        Self { offset, sizes: sizes.map(|size| size - size % (4 * KIB)) }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.sizes.iter().sum()
    }

    pub(crate) fn offset_of(&self, area: Area) -> usize {
        self.offset + self.sizes[..area as usize].iter().sum::<usize>()
    }
}

pub(crate) fn checksum(word_at: impl Fn(usize) -> u64) -> u64 {
    super::file::checksum_of((word::OFFSET..word::CHECKSUM).map(word_at))
}

/// Mixes `word` into `hash`. The high bits of the result are the best.
#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_gives_each_area_room_and_is_not_exceeded() {
        for bytes in (16..=30).flat_map(|power| [1 << power, 3 << power]) {
            let layout = HistoryLayout::new(4096, bytes);
            assert!(layout.bytes() <= bytes && layout.bytes() > bytes - 12 * 1024);
            assert!(layout.sizes.iter().all(|&size| size >= 20 * 1024), "{layout:?}");
        }
        let default = HistoryLayout::new(4096, DEFAULT_BYTES as usize);
        assert_eq!(default.sizes.map(|size| size / 1024), [4864, 33 * 1024, 2304]);
    }
}

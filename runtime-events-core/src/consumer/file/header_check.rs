//! Finds damage in the header words that the geometry does not cover. None of it costs a record.

use std::io::{Read, Seek, SeekFrom};

use super::ring_file::RingFile;
use crate::format::catalog::MAX_ENTRIES;
use crate::format::file::{self, Ending, word};
use crate::format::{WORD_BYTES, ring};
use crate::model::read_error::Warnings;

/// Rings are claimed in order, but a claim can fail. A search goes on past this many unused ones.
const MAX_UNUSED_RINGS: usize = 4;

impl RingFile {
    /// Reports damage to our extended header, and restores a count of used rings that is too low.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn check_header(&mut self, warnings: &mut Warnings) {
        if self.is_ocaml() {
            return;
        }
        let mut wrong = Vec::new();
        if ![0, file::checksum(|index| self.field(index))].contains(&self.field(word::CHECKSUM)) {
            wrong.push("its checksum, or the identity of its process");
        }
        for (index, max, what) in [
            (word::NAME_COUNT, MAX_ENTRIES as u64, "its count of names"),
            (word::EVENT_COUNT, MAX_ENTRIES as u64, "its count of events"),
            (word::PAUSED, 1, "its pause flag"),
            (word::ENDING, Ending::Panicked as u64, "its ending"),
        ] {
            wrong.extend((self.field(index) > max).then_some(what));
        }

        // A writer counts a ring before it writes there, so the count must be loaded afterwards.
        self.min_rings_used = self.last_written_ring().map_or(0, |ring| ring + 1);
        let used = self.field(word::RINGS_USED);
        let is_claimed = |ring| self.stored_word(ring as usize, ring::word::RESERVED) != Some(0);
        if !(self.min_rings_used as u64..=self.geometry.ring_count as u64).contains(&used)
            || !used.checked_sub(1).is_none_or(is_claimed)
        {
            wrong.push("its count of rings used");
        }
        for what in wrong {
            let what = format!("has a damaged header: {what} is wrong; its records are still read");
            warnings.note(&self.path, what);
        }
    }

    /// The last ring with records, among those that the header's count leaves out.
    #[cfg_attr(on_demand, inline)]
    fn last_written_ring(&self) -> Option<usize> {
        let (mut last, mut unused) = (None, 0);
        for ring in self.readable_rings()..self.geometry.ring_count {
            if self.stored_word(ring, ring::word::TAIL)? != 0 {
                (last, unused) = (Some(ring), 0);
            } else if unused == MAX_UNUSED_RINGS {
                break;
            } else {
                unused += 1;
            }
        }
        last
    }

    /// A word of a ring's header that may be in a hole, where reading the mapping could fault.
    #[cfg_attr(on_demand, inline)]
    fn stored_word(&self, ring: usize, index: usize) -> Option<u64> {
        let mut bytes = [0; WORD_BYTES];
        let read = self.file.with(|mut file| {
            file.seek(SeekFrom::Start(self.header_offset(ring) + (index * WORD_BYTES) as u64))?;
            file.read_exact(&mut bytes)
        });
        read.ok().map(|()| u64::from_ne_bytes(bytes))
    }
}

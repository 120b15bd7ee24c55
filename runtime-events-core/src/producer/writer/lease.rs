//! Assigns the file's rings to threads, and reserves each ring's storage as it fills.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::ring::{Progress, Ring};
use crate::format::WORD_BYTES;
use crate::format::file::word;
use crate::format::ring::{self, BLOCK_WORDS, HEADER_BYTES};
use crate::producer::file::recorder::{Recorder, STATE_WORDS};
use crate::producer::file::storage::Storage;

/// A ring's storage doubles, but by no more than this at a time, which bounds the writer's pause.
const MAX_GROWTH_WORDS: usize = 8 * BLOCK_WORDS;

/// Indexes of the private words that the process keeps for each ring.
mod state {
    pub(super) const TAKEN: usize = 0;
    pub(super) const HEAD: usize = 1;
    pub(super) const TAIL: usize = 2;
    pub(super) const RECORDS: usize = 3;
    pub(super) const LAST_NS: usize = 4;
    pub(super) const RESERVED: usize = 5;
    pub(super) const CUT_SHORT: usize = 6;
    pub(super) const LANE: usize = 7;
}

/// One thread's exclusive right to write to a ring.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    pub(super) recorder: &'static Recorder,
    state: &'static [AtomicU64],
    header: &'static [AtomicU64; ring::HEADER_WORDS],
    pub(super) index: usize,
}

impl Lease {
    /// Takes the first free ring, so that the rings in use never outnumber the peak thread count.
    pub(super) fn claim(recorder: &'static Recorder) -> Option<Self> {
        let (index, state) =
            recorder.ring_states.chunks(STATE_WORDS).enumerate().find(|(_, state)| {
                // ORDERING: pairs with the Release store in `free`, to see the last owner's writes.
                state[state::TAKEN].load(Relaxed) == 0 && state[state::TAKEN].swap(1, Acquire) == 0
            })?;
        let storage = &recorder.storage;
        let header = storage.words_from(storage.layout.ring_headers + index * HEADER_BYTES);
        let lease = Self { recorder, state, header: header.first_chunk()?, index };
        if !(storage.extend(&recorder.ring_headers, (index + 1) * HEADER_BYTES)
            && lease.reserve(BLOCK_WORDS))
        {
            lease.free();
            return None;
        }
        // ORDERING: pairs with the Acquire fence after a reader's load of the count.
        recorder.header()[word::RINGS_USED].fetch_max(index as u64 + 1, Release);
        Some(lease)
    }

    /// The word that holds the address of a ring's lane in the history, or 0.
    pub(super) fn lane_address(recorder: &Recorder, ring: usize) -> Option<&AtomicU64> {
        recorder.ring_states.get(ring * STATE_WORDS + state::LANE)
    }

    pub(super) fn file_header(self) -> &'static [AtomicU64] {
        self.recorder.header()
    }

    pub(super) fn is_from(self, recorder: &Recorder) -> bool {
        std::ptr::eq(self.recorder, recorder)
    }

    fn data_offset(self) -> usize {
        let layout = &self.recorder.storage.layout;
        layout.ring_data + self.index * layout.ring_bytes
    }

    fn ring_words(self) -> usize {
        self.recorder.storage.layout.ring_bytes / WORD_BYTES
    }

    pub(super) fn ring(self) -> Ring {
        let data = &self.recorder.storage.words_from(self.data_offset())[..self.ring_words()];
        Ring { header: self.header, data }
    }

    /// The position at which the ring's previous owner stopped, and its last timestamp.
    pub(super) fn previous_progress(self) -> (Progress, u64) {
        let [head, tail, records, last_ns] =
            [state::HEAD, state::TAIL, state::RECORDS, state::LAST_NS]
                .map(|index| self.state[index].load(Relaxed));
        (Progress { head, tail, records }, last_ns)
    }

    /// Ensures that the ring's first `words` have storage. Returns false if that fails.
    pub(super) fn reserve(self, words: usize) -> bool {
        let reserved = self.state[state::RESERVED].load(Relaxed) as usize;
        if words <= reserved {
            return true;
        }
        let preferred =
            (reserved + reserved.min(MAX_GROWTH_WORDS)).min(self.ring_words()).max(words);
        let byte = |word: usize| self.data_offset() + word * WORD_BYTES;
        let reserve = if reserved == 0 { Storage::reserve } else { Storage::reserve_if_spare };
        let grows_to =
            |end: &usize| reserve(&self.recorder.storage, byte(reserved)..byte(*end)).is_ok();
        let Some(end) = [preferred, words].into_iter().find(grows_to) else {
            if reserved > 0 && self.state[state::CUT_SHORT].swap(1, Relaxed) == 0 {
                self.recorder.count(word::RINGS_CUT_SHORT, 1);
            }
            return false;
        };
        self.state[state::RESERVED].store(end as u64, Relaxed);
        self.header[ring::word::RESERVED].store(end as u64, Relaxed);
        true
    }

    pub(super) fn release(self, progress: Progress, last_ns: u64) {
        self.state[state::HEAD].store(progress.head, Relaxed);
        self.state[state::TAIL].store(progress.tail, Relaxed);
        self.state[state::RECORDS].store(progress.records, Relaxed);
        self.state[state::LAST_NS].store(last_ns, Relaxed);
        self.free();
    }

    fn free(self) {
        // ORDERING: pairs with the Acquire swap in `claim`.
        self.state[state::TAKEN].store(0, Release);
    }
}

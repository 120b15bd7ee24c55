//! The look-back: a buffer of the most recent chunks, with a memory limit.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use runtime_events::tools::{Chunk, ProcessState};

/// The memory that a buffered chunk uses in addition to its bytes.
const OVERHEAD_BYTES: u64 = 160;

pub enum Content {
    Records(Chunk),
    /// The final state of a process. Its chunk depends on where the file ends.
    Closed(Box<ProcessState>),
}

pub struct BufferedChunk {
    pub content: Content,
    /// The chunk belongs in every file whose time range overlaps this range.
    pub times: RangeInclusive<u64>,
}

impl BufferedChunk {
    pub fn bytes(&self) -> u64 {
        let bytes = match &self.content {
            Content::Records(chunk) => chunk.bytes().len(),
            Content::Closed(state) => state.bytes(),
        };
        bytes as u64 + OVERHEAD_BYTES
    }

    /// The time of the newest record, or 0 if it has none.
    fn last_ns(&self) -> u64 {
        if let Content::Records(chunk) = &self.content { chunk.last_ns() } else { 0 }
    }
}

/// Chunks are numbered in the order pushed. Dropping old chunks does not change the numbers.
#[derive(Default)]
pub struct LookBack {
    buffered: VecDeque<BufferedChunk>,
    dropped: usize,
    /// The time of the newest record that was dropped.
    dropped_ns: Option<u64>,
    bytes: u64,
    max_bytes: u64,
}

impl LookBack {
    pub fn new(max_bytes: u64) -> Self {
        Self { max_bytes, ..Self::default() }
    }

    pub fn push(&mut self, times: RangeInclusive<u64>, content: Content) {
        let buffered = BufferedChunk { content, times };
        self.bytes += buffered.bytes();
        self.buffered.push_back(buffered);
    }

    pub fn get(&self, number: usize) -> Option<&BufferedChunk> {
        self.buffered.get(number.checked_sub(self.dropped)?)
    }

    /// For a match at `time_ns`, returns the number of the first chunk to save, and the time of the
    /// newest record left out, if any. Chunks that begin later do not count against the limit.
    pub fn start(&self, time_ns: u64) -> (usize, Option<u64>) {
        let mut bytes = 0;
        let too_old = self.buffered.iter().rposition(|buffered| {
            bytes += if *buffered.times.start() <= time_ns { buffered.bytes() } else { 0 };
            bytes > self.max_bytes
        });
        match too_old {
            Some(index) => (
                self.dropped + index + 1,
                self.buffered.range(..=index).map(BufferedChunk::last_ns).max(),
            ),
            None => (self.dropped, self.dropped_ns),
        }
    }

    /// How many bytes are over the limit.
    pub fn excess(&self) -> u64 {
        self.bytes.saturating_sub(self.max_bytes)
    }

    /// Drops the oldest chunks until the limit is met, but keeps chunk `needed` and later ones.
    pub fn trim(&mut self, needed: usize, mut release: impl FnMut(&Chunk)) {
        while self.excess() > 0
            && self.dropped < needed
            && let Some(oldest) = self.buffered.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.dropped += 1;
            if let Content::Records(chunk) = &oldest.content {
                release(chunk);
            }
            self.dropped_ns = self.dropped_ns.max(Some(oldest.last_ns()));
        }
    }
}

//! The latest chunks, in bounded memory.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use runtime_events::tools::Chunk;

/// What holding a chunk costs beside its bytes.
const OVERHEAD_BYTES: u64 = 160;

pub struct Held {
    pub chunk: Chunk,
    /// It belongs in any file whose time overlaps this.
    pub times: RangeInclusive<u64>,
}

impl Held {
    fn bytes(&self) -> u64 {
        self.chunk.bytes().len() as u64 + OVERHEAD_BYTES
    }
}

/// Chunks are numbered from the first that was ever pushed.
pub struct LookBack {
    held: VecDeque<Held>,
    dropped: usize,
    /// The time of the newest record that was dropped.
    dropped_ns: Option<u64>,
    bytes: u64,
    most_bytes: u64,
}

impl LookBack {
    pub fn new(most_bytes: u64) -> Self {
        Self { held: VecDeque::new(), dropped: 0, dropped_ns: None, bytes: 0, most_bytes }
    }

    pub fn push_records(&mut self, chunk: Chunk) {
        self.push(Held { times: chunk.first_ns()..=chunk.last_ns(), chunk });
    }

    /// The last state of a process, which any file with its records needs.
    pub fn push_state(&mut self, chunk: Chunk, time_ns: u64) {
        self.push(Held { times: 0..=time_ns, chunk });
    }

    fn push(&mut self, held: Held) {
        self.bytes += held.bytes();
        self.held.push_back(held);
    }

    pub fn get(&self, number: usize) -> Option<&Held> {
        self.held.get(number.checked_sub(self.dropped)?)
    }

    /// The number of the oldest chunk in the look-back from `time_ns`, and the time up to which
    /// records are gone, if any are. Chunks read since then do not count against the limit.
    pub fn start(&self, time_ns: u64) -> (usize, Option<u64>) {
        let mut bytes = 0;
        let too_old = self.held.iter().rposition(|held| {
            bytes += if *held.times.start() <= time_ns { held.bytes() } else { 0 };
            bytes > self.most_bytes
        });
        match too_old {
            Some(index) => (
                self.dropped + index + 1,
                self.held.range(..=index).map(|it| it.chunk.last_ns()).max(),
            ),
            None => (self.dropped, self.dropped_ns),
        }
    }

    /// How many bytes are over the limit.
    pub fn excess(&self) -> u64 {
        self.bytes.saturating_sub(self.most_bytes)
    }

    /// Drops the excess, but no chunk from number `needed` on.
    pub fn trim(&mut self, needed: usize) {
        while self.excess() > 0
            && self.dropped < needed
            && let Some(oldest) = self.held.pop_front()
        {
            self.bytes -= oldest.bytes();
            self.dropped += 1;
            self.dropped_ns = self.dropped_ns.max(Some(oldest.chunk.last_ns()));
        }
    }
}

//! The look-back: a buffer of the most recent chunks, with a memory limit.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use runtime_events::tools::{Chunk, History, ProcessState};

/// The memory that a buffered chunk uses in addition to its bytes.
const OVERHEAD_BYTES: u64 = 160;
/// About the memory that a copy of an open async span takes.
const OPEN_SPAN_BYTES: usize = 128;

pub enum Content {
    Records(Chunk),
    Closed(Box<ClosedProcess>),
}

/// What is left of a process that has been read to its end. Its chunks depend on where a file ends.
pub struct ClosedProcess {
    pub state: ProcessState,
    /// Its open async spans, if the rings have lost records.
    open_spans: Option<History>,
    bytes: usize,
}

impl ClosedProcess {
    /// Keeps the oldest open spans that fit in about `max_bytes`.
    pub fn new(state: ProcessState, mut open_spans: Option<History>, max_bytes: u64) -> Self {
        let mut bytes = state.bytes();
        if let Some(history) = &mut open_spans {
            let begins = Vec::from_iter(history.open_spans().map(|open| open.begin_ns));
            let limit_ns =
                begins.get(max_bytes as usize / OPEN_SPAN_BYTES).copied().unwrap_or(u64::MAX);
            history.retain_periods(|begin_ns, _| begin_ns < limit_ns);
            let kept = begins.partition_point(|&begin_ns| begin_ns < limit_ns);
            let refused = &mut history.refused.open_spans;
            *refused = refused.saturating_add((begins.len() - kept) as u64);
            bytes += kept * OPEN_SPAN_BYTES;
        }
        Self { state, open_spans, bytes }
    }

    /// The open spans that began before `end_ns`.
    pub fn open_spans(&self, end_ns: u64) -> Option<History> {
        let mut history = self.open_spans.clone()?;
        history.retain_periods(|begin_ns, _| begin_ns < end_ns);
        Some(history)
    }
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
            Content::Closed(closed) => closed.bytes,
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
    pub max_bytes: u64,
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

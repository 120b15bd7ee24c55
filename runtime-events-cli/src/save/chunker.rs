//! Cuts items into chunks that are small beside a limit on size.

use std::collections::BTreeSet;

use runtime_events::tools::{Chunk, Encoder, Item, Reader};

use crate::failure::Result;

/// A limit holds at least this many chunks, so that dropping the oldest drops little.
const CHUNKS_IN_LIMIT: u64 = 8;
/// More than a record's kind, time and integer usually take.
const ITEM_BYTES: u64 = 8;

pub struct Chunker {
    encoder: Encoder,
    /// An estimate from above, since compression comes only when the chunk is closed.
    bytes: u64,
    most_bytes: u64,
    open: BTreeSet<usize>,
}

impl Chunker {
    pub fn new(limit: u64) -> Result<Self> {
        Ok(Self {
            encoder: Encoder::new()?,
            bytes: 0,
            most_bytes: limit / CHUNKS_IN_LIMIT,
            open: BTreeSet::new(),
        })
    }

    /// Returns whether the chunk is full.
    #[inline(always)]
    pub fn push(&mut self, item: &Item<'_>) -> bool {
        self.encoder.push(item);
        // A gap stays with the sync record that follows it.
        let Item::Record(record) = item else { return self.encoder.is_full() };
        self.bytes += ITEM_BYTES + record.bytes().len() as u64;
        self.bytes >= self.most_bytes || self.encoder.is_full()
    }

    /// What has been pushed since the last call, if anything.
    pub fn records(&mut self) -> Result<Option<Chunk>> {
        self.bytes = 0;
        Ok(self.encoder.take_records()?)
    }

    /// Includes a process in every state until its last.
    pub fn open(&mut self, process: usize) {
        self.open.insert(process);
    }

    /// The status, catalog and stacks of the processes that have not had their last state.
    pub fn state(&mut self, reader: &mut Reader) -> Result<Chunk> {
        Ok(self.encoder.take_state(reader, self.open.iter().copied())?)
    }

    /// The same for one process that is read to its end. Its index may then go to another.
    pub fn last_state(&mut self, process: usize, reader: &mut Reader) -> Result<Chunk> {
        self.open.remove(&process);
        let state = self.encoder.take_state(reader, [process])?;
        self.encoder.forget(process);
        Ok(state)
    }

    /// What closes a file.
    pub fn ending(&mut self, reader: &mut Reader) -> Result<[Chunk; 2]> {
        Ok([self.state(reader)?, self.encoder.end()?])
    }
}

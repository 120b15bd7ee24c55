//! Makes the chunks of a recording.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::{fmt, io, mem};

use super::pack::Packer;
use super::state;
use super::wire::BodyWriter;
use crate::format::recording::{ChunkHeader, MAX_BODY_BYTES, chunk};
use crate::model::{Item, Loss, ProcessInfo, Snapshot};
use crate::{Error, ErrorKind};

/// zstd's fastest level that still codes bytes by their frequency, which is what shrinks times.
const LEVEL: i32 = 1;

/// Compressed bytes of a recording that stand alone. Cheap to clone.
///
/// A recording is [`RECORDING_HEADER`](crate::tools::RECORDING_HEADER) followed by any of one encoder's chunks, in their order.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    bytes: Arc<Vec<u8>>,
    records: u64,
    first_ns: u64,
    last_ns: u64,
}

impl Chunk {
    /// What to write.
    #[must_use]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// How many records it holds, apart from lifecycle records.
    #[must_use]
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The time of its oldest item, or 0 if it has none.
    #[must_use]
    pub fn first_ns(&self) -> u64 {
        self.first_ns
    }

    /// The time of its newest item, or 0 if it has none.
    #[must_use]
    pub fn last_ns(&self) -> u64 {
        self.last_ns
    }
}

/// Turns one [`Reader`](crate::tools::Reader)'s items into chunks.
///
/// Since chunks stand alone, a new file can start at any of them, and a queue of them is a
/// look-back. A reader that is given several files of one encoder joins them again.
pub struct Encoder {
    packer: Packer,
    compressor: zstd::bulk::Compressor<'static>,
    /// The last chunk before and after compression, kept for their memory.
    body: BodyWriter,
    stored: Vec<u8>,
    run: u64,
    sequence: u64,
    /// Records that are compressed and not yet taken.
    ready: Result<Option<Chunk>, Error>,
}

impl Encoder {
    /// An encoder for a new run.
    ///
    /// # Errors
    ///
    /// If zstd finds no memory.
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            packer: Packer::default(),
            compressor: zstd::bulk::Compressor::new(LEVEL).map_err(cannot_write)?,
            body: BodyWriter::default(),
            stored: Vec::new(),
            run: RandomState::new().hash_one(std::time::SystemTime::now()),
            sequence: 0,
            ready: Ok(None),
        })
    }

    /// Adds an item. Records may be left out, as by a filter, but syncs and gaps must all be given.
    #[inline(always)]
    pub fn push(&mut self, item: &Item<'_>) {
        self.packer.push(item);
        // A gap stays with the sync record that follows it.
        if self.packer.is_full() && !matches!(item, Item::Gap(_)) {
            self.close_records();
        }
    }

    /// Whether a full chunk waits for [`take_records`](Self::take_records).
    #[inline]
    #[must_use]
    pub fn is_full(&self) -> bool {
        !matches!(self.ready, Ok(None))
    }

    /// All that has been pushed since the last call, if anything.
    ///
    /// # Errors
    ///
    /// If compression fails.
    pub fn take_records(&mut self) -> Result<Option<Chunk>, Error> {
        self.close_records();
        mem::replace(&mut self.ready, Ok(None))
    }

    /// Appends a chunk of state for the process with this index to `chunk`.
    pub(crate) fn append_state(
        &mut self,
        (process, info): (usize, &Arc<ProcessInfo>),
        snapshot: &Snapshot,
        loss: Loss,
        chunk: &mut Chunk,
    ) -> Result<(), Error> {
        let subject = self.packer.number_of(process);
        let header = ChunkHeader { kind: chunk::STATE, subject, ..ChunkHeader::default() };
        let body = state::write(subject, info, snapshot, loss);
        self.append(header, &body.0, Arc::make_mut(&mut chunk.bytes))
    }

    /// Takes later items and states with this process's index to be another's. For use with
    /// [`Reader::forget`](crate::tools::Reader::forget).
    pub fn forget(&mut self, process: usize) {
        self.close_records();
        self.packer.forget(process);
    }

    /// What closes a file. One without it is read as cut off. The encoder can go on afterwards.
    ///
    /// # Errors
    ///
    /// If compression fails.
    pub fn end(&mut self) -> Result<Chunk, Error> {
        let mut bytes = Vec::new();
        self.append(ChunkHeader { kind: chunk::END, ..ChunkHeader::default() }, &[], &mut bytes)?;
        Ok(Chunk { bytes: Arc::new(bytes), ..Chunk::default() })
    }

    #[cold]
    fn close_records(&mut self) {
        let Packer { words: 1.., records, first_ns, last_ns, .. } = self.packer else { return };
        let mut body = self.body.take_room();
        self.packer.finish(&mut body);
        self.ready = mem::replace(&mut self.ready, Ok(None)).and_then(|earlier| {
            let mut ready = earlier.unwrap_or(Chunk { first_ns, ..Chunk::default() });
            let header = ChunkHeader {
                kind: chunk::RECORDS,
                subject: records,
                first_ns,
                last_ns,
                ..ChunkHeader::default()
            };
            self.append(header, &body.0, Arc::make_mut(&mut ready.bytes))?;
            ready.records += records;
            (ready.first_ns, ready.last_ns) =
                (ready.first_ns.min(first_ns), ready.last_ns.max(last_ns));
            Ok(Some(ready))
        });
        self.body = body;
    }

    fn append(&mut self, header: ChunkHeader, body: &[u8], out: &mut Vec<u8>) -> Result<(), Error> {
        let stored = &mut self.stored;
        stored.clear();
        stored.reserve(zstd::zstd_safe::compress_bound(body.len()));
        self.compressor.compress_to_buffer(body, stored).map_err(cannot_write)?;
        if body.len().max(stored.len()) > MAX_BODY_BYTES {
            let message =
                "cannot write a recording: a process's schemas are too large for one chunk";
            return Err(Error::new(ErrorKind::LimitReached, message));
        }
        let header = ChunkHeader {
            stored_bytes: stored.len() as u32,
            body_bytes: body.len() as u32,
            run: self.run,
            sequence: self.sequence,
            stored_checksum: crc32fast::hash(stored),
            ..header
        };
        self.sequence += 1;
        out.reserve_exact(ChunkHeader::BYTES + stored.len());
        header.write(out);
        out.extend_from_slice(stored);
        Ok(())
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder").field("sequence", &self.sequence).finish_non_exhaustive()
    }
}

pub(crate) fn cannot_write(error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write a recording: {error}"))
}

//! Encodes items and process state as the chunks of a recording.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::{fmt, io, mem};

use super::cut::{Cut, prelude};
use super::open_spans::{OpenSpans, Place};
use super::pack::Packer;
use super::samples::{SamplePacker, names};
use super::state::ProcessState;
use super::wire::BodyWriter;
use super::{history, state};
use crate::format::recording::{ChunkHeader, MAX_BODY_BYTES, chunk};
use crate::model::{
    History, Item, Listing, Loss, NativeFrame, PreludeTimes, ProcessInfo, Snapshot, StackSample,
    Thread,
};
use crate::{Error, ErrorKind};

/// zstd's fastest level that still uses entropy coding, which is what compresses the timestamps.
const LEVEL: i32 = 1;

/// A self-contained, compressed part of a recording. Cheap to clone. A recording is
/// `RECORDING_HEADER` followed by any subset of one encoder's chunks, in order.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    bytes: Arc<Vec<u8>>,
    records: u64,
    first_ns: u64,
    last_ns: u64,
    /// For a chunk of records, the places before it and after it. All earlier items are older.
    start: Place,
    end: Place,
}

impl Chunk {
    /// Whether both are chunks of records, and no other came between them.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.start == earlier.end
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The number of records, excluding lifecycle records.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// The time of the oldest item, or 0 if there is none.
    pub fn first_ns(&self) -> u64 {
        self.first_ns
    }

    /// The time of the newest item, or 0 if there is none.
    pub fn last_ns(&self) -> u64 {
        self.last_ns
    }
}

/// Encodes one [`Reader`](crate::tools::Reader)'s items as chunks.
///
/// Chunks are self-contained, so a new file can start at any chunk, and a queue of chunks can hold
/// recent history. A reader that is given several files from one encoder joins them again.
pub struct Encoder {
    packer: Packer,
    samples: SamplePacker,
    compressor: zstd::bulk::Compressor<'static>,
    /// Buffers for a chunk before and after compression, kept for reuse.
    body: BodyWriter,
    stored: Vec<u8>,
    run: u64,
    sequence: u64,
    /// The place after the last chunk of records.
    place: Place,
    /// Set while the items being packed are from a prelude of the input, which stays a prelude.
    copied: Option<PreludeTimes>,
    /// Empty unless items are pushed with [`Self::push_and_track`].
    open_spans: OpenSpans,
    /// Records that have been compressed but not yet taken.
    ready: Result<Option<Chunk>, Error>,
}

impl Encoder {
    /// Starts a new run.
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            packer: Packer::default(),
            samples: SamplePacker::default(),
            compressor: zstd::bulk::Compressor::new(LEVEL).map_err(cannot_write)?,
            body: BodyWriter::default(),
            stored: Vec::new(),
            run: RandomState::new().hash_one(std::time::SystemTime::now()),
            sequence: 0,
            place: Place::default(),
            copied: None,
            open_spans: OpenSpans::default(),
            ready: Ok(None),
        })
    }

    /// Records may be filtered out, but every sync record and gap must be pushed.
    #[inline(always)]
    pub fn push(&mut self, item: &Item<'_>) {
        if let Item::Sample(thread, sample) = item {
            return self.push_sample(thread, sample);
        }
        self.separate_prelude(item);
        self.packer.push(item);
        // Keep a gap in the same chunk as the sync record that follows it.
        if self.packer.is_full() && !matches!(item, Item::Gap(_)) {
            self.close_records();
        }
    }

    /// Like [`push`](Self::push), but makes [`prelude`](Self::prelude) possible. Items must be in
    /// time order.
    #[inline]
    pub fn push_and_track(&mut self, item: &Item<'_>) {
        if !matches!(item, Item::Sample(..)) {
            self.separate_prelude(item);
            self.open_spans.push(self.packer.number_of(item.thread().process), item);
        }
        self.push(item);
    }

    #[cold]
    fn push_sample(&mut self, thread: &Thread, sample: &StackSample) {
        self.samples.push(self.packer.number_of(thread.process), &thread.info, sample);
        if self.samples.is_full() {
            self.close_samples();
        }
    }

    /// About the size, before compression, of the stack samples that are in no chunk yet.
    pub fn sample_bytes(&self) -> u64 {
        self.samples.bytes as u64
    }

    #[inline(always)]
    fn separate_prelude(&mut self, item: &Item<'_>) {
        if item.thread().prelude != self.copied {
            self.close_records();
            self.copied = item.thread().prelude;
        }
    }

    /// The chunk that gives a file the spans that were open before its `first` chunk of records, or
    /// before the next one to be taken. Also returns how many spans did not fit in `max_bytes`.
    pub fn prelude(
        &mut self,
        first: Option<&Chunk>,
        max_bytes: u64,
    ) -> Result<(Chunk, u64), Error> {
        let Place { epoch, time_ns } = first.map_or(self.place, |chunk| chunk.start);
        let mut all = self.open_spans.missing_at(epoch);
        let left_out = prelude::keep_oldest(&mut all, max_bytes) + self.open_spans.untracked();
        let (mut chunk, mut bodies) = (Chunk::default(), Vec::new());
        for (number, missing) in all {
            let gap_ns = missing.rings.iter().map(|ring| ring.gap_ns).max().unwrap_or(0);
            let mut close = |packer: &mut Packer| {
                let mut body = BodyWriter::default();
                chunk.records += packer.records;
                packer.finish(&mut body);
                bodies.push((gap_ns, body));
            };
            let mut packer = Packer::for_process(number);
            prelude::items(&missing, time_ns, |item| {
                packer.push(&item);
                if packer.is_full() && !matches!(item, Item::Gap(_)) {
                    close(&mut packer);
                }
            });
            close(&mut packer);
        }
        for (last_ns, body) in bodies {
            let (kind, subject, first_ns) = (chunk::PRELUDE, epoch, time_ns);
            let header = ChunkHeader { kind, subject, first_ns, last_ns, ..ChunkHeader::default() };
            self.append(header, &body.0, Arc::make_mut(&mut chunk.bytes))?;
        }
        Ok((chunk, left_out))
    }

    /// Frees what is kept for a prelude to this chunk of records, or to an earlier one.
    pub fn release(&mut self, chunk: &Chunk) {
        self.open_spans.release(chunk.end.epoch);
    }

    /// Whether a full chunk is waiting for [`take_records`](Self::take_records).
    #[inline]
    pub fn is_full(&self) -> bool {
        !matches!(self.ready, Ok(None))
    }

    /// Everything pushed since the last call, if anything.
    pub fn take_records(&mut self) -> Result<Option<Chunk>, Error> {
        self.close_records();
        mem::replace(&mut self.ready, Ok(None))
    }

    /// The end of a file that leaves out the chunk of records `next`, and all later ones.
    pub fn cut_before(&self, next: &Chunk) -> Cut {
        Cut::new(next.first_ns, next.start.epoch, self.open_spans.missing_at(next.start.epoch))
    }

    /// The end of a file with all the chunks taken so far, which have all records before `time_ns`.
    pub fn cut_at(&self, time_ns: u64) -> Cut {
        Cut::new(time_ns, self.place.epoch, self.open_spans.missing_at(self.place.epoch))
    }

    /// The state of the process with this index.
    pub(crate) fn new_state(
        &mut self,
        (process, info): (usize, &Arc<ProcessInfo>),
        (snapshot, catalog): (Snapshot, &[Listing]),
        loss: Loss,
    ) -> ProcessState {
        let number = self.packer.number_of(process);
        let last_item = self.open_spans.last_item(number);
        let (info, catalog) = (Arc::clone(info), state::write_catalog(catalog));
        ProcessState { number, info, snapshot, catalog, loss, last_item, has_unread: false }
    }

    /// The chunk that gives `state` to a file. With a `cut`, it is the state where the file ends.
    pub fn state_chunk(&mut self, state: &ProcessState, cut: Option<&Cut>) -> Result<Chunk, Error> {
        let mut chunk = Chunk::default();
        self.append_state(state, cut, &mut chunk).map(|()| chunk)
    }

    pub(crate) fn append_state(
        &mut self,
        state: &ProcessState,
        cut: Option<&Cut>,
        chunk: &mut Chunk,
    ) -> Result<(), Error> {
        let (kind, subject) = (chunk::STATE, state.number);
        let header = ChunkHeader { kind, subject, ..ChunkHeader::default() };
        let earlier = cut.and_then(|cut| cut.snapshot_of(state));
        let body = state::write(state, earlier.as_ref().unwrap_or(&state.snapshot));
        self.append(header, &body.0, Arc::make_mut(&mut chunk.bytes))
    }

    /// The chunks that give a file a copy of a process's history, in about `max_bytes`. Its open
    /// spans count only if this follows the process's last state.
    pub fn history_chunk(
        &mut self,
        state: &ProcessState,
        copy: &History,
        max_bytes: u64,
    ) -> Result<Chunk, Error> {
        let mut bytes = Vec::new();
        let header = ChunkHeader {
            kind: chunk::HISTORY,
            subject: state.number,
            first_ns: self.sequence,
            last_ns: history::area_bits(copy.areas),
            ..ChunkHeader::default()
        };
        for body in history::write(copy, (state.number, &state.info), max_bytes) {
            self.append(header, &body.0, &mut bytes)?;
        }
        Ok(Chunk { bytes: Arc::new(bytes), ..Chunk::default() })
    }

    /// Adds to `chunk` the names of a process's frames, by offset, as far as `max_bytes` goes.
    pub fn append_names(
        &mut self,
        state: &ProcessState,
        (named, max_bytes): (&[(u32, Vec<NativeFrame>)], u64),
        chunk: &mut Chunk,
    ) -> Result<(), Error> {
        if named.is_empty() {
            return Ok(());
        }
        let max_bytes = max_bytes.min(MAX_BODY_BYTES as u64 / 2) as usize;
        let body = names::write((state.number, &state.info), named, max_bytes);
        let header =
            ChunkHeader { kind: chunk::NAMES, subject: state.number, ..ChunkHeader::default() };
        self.append(header, &body.0, Arc::make_mut(&mut chunk.bytes))
    }

    /// Treats later uses of this process index as a new process.
    pub(crate) fn forget(&mut self, process: usize) {
        self.close_records();
        self.open_spans.close(self.packer.number_of(process));
        self.packer.forget(process);
    }

    /// The chunk that ends a file. A file without one reads as cut off. The encoder stays usable.
    pub fn end(&mut self) -> Result<Chunk, Error> {
        let mut bytes = Vec::new();
        self.append(ChunkHeader { kind: chunk::END, ..ChunkHeader::default() }, &[], &mut bytes)?;
        Ok(Chunk { bytes: Arc::new(bytes), ..Chunk::default() })
    }

    /// Samples go before the records of their period, so that a [`Place`] is always just after records.
    #[cold]
    fn close_records(&mut self) {
        self.close_samples();
        let Packer { words: 1.., records, first_ns, last_ns, .. } = self.packer else { return };
        let mut body = self.body.take_buffer();
        self.packer.finish(&mut body);
        self.extend_ready((first_ns, last_ns), |encoder, ready| {
            let header = encoder.header_of_items(records, first_ns, last_ns);
            encoder.append(header, &body.0, Arc::make_mut(&mut ready.bytes))?;
            let time_ns = encoder.place.time_ns.max(last_ns.saturating_add(1)).max(header.first_ns);
            encoder.place = Place { epoch: encoder.sequence, time_ns };
            encoder.open_spans.epoch = encoder.sequence;
            ready.records += if encoder.copied.is_none() { records } else { 0 };
            Ok(())
        });
        self.body = body;
    }

    fn close_samples(&mut self) {
        let Some((first_ns, last_ns)) = self.samples.times() else { return };
        let body = mem::take(&mut self.samples).finish();
        self.extend_ready((first_ns, last_ns), |encoder, ready| {
            let header =
                ChunkHeader { kind: chunk::SAMPLES, first_ns, last_ns, ..Default::default() };
            encoder.append(header, &body.0, Arc::make_mut(&mut ready.bytes))
        });
    }

    /// Lets `add` append items of these times to the chunk that is waiting to be taken.
    fn extend_ready(
        &mut self,
        (first_ns, last_ns): (u64, u64),
        add: impl FnOnce(&mut Self, &mut Chunk) -> Result<(), Error>,
    ) {
        self.ready = mem::replace(&mut self.ready, Ok(None)).and_then(|earlier| {
            let mut ready =
                earlier.unwrap_or(Chunk { first_ns, start: self.place, ..Chunk::default() });
            add(self, &mut ready)?;
            ready.end = self.place;
            ready.first_ns = ready.first_ns.min(first_ns);
            ready.last_ns = ready.last_ns.max(last_ns);
            Ok(Some(ready))
        });
    }

    fn header_of_items(&mut self, records: u64, first_ns: u64, last_ns: u64) -> ChunkHeader {
        let (kind, subject, first_ns, last_ns) = match self.copied {
            None => (chunk::RECORDS, records, first_ns, last_ns),
            Some(PreludeTimes { end_ns, gap_ns, .. }) => {
                // The number that is skipped is that of the records which the input lacked.
                self.sequence += 1;
                (chunk::PRELUDE, self.sequence, end_ns, gap_ns)
            }
        };
        ChunkHeader { kind, subject, first_ns, last_ns, ..ChunkHeader::default() }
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

//! Groups items into chunks that are small relative to a size limit.

use std::collections::BTreeSet;

use runtime_events::tools::{
    Chunk, Cut, Encoder, History, HistoryAreas, Item, ProcessState, Reader,
};

use super::names::FrameNames;
use crate::failure::Result;
use crate::term::notice;
use crate::term::units::counted;

/// The limit fits at least this many chunks, so dropping the oldest chunk loses little.
const CHUNKS_IN_LIMIT: u64 = 8;
/// A generous estimate of the encoded size of a record's kind, timestamp and integer.
const ITEM_BYTES: u64 = 8;

pub struct Chunker {
    encoder: Encoder,
    /// An overestimate of the chunk's size, since the chunk is compressed only when closed.
    bytes: u64,
    max_bytes: u64,
    open: BTreeSet<usize>,
    /// The open processes that no state chunk has described yet.
    new: BTreeSet<usize>,
    has_left_out_spans: bool,
    names: FrameNames,
}

impl Chunker {
    pub fn new(limit: u64) -> Result<Self> {
        Ok(Self {
            encoder: Encoder::new()?,
            bytes: 0,
            max_bytes: limit / CHUNKS_IN_LIMIT,
            open: BTreeSet::new(),
            new: BTreeSet::new(),
            has_left_out_spans: false,
            names: FrameNames::default(),
        })
    }

    /// Returns whether the chunk is full. [`Self::prelude`] needs `tracks`, and items in time order.
    #[inline(always)]
    pub fn push(&mut self, item: &Item<'_>, tracks: bool) -> bool {
        if tracks {
            self.encoder.push_and_track(item)
        } else {
            self.encoder.push(item)
        }
        match item {
            Item::Record(record) => {
                self.bytes += ITEM_BYTES + record.bytes().len() as u64;
                self.names.note_record(record);
            }
            // A gap stays with the sync record after it, so only records and samples fill a chunk.
            Item::Sample(..) if self.encoder.sample_bytes() >= self.max_bytes => return true,
            _ => return self.encoder.is_full(),
        }
        self.bytes >= self.max_bytes || self.encoder.is_full()
    }

    /// Returns the items pushed since the last call as a chunk, or `None` if there were none.
    pub fn records(&mut self) -> Result<Option<Chunk>> {
        self.bytes = 0;
        Ok(self.encoder.take_records()?)
    }

    /// Returns the spans that were open before the chunk `first`, or else before the next chunk.
    pub fn prelude(&mut self, first: Option<&Chunk>, max_bytes: u64) -> Result<Chunk> {
        let (prelude, left_out) = self.encoder.prelude(first, max_bytes)?;
        if left_out > 0 && !std::mem::replace(&mut self.has_left_out_spans, true) {
            notice::warning(format_args!(
                "too many spans were open to repeat them all at the start of a file, so it lacks \
                 the begins of the newest {}; raise `--max-size`, or leave some out with `--filter`",
                counted(left_out, "span")
            ));
        }
        Ok(prelude)
    }

    /// No file will start at this chunk, or before it.
    pub fn release(&mut self, chunk: &Chunk) {
        self.encoder.release(chunk);
    }

    /// Includes `process` in every state chunk until [`Self::close`] is called for it.
    pub fn open(&mut self, process: usize) {
        self.open.insert(process);
        self.new.insert(process);
    }

    pub fn is_open(&self, process: usize) -> bool {
        self.open.contains(&process)
    }

    /// Returns a state chunk: the status, catalog and stacks of each open process.
    pub fn state(&mut self, reader: &mut Reader) -> Result<Chunk> {
        self.state_at(None, reader)
    }

    fn state_at(&mut self, cut: Option<&Cut>, reader: &mut Reader) -> Result<Chunk> {
        self.new.clear();
        Ok(self.encoder.take_state(reader, self.open.iter().copied(), cut)?)
    }

    /// Like [`Self::state`], for only the processes that were opened since the last state chunk.
    pub fn new_state(&mut self, reader: &mut Reader) -> Result<Chunk> {
        Ok(self.encoder.take_state(reader, std::mem::take(&mut self.new), None)?)
    }

    /// Returns the final state of a fully read process, whose index may then be reused.
    pub fn close(&mut self, process: usize, reader: &mut Reader) -> Result<ProcessState> {
        self.open.remove(&process);
        self.new.remove(&process);
        Ok(self.encoder.close(reader, process)?)
    }

    /// Returns a closed process's state chunk, for a file that may end at a `cut`.
    pub fn last_state(&mut self, state: &ProcessState, cut: Option<&Cut>) -> Result<Chunk> {
        let mut chunk = self.encoder.state_chunk(state, cut)?;
        self.append_names(state, self.max_bytes, &mut chunk).map(|()| chunk)
    }

    /// Has the process's last state name the frames in this copy of its history too.
    pub fn note_frames(&mut self, state: &ProcessState, history: &History) {
        self.names.note_history(state.info(), history);
    }

    /// Returns the names of the frames that the open processes took themselves.
    pub fn frame_names(&mut self, reader: &mut Reader) -> Result<Chunk> {
        let mut chunk = Chunk::default();
        let has_frames = |&process: &usize| self.names.has_any(reader.processes()[process].info());
        let processes = Vec::from_iter(self.open.iter().copied().filter(has_frames));
        for &process in &processes {
            let state = self.encoder.state_of(reader, process)?;
            self.append_names(&state, self.max_bytes / processes.len() as u64, &mut chunk)?;
        }
        Ok(chunk)
    }

    fn append_names(&mut self, state: &ProcessState, max_bytes: u64, chunk: &mut Chunk) -> Result {
        Ok(self.encoder.append_names(state, (&self.names.names(state), max_bytes), chunk)?)
    }

    /// Returns the chunks that save a copy of a process's history, in about `max_bytes`.
    pub fn history(
        &mut self,
        state: &ProcessState,
        history: &History,
        max_bytes: u64,
    ) -> Result<Chunk> {
        Ok(self.encoder.history_chunk(state, history, max_bytes)?)
    }

    /// Like [`Self::history`], for a process that is open.
    pub fn history_of(
        &mut self,
        process: usize,
        reader: &mut Reader,
        history: &History,
        max_bytes: u64,
    ) -> Result<Chunk> {
        let state = self.encoder.state_of(reader, process)?;
        self.note_frames(&state, history);
        self.history(&state, history, max_bytes)
    }

    /// Returns the async spans that were open at `cut`, but whose begins the rings had lost. It
    /// must follow the processes' last state.
    pub fn lost_open_spans(
        &mut self,
        cut: &Cut,
        reader: &mut Reader,
        max_bytes: u64,
    ) -> Result<Vec<Chunk>> {
        let has_lost = |process: &usize| reader.processes()[*process].loss().records() > 0;
        let processes = Vec::from_iter(self.open.iter().copied().filter(has_lost));
        let mut chunks = Vec::new();
        for &process in &processes {
            let history = reader.history(process, HistoryAreas::OPEN_SPANS)?;
            let Some(mut history) = history.filter(|history| history.areas.open_spans) else {
                continue;
            };
            history.retain_periods(|begin_ns, _| begin_ns < cut.time_ns());
            chunks.push(self.history_of(
                process,
                reader,
                &history,
                max_bytes / processes.len() as u64,
            )?);
        }
        Ok(chunks)
    }

    /// Returns the end of a file that leaves out `next`, and all later chunks.
    pub fn cut_before(&self, next: &Chunk) -> Cut {
        self.encoder.cut_before(next)
    }

    /// Returns the end of a file that has all chunks so far, with all records before `time_ns`.
    pub fn cut_at(&self, time_ns: u64) -> Cut {
        self.encoder.cut_at(time_ns)
    }

    /// Returns the chunks that end a file: the state of each open process, and the end marker.
    pub fn ending(&mut self, cut: Option<&Cut>, reader: &mut Reader) -> Result<[Chunk; 2]> {
        Ok([self.state_at(cut, reader)?, self.encoder.end()?])
    }
}

//! Saves a reader's input as a recording.

use std::collections::HashSet;
use std::io::Write;
use std::ops::ControlFlow;

use super::merge::Order;
use super::open_files::Reader;
use crate::Error;
use crate::format::recording::RECORDING_HEADER;
use crate::model::{HistoryAreas, Snapshot};
use crate::recording::cut::Cut;
use crate::recording::encoder::{Chunk, Encoder, cannot_write};
use crate::recording::state::ProcessState;

impl Reader {
    /// The processes that may have items that have not been delivered.
    fn processes_with_unread(&self) -> HashSet<usize> {
        // Only loading a chunk would tell whose records it has.
        let has_chunks = self.replays.unfinished().next().is_some();
        let unloaded = self.processes.iter().enumerate().filter(|(_, process)| {
            process.reader.as_ref().map_or(has_chunks, |file| !file.is_caught_up())
        });
        let queued = self.streams.iter().filter(|stream| !stream.is_drained());
        unloaded.map(|(index, _)| index).chain(queued.map(|stream| stream.thread.process)).collect()
    }
}

impl Encoder {
    /// Encodes the current status, catalog, stacks and dropped counts of these processes. A file
    /// needs one state for each of its processes. If it has several, the last one wins. With a
    /// `cut`, a process that has later records is described as it was there.
    pub fn take_state(
        &mut self,
        reader: &mut Reader,
        processes: impl IntoIterator<Item = usize>,
        cut: Option<&Cut>,
    ) -> Result<Chunk, Error> {
        let mut chunk = Chunk::default();
        let unread = cut.map(|_| reader.processes_with_unread()).unwrap_or_default();
        for index in processes {
            let mut state = self.state_of(reader, index)?;
            state.has_unread = unread.contains(&index);
            self.append_state(&state, cut, &mut chunk)?;
        }
        Ok(chunk)
    }

    /// The final state of a process that has been read to its end. Later uses of its index are a
    /// new process, so call this together with [`Reader::forget`].
    pub fn close(&mut self, reader: &mut Reader, process: usize) -> Result<ProcessState, Error> {
        let state = self.state_of(reader, process)?;
        self.forget(process);
        Ok(state)
    }

    /// The current state of a process.
    pub fn state_of(&mut self, reader: &mut Reader, index: usize) -> Result<ProcessState, Error> {
        let (catalog, stacks) = (reader.catalog(index)?, reader.stacks(index)?);
        let process = &reader.processes()[index];
        let snapshot = Snapshot { status: process.status(), stacks };
        Ok(self.new_state((index, process.info()), (snapshot, &catalog), process.loss()))
    }
}

/// Writes one pass of `reader` as a complete recording, and returns the number of records. After an
/// error, the output is a recording that is cut off.
pub fn save(reader: &mut Reader, mut out: impl Write) -> Result<u64, Error> {
    let mut encoder = Encoder::new()?;
    out.write_all(&RECORDING_HEADER).map_err(cannot_write)?;
    let mut records = 0;
    let mut write = |chunk: Chunk| {
        records += chunk.records();
        out.write_all(chunk.bytes()).and_then(|()| out.flush()).map_err(cannot_write)
    };
    let processes = 0..reader.processes().len();
    write(encoder.take_state(reader, processes.clone(), None)?)?;
    let mut has_more = true;
    while has_more {
        reader.poll(
            Order::ByBlock,
            #[inline(always)]
            |item| {
                encoder.push(&item);
                if encoder.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        )?;
        has_more = encoder.is_full();
        encoder.take_records()?.map(&mut write).transpose()?;
    }
    for process in processes {
        let state = encoder.state_of(reader, process)?;
        write(encoder.state_chunk(&state, None)?)?;
        if let Some(history) = reader.history(process, HistoryAreas::ALL)? {
            write(encoder.history_chunk(&state, &history, u64::MAX)?)?;
        }
    }
    write(encoder.end()?)?;
    Ok(records)
}

//! Saves a reader's input as a recording.

use std::io::Write;
use std::ops::ControlFlow;

use super::merge::Order;
use super::open_files::Reader;
use crate::Error;
use crate::format::recording::RECORDING_HEADER;
use crate::model::Snapshot;
use crate::recording::encoder::{Chunk, Encoder, cannot_write};

impl Encoder {
    /// Encodes the current status, catalog, stacks and dropped counts of these processes. A file
    /// needs one state for each of its processes. If it has several, the last one wins.
    pub fn take_state(
        &mut self,
        reader: &mut Reader,
        processes: impl IntoIterator<Item = usize>,
    ) -> Result<Chunk, Error> {
        let mut chunk = Chunk::default();
        for index in processes {
            let (catalog, stacks) = (reader.catalog(index)?, reader.stacks(index)?);
            let process = &reader.processes()[index];
            let snapshot = Snapshot { status: process.status(), stacks };
            self.append_state(
                (index, process.info()),
                (&snapshot, &catalog),
                process.loss(),
                &mut chunk,
            )?;
        }
        Ok(chunk)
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
    write(encoder.take_state(reader, processes.clone())?)?;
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
    write(encoder.take_state(reader, processes)?)?;
    write(encoder.end()?)?;
    Ok(records)
}

//! Maps the process, ring and event numbers of a recorder's run to a reader's indexes.

use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;

use super::open_files::Reader;
use crate::consumer::process::recorded_process::Process;
use crate::model::{ProcessInfo, UtcStep};
use crate::recording::allowance::ENTRY_BYTES;
use crate::recording::definitions::{ChunkIds, read_event, read_info};
use crate::recording::wire::BodyReader;

#[derive(Debug)]
pub(super) struct ReplayedRing {
    pub(super) stream: usize,
    /// The counted records that the chunks so far account for. `None` before the first chunk.
    pub(super) records: Option<u64>,
    /// The run's count of damaged chunks when this ring last appeared.
    pub(super) damaged_chunks: u64,
}

#[derive(Debug, Default)]
pub(super) struct IdMap {
    pub(super) processes: HashMap<u64, usize>,
    pub(super) rings: HashMap<(usize, u64), ReplayedRing>,
}

impl IdMap {
    /// Reads the definitions at the start of a chunk's body, and adds the new ones to `reader`.
    pub(super) fn define(
        &mut self,
        input: &mut BodyReader<'_>,
        path: &Path,
        reader: &mut Reader,
    ) -> Option<ChunkIds> {
        let processes =
            input.list(|input| self.process(input.number()?, read_info(input, path)?, reader))?;
        let events = input.list(|input| {
            let process = *processes.get(input.number_as::<usize>()?)?;
            let (address, declared) = read_event(input)?;
            let table = &mut reader.processes[process].events;
            if let Some(known) = table.get(address).filter(|event| event.declared == declared) {
                return Some((process, known.clone()));
            }
            let keys = &mut reader.context.keys;
            let allocated = keys.allocated_bytes;
            let event = keys.event(address, declared);
            let bytes = keys.allocated_bytes.wrapping_sub(allocated) + table.insert(event.clone());
            reader.replays.allowance.charge(bytes)?;
            Some((process, event))
        })?;
        Some(ChunkIds { processes, events })
    }

    fn process(&mut self, number: u64, info: ProcessInfo, reader: &mut Reader) -> Option<usize> {
        let Some(&process) = self.processes.get(&number) else {
            let binary_bytes = info.binary.as_ref().map_or(0, |binary| binary.text_bytes());
            reader.replays.allowance.charge(ENTRY_BYTES + step_bytes(&info) + binary_bytes)?;
            self.processes.insert(number, reader.processes.len());
            reader.processes.push(Process::new(info, None));
            return Some(reader.processes.len() - 1);
        };
        // Only the steps of UTC can change, and the numbering when a later record reveals it.
        let known = &reader.processes[process].info;
        let bytes_before = step_bytes(known);
        known.utc_steps.merge(info.utc_steps.known());
        reader.replays.allowance.charge(step_bytes(known) - bytes_before)?;
        let info = ProcessInfo { utc_steps: known.utc_steps.clone(), ..info };
        if reader.processes[process].info.numbering_assumed && !info.numbering_assumed {
            let (process, mut streams) = reader.with_streams(process);
            process.set_info(info, &mut streams);
        }
        Some(process)
    }

    /// The stream of the run's first ring. Adds a ring if the run has processes but no ring yet.
    pub(super) fn first_stream(&mut self, reader: &mut Reader) -> Option<usize> {
        self.rings.values().map(|ring| ring.stream).min().or_else(|| {
            let process = *self.processes.values().min()?;
            Some(self.ring(process, 0, reader)?.stream)
        })
    }

    pub(super) fn ring(
        &mut self,
        process: usize,
        number: u64,
        reader: &mut Reader,
    ) -> Option<&mut ReplayedRing> {
        let vacant = match self.rings.entry((process, number)) {
            Entry::Occupied(known) => return Some(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        reader.replays.allowance.charge(ENTRY_BYTES)?;
        let (owner, mut streams) = reader.with_streams(process);
        let stream = streams.add(&owner.info, None);
        Some(vacant.insert(ReplayedRing { stream, records: None, damaged_chunks: 0 }))
    }
}

fn step_bytes(info: &ProcessInfo) -> usize {
    info.utc_steps.count() * size_of::<UtcStep>()
}

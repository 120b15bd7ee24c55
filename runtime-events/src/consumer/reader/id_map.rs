//! Gives the processes, rings and events of a recorder's run their places in a reader.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::definitions::{read_event, read_info, schema_bytes};
use super::wire::Input;
use crate::consumer::event::Event;
use crate::consumer::process::Process;
use crate::consumer::sources::Sources;
use crate::consumer::status::ProcessInfo;

/// What a process, a ring or an event costs a reader, roughly; and each byte of a parsed schema.
pub(super) const ENTRY_COST: usize = 1024;
pub(super) const SCHEMA_BYTE_COST: usize = 64;

/// A chunk's definitions, by their indexes there. A process is its index in the reader.
pub(super) struct Defined {
    pub(super) processes: Vec<usize>,
    pub(super) events: Vec<(usize, Arc<Event>)>,
}

/// One of the run's rings.
#[derive(Debug)]
pub(super) struct Ring {
    pub(super) stream: usize,
    /// The counted records that the chunks so far account for; `None` before the first.
    pub(super) records: Option<u64>,
    /// How many of the run's chunks had proved damaged when it was last met.
    pub(super) damaged_chunks: u64,
}

#[derive(Debug, Default)]
pub(super) struct Cast {
    processes: HashMap<u64, usize>,
    pub(super) rings: HashMap<(usize, u64), Ring>,
    /// Bytes that the run may still make a reader keep. Without a limit, a few compressed bytes
    /// could declare millions of things.
    pub(super) allowance: usize,
}

impl Cast {
    pub(super) fn charge(&mut self, bytes: usize) -> Option<()> {
        self.allowance = self.allowance.checked_sub(bytes)?;
        Some(())
    }

    /// Reads the definitions that open a body, and adds what is new to `sources`.
    pub(super) fn define(
        &mut self,
        input: &mut Input<'_>,
        path: &Path,
        sources: &mut Sources,
    ) -> Option<Defined> {
        let processes =
            input.list(|input| self.process(input.number()?, read_info(input, path)?, sources))?;
        let events = input.list(|input| {
            let process = *processes.get(input.narrow::<usize>()?)?;
            let (address, declared) = read_event(input)?;
            let table = &mut sources.processes[process].events;
            if let Some(known) = table.get(address).filter(|it| it.declared == declared) {
                return Some((process, known.clone()));
            }
            self.charge(
                ENTRY_COST + schema_bytes(&declared) * SCHEMA_BYTE_COST + table.growth_for(address),
            )?;
            let event = sources.shared.keys.event(address, declared);
            table.insert(event.clone());
            Some((process, event))
        })?;
        Some(Defined { processes, events })
    }

    fn process(&mut self, number: u64, info: ProcessInfo, sources: &mut Sources) -> Option<usize> {
        let Some(&process) = self.processes.get(&number) else {
            self.charge(ENTRY_COST)?;
            self.processes.insert(number, sources.processes.len());
            sources.processes.push(Process::new(info, None));
            return Some(sources.processes.len() - 1);
        };
        // The numbering is all that can change, when a later record shows it.
        if sources.processes[process].info.numbering_assumed && !info.numbering_assumed {
            let (process, mut streams) = sources.with_streams(process);
            process.set_info(info, &mut streams);
        }
        Some(process)
    }

    pub(super) fn ring(
        &mut self,
        process: usize,
        number: u64,
        sources: &mut Sources,
    ) -> Option<&mut Ring> {
        if !self.rings.contains_key(&(process, number)) {
            self.charge(ENTRY_COST)?;
            let (owner, mut streams) = sources.with_streams(process);
            let stream = streams.add(&owner.info, None);
            self.rings.insert((process, number), Ring { stream, records: None, damaged_chunks: 0 });
        }
        self.rings.get_mut(&(process, number))
    }
}

//! The start of every chunk's body: the processes and events that the rest of the chunk refers to.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::wire::{BodyReader, BodyWriter};
use crate::format::catalog::{EventKind, MAX_SCHEMA_BYTES, Notes};
use crate::format::ocaml_ids::Numbering;
use crate::model::{
    Binary, Declaration, Event, EventAddress, KnownSteps, MAX_OTHER_SCHEMAS, Meaning, ProcessInfo,
    Runtime, StartFilter,
};

/// What a chunk's process and event indexes refer to. A process is its index in the reader.
pub(crate) struct ChunkIds {
    pub(crate) processes: Vec<usize>,
    pub(crate) events: Vec<(usize, Arc<Event>)>,
}

/// As much of a chunk's definitions as it takes to unpack records, which needs no reader.
pub(super) struct Outline {
    /// The number of each process in the run.
    pub(super) processes: Vec<u64>,
    /// Each event's address, after the number of its process.
    pub(super) events: Vec<(u64, EventAddress)>,
}

impl Outline {
    pub(super) fn read(input: &mut BodyReader<'_>) -> Option<Self> {
        let processes = input.list(|input| input.number())?;
        let events = input.list(|input| {
            Some((*processes.get(input.number_as::<usize>()?)?, EventAddress(input.number_as()?)))
        })?;
        Some(Self { processes, events })
    }
}

/// The definitions of a chunk being written.
#[derive(Debug, Default)]
pub(crate) struct Definitions {
    /// Each process, with its number in the run.
    processes: Vec<(u64, Arc<ProcessInfo>)>,
    process_indexes: HashMap<u64, usize>,
    /// Each event, with its process's index in `processes`.
    events: Vec<(usize, Arc<Event>)>,
    /// Keyed by the process's index and the event's memory address, which cannot be reused while
    /// `events` holds the event.
    event_indexes: HashMap<(usize, usize), usize>,
    /// The approximate encoded size.
    pub(crate) bytes: usize,
}

/// An upper bound on the fixed part of a definition.
const FIXED_BYTES: usize = 512;
/// The most that a step of UTC takes.
const STEP_BYTES: usize = 21;

impl Definitions {
    /// The index of a process, which is added if it is new.
    pub(crate) fn process(&mut self, number: u64, info: &Arc<ProcessInfo>) -> usize {
        let index = *self.process_indexes.entry(number).or_insert_with(|| {
            self.bytes +=
                FIXED_BYTES + info.filter.globs.len() + info.utc_steps.count() * STEP_BYTES;
            self.bytes += info.binary.as_ref().map_or(0, Binary::text_bytes);
            self.processes.push((number, info.clone()));
            self.processes.len() - 1
        });
        self.processes[index].1 = info.clone();
        index
    }

    /// The index of an event, which is added if it is new. `process` is its process's index.
    pub(crate) fn event(&mut self, process: usize, event: &Arc<Event>) -> usize {
        *self.event_indexes.entry((process, Arc::as_ptr(event) as usize)).or_insert_with(|| {
            self.bytes += FIXED_BYTES + event.module().len() + schema_bytes(&event.declared);
            self.bytes += event.meaning().text_bytes();
            self.events.push((process, event.clone()));
            self.events.len() - 1
        })
    }

    pub(crate) fn write(&self, out: &mut BodyWriter) {
        out.list(&self.processes, |out, (number, info)| {
            out.number(*number);
            write_info(out, info);
        });
        out.list(&self.events, |out, (process, event)| {
            let declared = &event.declared;
            out.numbers([*process as u64, event.address.0.into()]);
            out.bytes(&declared.name);
            out.option(declared.kind.map(|kind| kind as u64));
            out.bytes(&declared.file);
            out.number(declared.line.into());
            out.bytes(&declared.schema);
            out.list(&declared.other_schemas, |out, schema| out.bytes(schema));
            out.bytes(&declared.module);
            write_meaning(out, &declared.meaning);
        });
    }
}

fn schema_bytes(declared: &Declaration) -> usize {
    declared.schema.len() + declared.other_schemas.iter().map(|other| other.len()).sum::<usize>()
}

/// Ends an event's entry. Writes nothing for an event that has no options and no doc comment.
pub(crate) fn write_meaning(out: &mut BodyWriter, meaning: &Meaning) {
    if *meaning != Meaning::default() {
        let Notes { flags, unit, doc } = meaning.notes();
        out.number(flags.into());
        out.bytes(unit);
        out.bytes(doc);
    }
}

pub(crate) fn read_meaning(input: &mut BodyReader<'_>) -> Meaning {
    let mut read = || {
        let (flags, unit, doc) = (input.number()? as u8, input.text()?, input.text()?);
        Some(Meaning::new(Notes { flags, unit: &unit, doc: &doc }))
    };
    read().unwrap_or_default()
}

fn write_info(out: &mut BodyWriter, info: &ProcessInfo) {
    out.numbers([(info.runtime == Runtime::Ocaml).into(), info.pid.into()]);
    out.option(info.parent_pid.map(u64::from));
    out.bytes(&info.program);
    out.bytes(&info.host);
    out.option(info.start_ns);
    out.option(info.utc_offset_ns.map(|offset| offset as u64));
    out.numbers([info.ring_bytes, info.max_rings as u64, info.on_disk.into()]);
    out.numbers([(info.numbering == Numbering::Before53).into(), info.numbering_assumed.into()]);
    out.bytes(&info.filter.globs);
    out.number(info.filter.is_variable.into());
    let KnownSteps { logged, observed } = info.utc_steps.known();
    for steps in [&logged, observed.as_slice()] {
        out.list(steps, |out, &(time_ns, offset_ns)| out.numbers([time_ns, offset_ns as u64]));
    }
    out.option(info.binary.as_ref().map(|binary| binary.load_address));
    if let Some(binary) = &info.binary {
        out.bytes(&binary.build_id);
        out.bytes(binary.path.as_os_str().as_encoded_bytes());
    }
}

pub(crate) fn read_info(input: &mut BodyReader<'_>, path: &Path) -> Option<ProcessInfo> {
    let mut info = ProcessInfo {
        path: path.to_owned(),
        recorded: true,
        runtime: if input.flag()? { Runtime::Ocaml } else { Runtime::Rust },
        pid: input.number_as()?,
        parent_pid: input.option()?.map(|pid| pid as u32),
        program: input.text()?,
        host: input.text()?,
        start_ns: input.option()?,
        utc_offset_ns: input.option()?.map(|offset| offset as i64),
        ring_bytes: input.number()?,
        max_rings: input.number_as()?,
        on_disk: input.flag()?,
        numbering: if input.flag()? { Numbering::Before53 } else { Numbering::Since53 },
        numbering_assumed: input.flag()?,
        ..ProcessInfo::default()
    };
    // The first release wrote no more than that.
    if !input.0.is_empty() {
        info.filter = StartFilter { globs: input.text()?, is_variable: input.flag()? };
        let mut steps = || input.list(|input| Some((input.number()?, input.number()? as i64)));
        info.utc_steps.merge(KnownSteps { logged: steps()?, observed: steps()?.pop() });
    }
    info.binary = read_binary(input);
    Some(info)
}

fn read_binary(input: &mut BodyReader<'_>) -> Option<Binary> {
    let (load_address, build_id) = (input.option()??, input.bytes()?);
    Binary::new(input.bytes()?, build_id, load_address)
}

/// Reads the part of an event's definition that follows its process's index.
pub(crate) fn read_event(input: &mut BodyReader<'_>) -> Option<(EventAddress, Declaration)> {
    let address = EventAddress(input.number_as()?);
    let mut declared = read_declaration(input)?;
    declared.other_schemas =
        input.list(read_schema).filter(|list| list.len() <= MAX_OTHER_SCHEMAS)?;
    // The first release's entries end before the module.
    declared.module = input.text().unwrap_or_default();
    declared.meaning = read_meaning(input);
    Some((address, declared))
}

/// Reads the fields that an event's definition shares with an entry in a saved catalog.
pub(crate) fn read_declaration(input: &mut BodyReader<'_>) -> Option<Declaration> {
    Some(Declaration {
        name: input.text()?,
        kind: input.option()?.and_then(|kind| EventKind::from_byte(kind.try_into().ok()?)),
        file: input.text()?,
        line: input.number_as()?,
        schema: read_schema(input)?,
        ..Declaration::default()
    })
}

fn read_schema(input: &mut BodyReader<'_>) -> Option<Arc<[u8]>> {
    input.bytes().filter(|bytes| bytes.len() <= 2 * MAX_SCHEMA_BYTES).map(Arc::from)
}

//! A chunk of state: what a ring file would say of its process, apart from records.

use super::cast::{Cast, Defined, ENTRY_COST, SCHEMA_BYTE_COST};
use super::definitions::{Definitions, read_kind, read_schema};
use super::wire::{Input, Output};
use crate::Error;
use crate::consumer::item::{Frame, Stack, Thread};
use crate::consumer::loss::Loss;
use crate::consumer::process::{Listing, Saved};
use crate::consumer::reader::Reader;
use crate::consumer::sources::Sources;
use crate::consumer::status::{Ending, Status};
use crate::payload::Schema;

/// The body for one of a reader's processes, which has this `number` in the run.
pub(super) fn write(reader: &mut Reader, process: usize, number: u64) -> Result<Output, Error> {
    let (catalog, stacks) = (reader.catalog(process)?, reader.stacks(process)?);
    let process = &reader.processes()[process];
    let (status, loss) = (process.status(), process.loss());
    let mut definitions = Definitions::default();
    let index = definitions.process(number, process.info());

    let mut out = Output::default();
    out.numbers([status.alive.into(), status.paused.into(), status.ending as u64]);
    out.option(status.exit_status.map(|status| (status as u32).into()));
    out.option(status.end_ns);
    out.numbers([status.observed_ns, status.rings_used as u64, status.threads_without_ring]);
    out.numbers([status.events_refused, status.rings_cut_short]);
    out.numbers([loss.dropped_reentrant, loss.dropped_no_ring, loss.dropped_no_event]);
    out.list(&catalog, |out, listing| {
        out.bytes(&listing.name);
        out.option(listing.kind.map(|kind| kind as u64));
        out.bytes(&listing.file);
        out.number(listing.line.into());
        out.bytes(listing.schema.as_ref().map_or(&[][..], Schema::as_bytes));
        out.option(listing.enabled.map(u64::from));
    });
    out.list(&stacks, |out, Stack { thread, depth, frames }| {
        out.numbers([thread.ring as u64, thread.tid.into()]);
        out.bytes(&thread.name);
        out.number((*depth).into());
        out.list(frames, |out, frame| {
            let event = definitions.event(index, &frame.event) as u64;
            out.numbers([event, frame.instance.unwrap_or(0), frame.begin_ns]);
        });
    });

    let mut body = Output::default();
    definitions.write(&mut body);
    body.0.append(&mut out.0);
    Ok(body)
}

/// Gives the process what follows the definitions.
pub(super) fn read(
    mut input: Input<'_>,
    defined: &Defined,
    cast: &mut Cast,
    sources: &mut Sources,
) -> Option<()> {
    let process = *defined.processes.first()?;
    let status = Status {
        alive: input.flag()?,
        paused: input.flag()?,
        ending: Ending::from_word(input.number()?),
        exit_status: input.option()?.map(|status| status as i32),
        end_ns: input.option()?,
        observed_ns: input.number()?,
        rings_used: input.narrow()?,
        threads_without_ring: input.number()?,
        events_refused: input.number()?,
        rings_cut_short: input.number()?,
    };
    let dropped = Loss {
        dropped_reentrant: input.number()?,
        dropped_no_ring: input.number()?,
        dropped_no_event: input.number()?,
        ..Loss::default()
    };
    let catalog = input.list(|input| {
        let (name, kind, file, line) =
            (input.text()?, read_kind(input)?, input.text()?, input.narrow()?);
        let schema = read_schema(input)?;
        cast.charge(ENTRY_COST + schema.len() * SCHEMA_BYTE_COST)?;
        let schema = Schema::parse(&schema).ok().filter(|_| !schema.is_empty());
        Some(Listing { name, kind, file, line, schema, enabled: input.option()?.map(|on| on != 0) })
    })?;
    let stacks = input.list(|input| {
        let stream = cast.ring(process, input.number()?, sources)?.stream;
        let thread = sources.streams[stream].thread.clone();
        let thread = Thread { tid: input.narrow()?, name: input.text()?, ..thread };
        let depth = input.narrow()?;
        let frames = input.list(|input| {
            let event = defined.events.get(input.narrow::<usize>()?)?.1.clone();
            let instance = Some(input.number()?).filter(|&instance| instance != 0);
            Some(Frame { event, instance, begin_ns: input.number()? })
        })?;
        cast.charge(ENTRY_COST + size_of_val(&frames[..]))?;
        Some(Stack { thread, depth, frames })
    })?;
    let process = &mut sources.processes[process];
    (process.saved, process.dropped) = (Saved { status, catalog, stacks }, dropped);
    Some(())
}

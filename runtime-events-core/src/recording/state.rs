//! A state chunk: a process's status, dropped counts, catalog and stacks.

use std::sync::Arc;

use super::allowance::{Allowance, ENTRY_BYTES};
use super::definitions::{ChunkIds, Definitions, read_declaration, read_meaning, write_meaning};
use super::open_spans::Place;
use super::wire::{BodyReader, BodyWriter};
use crate::model::{
    Ending, Frame, KeyAllocator, Listing, Loss, ProcessInfo, RawCrash, SampledCpu, Sampling,
    Snapshot, Stack, Status, Thread,
};
use crate::payload::Schema;

/// What a state chunk says of a process, before it has a place in a file.
#[derive(Debug)]
pub struct ProcessState {
    /// The process's number in the run.
    pub(crate) number: u64,
    pub(crate) info: Arc<ProcessInfo>,
    pub(crate) snapshot: Snapshot,
    pub(crate) catalog: BodyWriter,
    /// Only the dropped counts are saved.
    pub(crate) loss: Loss,
    /// The newest item that has been pushed and tracked.
    pub(super) last_item: Place,
    /// The reader may have more items of the process.
    pub(crate) has_unread: bool,
}

impl ProcessState {
    /// The process's identity.
    pub fn info(&self) -> &ProcessInfo {
        &self.info
    }

    /// Its status when this state was taken.
    pub fn status(&self) -> &Status {
        &self.snapshot.status
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let stacks = self.snapshot.stacks.iter();
        size_of::<Self>()
            + size_of::<ProcessInfo>()
            + self.catalog.0.capacity()
            + stacks.map(|stack| size_of::<Stack>() + size_of_val(&stack.frames[..])).sum::<usize>()
    }
}

pub(crate) fn write_catalog(catalog: &[Listing]) -> BodyWriter {
    let mut out = BodyWriter::default();
    out.list(catalog, |out, listing| {
        out.bytes(&listing.name);
        out.option(listing.kind.map(|kind| kind as u64));
        out.bytes(&listing.file);
        out.number(listing.line.into());
        out.bytes(listing.schema.as_ref().map_or(&[][..], Schema::as_bytes));
        out.option(listing.enabled.map(u64::from));
        write_meaning(out, &listing.meaning);
    });
    out.0.shrink_to_fit();
    out
}

/// Encodes the body of a state chunk, with `snapshot` in place of the state's own.
pub(crate) fn write(state: &ProcessState, snapshot: &Snapshot) -> BodyWriter {
    let ProcessState { number, info, catalog, loss, .. } = state;
    let Snapshot { status, stacks } = snapshot;
    let mut definitions = Definitions::default();
    let index = definitions.process(*number, info);

    let mut out = BodyWriter::default();
    out.numbers([status.alive.into(), status.paused.into(), status.ending as u64]);
    out.option(status.exit_status.map(|status| (status as u32).into()));
    out.option(status.end_ns);
    out.numbers([status.observed_ns, status.rings_used as u64, status.threads_without_ring]);
    out.numbers([status.events_refused, status.rings_cut_short]);
    out.numbers([loss.dropped_reentrant, loss.dropped_no_ring, loss.dropped_no_event]);
    out.0.extend_from_slice(&catalog.0);
    out.list(stacks, |out, Stack { thread, depth, frames }| {
        out.numbers([thread.ring as u64, thread.tid.into()]);
        out.bytes(&thread.name);
        out.number((*depth).into());
        out.list(frames, |out, frame| {
            let event = definitions.event(index, &frame.event) as u64;
            out.numbers([event, frame.instance.unwrap_or(0), frame.begin_ns]);
        });
    });
    let slots = Vec::from_iter(status.lock_slots.into_iter().filter(|&slot| slot != 0));
    out.list(&slots, |out, &slot| out.number(slot));
    out.option(status.signal.map(|signal| (signal as u32).into()));
    out.list(status.sampling.as_slice(), |out, sampling| {
        out.numbers([sampling.since_ns, sampling.period_ns, sampling.cpu as u64]);
        out.numbers([sampling.has_blocked.into(), sampling.lost]);
        out.numbers([sampling.late_ns, sampling.brief_threads]);
    });
    let crash = status.crash.map(RawCrash::to_words).unwrap_or_default();
    out.list(&crash, |out, &word| out.number(word));

    let mut body = BodyWriter::default();
    definitions.write(&mut body);
    body.0.append(&mut out.0);
    body
}

fn read_status(input: &mut BodyReader<'_>) -> Option<(Status, Loss)> {
    let status = Status {
        alive: input.flag()?,
        paused: input.flag()?,
        ending: Ending::from_word(input.number()?),
        exit_status: input.option()?.map(|status| status as i32),
        end_ns: input.option()?,
        observed_ns: input.number()?,
        rings_used: input.number_as()?,
        threads_without_ring: input.number()?,
        events_refused: input.number()?,
        rings_cut_short: input.number()?,
        ..Status::default()
    };
    let dropped = Loss {
        dropped_reentrant: input.number()?,
        dropped_no_ring: input.number()?,
        dropped_no_event: input.number()?,
        ..Loss::default()
    };
    Some((status, dropped))
}

/// Reads the snapshot and the dropped counts, which follow the definitions. Each stack's `ring` is
/// the ring's number in the run. The catalog, which is large and rarely needed, is skipped.
pub(crate) fn read(
    mut input: BodyReader<'_>,
    defined: &ChunkIds,
    (process, info): (usize, &Arc<ProcessInfo>),
    allowance: &mut Allowance,
) -> Option<(Snapshot, Loss)> {
    let (mut status, dropped) = read_status(&mut input)?;
    input.list(|_| Some(()))?;
    let stacks = input.list(|input| {
        let (ring, tid, name) = (input.number_as()?, input.number_as()?, input.text()?);
        let thread =
            Thread { ring, process, pid: info.pid, tid, name, info: info.clone(), prelude: None };
        let depth = input.number_as()?;
        let frames = input.list(|input| {
            let event = defined.events.get(input.number_as::<usize>()?)?.1.clone();
            let instance = Some(input.number()?).filter(|&instance| instance != 0);
            Some(Frame { event, instance, begin_ns: input.number()? })
        })?;
        allowance.charge(ENTRY_BYTES + size_of_val(&frames[..]))?;
        Some(Stack { thread, depth, frames })
    })?;
    // Earlier releases wrote no more than that.
    let slots = input.list(BodyReader::number).unwrap_or_default();
    status.lock_slots.iter_mut().zip(slots).for_each(|(place, slot)| *place = slot);
    status.signal = input.option().flatten().map(|signal| signal as i32);
    status.sampling = input.list(read_sampling).unwrap_or_default().pop();
    let crash = input.list(BodyReader::number).unwrap_or_default();
    status.crash = RawCrash::of_words(|index| crash.get(index).copied().unwrap_or(0));
    Some((Snapshot { status, stacks }, dropped))
}

fn read_sampling(input: &mut BodyReader<'_>) -> Option<Sampling> {
    let (since_ns, period_ns, number) = (input.number()?, input.number()?, input.number()?);
    let cpu = [SampledCpu::User, SampledCpu::All].into_iter().find(|&cpu| cpu as u64 == number);
    let (has_blocked, lost) = (input.flag()?, input.number()?);
    let (cpu, late_ns, brief_threads) = (cpu.unwrap_or_default(), input.number()?, input.number()?);
    Some(Sampling { since_ns, period_ns, cpu, has_blocked, lost, late_ns, brief_threads })
}

/// Reads the catalog from a whole body. Only new schemas are charged for, since only they are kept.
pub(crate) fn read_catalog(
    mut input: BodyReader<'_>,
    keys: &mut KeyAllocator,
    allowance: &mut Allowance,
) -> Option<Vec<Listing>> {
    let _processes_and_events = (input.list(|_| Some(()))?, input.list(|_| Some(()))?);
    read_status(&mut input)?;
    input.list(|input| {
        let allocated = keys.allocated_bytes;
        let (mut declared, enabled) = (read_declaration(input)?, input.option()?);
        declared.meaning = read_meaning(input);
        let listing = Listing::new(declared, enabled.map(|on| on != 0), keys);
        allowance.charge(keys.allocated_bytes.wrapping_sub(allocated))?;
        Some(listing)
    })
}

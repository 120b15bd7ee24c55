//! One recorded process, backed by a mapped ring file or by a snapshot.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use super::clock::{ProcessClock, monotonic_ns};
use super::file_reader::{FileReader, StreamTable};
use super::item_stream::ItemStream;
use super::ring_reader::RingReader;
use crate::Error;
use crate::consumer::file::ring_file::RingFile;
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, FrameLabel};
use crate::model::read_error::Warnings;
use crate::model::{
    Declaration, Event, EventAddress, EventTable, Frame, KeyAllocator, Listing, Loss, Origin,
    ProcessInfo, Runtime, Sampling, Snapshot, Stack, Status, ThreadPosition,
};
#[cfg(feature = "tools")]
use crate::model::{History, HistoryAreas};
use crate::sys::{FileId, inspect};

/// State shared by all of a reader's processes.
#[derive(Debug, Default)]
pub(crate) struct ReadContext {
    pub(crate) keys: KeyAllocator,
    pub(crate) warnings: Warnings,
    /// Buffers of consumed segments, for reuse.
    spare: Vec<Vec<u64>>,
}

/// Segments copied in each fill, to amortise its system call.
const SEGMENTS_PER_FILL: usize = 4;

impl ReadContext {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn recycle(&mut self, words: Vec<u64>) {
        let is_reusable = (1..=2 * BLOCK_WORDS).contains(&words.capacity());
        if is_reusable && self.spare.len() < SEGMENTS_PER_FILL {
            self.spare.push(words);
        }
    }
}

/// One ring file, or one process in a recording.
#[derive(Debug, Default)]
pub struct Process {
    pub(crate) events: EventTable,
    pub(crate) info: Arc<ProcessInfo>,
    pub(crate) gaps: Loss,
    /// The header's counts of dropped records: now, and when the reader last skipped ahead.
    pub(crate) dropped: Loss,
    pub(crate) dropped_before: Loss,
    pub(crate) reader: Option<Box<FileReader>>,
    pub(crate) clock: ProcessClock,
    pub(crate) snapshot: Snapshot,
    pub(crate) file_id: Option<FileId>,
    /// Open spans that an analysis has derived from other records, each with its ring.
    pub(crate) derived_frames: Vec<(usize, Frame)>,
    /// The stream of its stack samples, once it has one.
    pub(crate) sample_stream: Option<usize>,
    /// The parts of its status that `rte` has observed from outside.
    pub(crate) sampling: Option<Sampling>,
    pub(crate) signal: Option<i32>,
    pub(crate) seen_running_ns: Option<u64>,
}

impl Process {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(info: ProcessInfo, reader: Option<FileReader>) -> Self {
        Self { info: Arc::new(info), reader: reader.map(Box::new), ..Self::default() }
    }

    #[cfg_attr(on_demand, inline)]
    pub fn info(&self) -> &Arc<ProcessInfo> {
        &self.info
    }

    /// The current status or, without a ring file, the last one saved.
    #[cfg_attr(on_demand, inline)]
    pub fn status(&self) -> Status {
        let readable = self.reader.as_ref().filter(|reader| reader.file.check_size().is_ok());
        let status = readable.map_or(self.snapshot.status, |reader| {
            self.clock.convert_status(reader.file.status(reader.is_alive(), monotonic_ns()))
        });
        let (sampling, signal) = (self.sampling.or(status.sampling), self.signal.or(status.signal));
        let end_ns = status.end_ns.or(self.seen_running_ns.filter(|_| !status.alive));
        Status { sampling, signal, end_ns, ..status }
    }

    /// Whether a process is still writing the ring file. One in a recording never is.
    pub fn is_running(&self) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.is_alive())
    }

    /// The pid, in our namespace, of the process that is writing the ring file. `None` if it has
    /// ended, and an error if it cannot be found for certain.
    pub fn running_pid(&self) -> Option<io::Result<u32>> {
        let reader = self.reader.as_ref().filter(|reader| reader.is_alive())?;
        match inspect::writer_of(reader.file.id?, self.info.pid) {
            // A process that is dying gives up its mappings before its lock.
            Err(error) if error.kind() == io::ErrorKind::Other && reader.file.shares_our_pids() => {
                None
            }
            found => Some(found),
        }
    }

    /// The loss up to the current read position.
    #[cfg_attr(on_demand, inline)]
    pub fn loss(&self) -> Loss {
        let (now, before) = (self.dropped, self.dropped_before);
        Loss {
            dropped_reentrant: now.dropped_reentrant.saturating_sub(before.dropped_reentrant),
            dropped_no_ring: now.dropped_no_ring.saturating_sub(before.dropped_no_ring),
            dropped_no_event: now.dropped_no_event.saturating_sub(before.dropped_no_event),
            ..self.gaps
        }
    }

    /// Whether the ring file will never yield anything new.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_exhausted(&self) -> bool {
        self.reader.as_ref().is_none_or(|reader| {
            !reader.is_alive()
                && reader.file.check_size().is_ok()
                && reader.is_caught_up()
                && reader.file.dropped() == self.dropped
        })
    }

    /// Runs `read` on the ring file, if there is one. A truncated file is closed, so that the error
    /// is returned once and the reader continues with its other files.
    pub(crate) fn with_file<T: Default>(
        &mut self,
        read: impl FnOnce(&mut FileReader) -> T,
    ) -> Result<T, Error> {
        self.with_file_after(RingFile::check_size, read)
    }

    fn with_file_after<T: Default>(
        &mut self,
        check: fn(&RingFile) -> Result<(), Error>,
        read: impl FnOnce(&mut FileReader) -> T,
    ) -> Result<T, Error> {
        let Some(reader) = &mut self.reader else { return Ok(T::default()) };
        let result = check(&reader.file).map(|()| read(reader));
        let result = result.and_then(|value| reader.file.check_faults().map(|()| value));
        result.inspect_err(|_| self.reader = None)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn refresh(&mut self, streams: &mut StreamTable<'_>) -> Result<(), Error> {
        let info = self.info.clone();
        let may_reveal_more = !info.known_numbering().is_final();
        let mut clock = self.clock;
        let found = self.with_file_after(RingFile::check_headers, |reader| {
            reader.refresh(&info, &mut clock, streams);
            let numbering = may_reveal_more.then(|| reader.find_numbering(info.numbering));
            Some((reader.file.dropped(), numbering))
        })?;
        let Some((dropped, numbering)) = found else { return Ok(()) };
        (self.dropped, self.clock) = (dropped, clock);
        if let Some(numbering) = numbering.filter(|&found| found != info.numbering) {
            let info = ProcessInfo { numbering, numbering_assumed: false, ..(*info).clone() };
            self.events = EventTable::default();
            self.set_info(info, streams);
        }
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn set_info(&mut self, info: ProcessInfo, streams: &mut StreamTable<'_>) {
        self.info = Arc::new(info);
        let process = streams.process;
        for stream in streams.all.iter_mut().filter(|stream| stream.thread.process == process) {
            stream.thread.info = self.info.clone();
        }
    }

    /// Queues the stream's next segments in this pass, if any.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn fill(
        &mut self,
        stream: &mut ItemStream,
        context: &mut ReadContext,
    ) -> Result<(), Error> {
        let (Some(ring), Some(reader)) = (stream.file_ring, &self.reader) else { return Ok(()) };
        if !reader.rings[ring].as_ref().is_some_and(RingReader::has_more) {
            return Ok(());
        }
        let queued = stream.queue.len();
        let filled = self.with_file(|FileReader { file, rings, .. }| {
            for _ in 0..SEGMENTS_PER_FILL {
                let Some(ring) = rings[ring].as_mut().filter(|ring| ring.has_more()) else { break };
                let words = context.spare.pop().unwrap_or_default();
                ring.fill(file, &mut stream.queue, words, &mut context.warnings);
            }
        });
        stream.queue.range_mut(queued..).for_each(|segment| self.clock.convert_records(segment));
        filled.inspect_err(|_| stream.queue.truncate(queued))
    }

    /// The event at `address`. An undeclared event is named after its number.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn event(
        &mut self,
        address: EventAddress,
        context: &mut ReadContext,
    ) -> Result<Arc<Event>, Error> {
        if let Some(event) = self.events.get(address) {
            return Ok(event.clone());
        }
        let mut declared = None;
        if address.class().0 == Origin::User {
            declared = self.with_file(|reader| reader.declaration(address.id().into()))?;
            if declared.is_none() && self.info.runtime == Runtime::Rust {
                let id = address.id();
                let what = format!("is damaged: its catalog lacks event {id}, shown by number");
                context.warnings.note(&self.info.path, what);
            }
        }
        let declared = declared.unwrap_or_else(|| {
            Declaration::named(address.fallback_name(self.info.known_numbering()))
        });
        let event = context.keys.event(address, declared);
        self.events.insert(event.clone());
        Ok(event)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn frame(
        &mut self,
        words: &[u64],
        context: &mut ReadContext,
    ) -> Result<Frame, Error> {
        let label = FrameLabel(words[0]);
        let event = self.event(EventAddress::of_frame(label), context)?;
        let instance = Some(label.instance()).filter(|&instance| instance != 0);
        Ok(Frame { event, begin_ns: self.clock.convert(words[1]), instance })
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn stacks(
        &mut self,
        streams: &[ItemStream],
        context: &mut ReadContext,
    ) -> Result<Vec<Stack>, Error> {
        let Some(raw) = self.with_file(|reader| Some(reader.stacks(streams)))? else {
            return Ok(self.snapshot.stacks.clone());
        };
        let stacks = raw.into_iter().map(|(thread, depth, frames)| {
            let frames = frames.chunks_exact(FRAME_WORDS).map(|frame| self.frame(frame, context));
            Ok(Stack { thread, depth, frames: frames.collect::<Result<_, _>>()? })
        });
        stacks.collect()
    }

    /// The position of each thread that has a ring, and is not beginning or ending a span just now.
    pub(crate) fn thread_positions(
        &mut self,
        context: &mut ReadContext,
    ) -> Result<Vec<ThreadPosition>, Error> {
        let raw =
            self.with_file_after(RingFile::check_headers, |FileReader { file, .. }| {
                let mut frames = Vec::new();
                let rings = (0..file.readable_rings()).map(|ring| file.ring(ring));
                Vec::from_iter(rings.filter(|ring| ring.owner_id() != 0).filter_map(|ring| {
                    let (_, is_stable) = ring.try_stack(&mut frames);
                    let innermost = frames.last_chunk::<FRAME_WORDS>().copied();
                    is_stable.then(|| (ring.owner_id(), ring.tail(), innermost))
                }))
            })?;
        let positions = raw.into_iter().map(|(tid, tail, innermost)| {
            let innermost = innermost.map(|frame| self.frame(&frame, context)).transpose()?;
            Ok(ThreadPosition { tid, tail, innermost })
        });
        positions.collect()
    }

    /// Reads these areas of the ring file's history, if it has one.
    #[cfg(feature = "tools")]
    pub(crate) fn history(
        &mut self,
        areas: HistoryAreas,
        context: &mut ReadContext,
    ) -> Result<Option<History>, Error> {
        let read = self.with_file(|reader| reader.file.history(areas, &mut context.warnings))?;
        let Some(mut history) = read else { return Ok(None) };
        history.shift_ns = self.clock.shift_ns;
        for address in history.addresses() {
            history.events.insert(address, self.event(address, context)?);
        }
        Ok(Some(history))
    }

    /// `saved` is the catalog that a recording holds for the process.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn catalog(
        &mut self,
        saved: Vec<Listing>,
        keys: &mut KeyAllocator,
    ) -> Result<Vec<Listing>, Error> {
        let listings = self.with_file(|FileReader { file, .. }| {
            let mut declared = file.events();
            // A span with `fields(..)` publishes only its name until it first fires.
            let mut has_fired = vec![false; usize::from(u16::MAX) + 1];
            declared.iter().for_each(|event| has_fired[usize::from(event.switch)] = true);
            let mut unfired: Vec<_> =
                file.names_where(|switch| !has_fired[usize::from(switch)]).collect();
            if !unfired.is_empty() {
                // A thread that loses a race leaves a second, unused entry for the name.
                let fired: HashSet<_> = declared.iter().map(|event| &event.name).collect();
                unfired.retain(|name| !fired.contains(&name.name));
            }
            declared.append(&mut unfired);
            file.release_catalog();
            let listing = |event| {
                let enabled = file.is_enabled(&event);
                Listing::new(event, enabled, keys)
            };
            Some(declared.into_iter().map(listing).collect())
        })?;
        let mut listings = listings.unwrap_or_else(|| self.complete(saved, keys));
        let kinds: HashMap<_, _> =
            self.user_events().map(|event| (event.name(), event.kind())).collect();
        for listing in listings.iter_mut().filter(|listing| listing.kind.is_none()) {
            listing.kind = kinds.get(listing.name.as_str()).copied();
        }
        listings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        listings.dedup_by(|a, b| a.identity() == b.identity());
        Ok(listings)
    }

    #[cfg_attr(on_demand, inline)]
    fn user_events(&self) -> impl Iterator<Item = &Arc<Event>> {
        self.events.iter().filter(|event| event.origin() == Origin::User)
    }

    /// A recording that was cut off may have records of events that its last state does not list.
    #[cfg_attr(on_demand, inline)]
    fn complete(&self, mut saved: Vec<Listing>, keys: &mut KeyAllocator) -> Vec<Listing> {
        let names: HashSet<_> = saved.iter().map(|listing| listing.name.as_str()).collect();
        let unlisted = self.user_events().filter(|event| !names.contains(event.name()));
        let unlisted: Vec<_> =
            unlisted.map(|event| Listing::new(event.declared.clone(), None, keys)).collect();
        saved.extend(unlisted);
        saved
    }
}

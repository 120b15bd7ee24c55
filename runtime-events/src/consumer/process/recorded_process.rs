//! One recorded process, whether its ring file is mapped or only what was saved of it is left.

use std::collections::HashSet;
use std::sync::Arc;

use super::file_reader::{FileReader, RawStack, StreamTable};
use super::item_stream::ItemStream;
use crate::Error;
use crate::consumer::file::ring_file::RingFile;
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, FrameLabel};
use crate::model::read_error::Warnings;
use crate::model::{
    Declaration, Event, EventAddress, EventTable, Frame, KeyAllocator, Listing, Loss, Origin,
    ProcessInfo, Runtime, Snapshot, Stack, Status, Thread,
};
use crate::sys::FileId;

/// What all of a reader's processes have in common.
#[derive(Debug, Default)]
pub(crate) struct ReadContext {
    pub(crate) keys: KeyAllocator,
    pub(crate) warnings: Warnings,
    /// Buffers of segments that have been read.
    spare: Vec<Vec<u64>>,
}

/// Each filling costs a system call, which this many segments share.
const SEGMENTS_PER_FILL: usize = 4;

impl ReadContext {
    pub(crate) fn recycle(&mut self, words: Vec<u64>) {
        if self.spare.len() < SEGMENTS_PER_FILL && (1..=2 * BLOCK_WORDS).contains(&words.capacity())
        {
            self.spare.push(words);
        }
    }
}

/// One ring file, or one process in a recording.
#[derive(Debug)]
pub struct Process {
    pub(crate) events: EventTable,
    pub(crate) info: Arc<ProcessInfo>,
    pub(crate) gaps: Loss,
    /// The header's counts, and what they were when the reader skipped ahead.
    pub(crate) dropped: Loss,
    pub(crate) dropped_before: Loss,
    pub(crate) file_reader: Option<Box<FileReader>>,
    pub(crate) snapshot: Snapshot,
    pub(crate) file_id: Option<FileId>,
}

impl Process {
    pub(crate) fn new(info: ProcessInfo, file_reader: Option<FileReader>) -> Self {
        Self {
            events: EventTable::default(),
            info: Arc::new(info),
            gaps: Loss::default(),
            dropped: Loss::default(),
            dropped_before: Loss::default(),
            file_reader: file_reader.map(Box::new),
            snapshot: Snapshot::default(),
            file_id: None,
        }
    }

    /// What stays the same over its life.
    #[must_use]
    pub fn info(&self) -> &Arc<ProcessInfo> {
        &self.info
    }

    /// How it is now, or in a recording how it was last seen.
    #[must_use]
    pub fn status(&self) -> Status {
        let readable =
            self.file_reader.as_ref().filter(|file_reader| file_reader.file.check_size().is_ok());
        readable.map_or(self.snapshot.status, |file_reader| {
            file_reader.file.status(file_reader.is_alive())
        })
    }

    /// What was lost up to where reading has come.
    #[must_use]
    pub fn loss(&self) -> Loss {
        let (now, before) = (self.dropped, self.dropped_before);
        Loss {
            dropped_reentrant: now.dropped_reentrant.saturating_sub(before.dropped_reentrant),
            dropped_no_ring: now.dropped_no_ring.saturating_sub(before.dropped_no_ring),
            dropped_no_event: now.dropped_no_event.saturating_sub(before.dropped_no_event),
            ..self.gaps
        }
    }

    /// Whether its file will never have anything new.
    pub(crate) fn is_spent(&self) -> bool {
        self.file_reader.as_ref().is_none_or(|file_reader| {
            !file_reader.is_alive()
                && file_reader.file.check_size().is_ok()
                && file_reader.is_read()
                && file_reader.file.dropped() == self.dropped
        })
    }

    /// Runs `read` on the ring file, if there is one. A file found truncated is given up, so that
    /// its error comes once and a reader's other files go on.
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
        let Some(file_reader) = &mut self.file_reader else { return Ok(T::default()) };
        let result = check(&file_reader.file).map(|()| read(file_reader));
        let result = result.and_then(|value| file_reader.file.check_faults().map(|()| value));
        result.inspect_err(|_| self.file_reader = None)
    }

    pub(crate) fn refresh(&mut self, streams: &mut StreamTable<'_>) -> Result<(), Error> {
        let info = self.info.clone();
        let found = self.with_file_after(RingFile::check_headers, |file_reader| {
            file_reader.refresh(&info, streams);
            let numbering = info.numbering_assumed.then(|| file_reader.find_numbering()).flatten();
            Some((file_reader.file.dropped(), numbering))
        })?;
        let Some((dropped, numbering)) = found else { return Ok(()) };
        self.dropped = dropped;
        if let Some(numbering) = numbering {
            let info = ProcessInfo { numbering, numbering_assumed: false, ..(*info).clone() };
            self.events = EventTable::default();
            self.set_info(info, streams);
        }
        Ok(())
    }

    pub(crate) fn set_info(&mut self, info: ProcessInfo, streams: &mut StreamTable<'_>) {
        self.info = Arc::new(info);
        for stream in streams.all.iter_mut().filter(|it| it.thread.process == streams.process) {
            stream.thread.info = self.info.clone();
        }
    }

    /// Queues the next segments of a stream's pass, if it has any.
    pub(crate) fn fill(
        &mut self,
        stream: &mut ItemStream,
        context: &mut ReadContext,
    ) -> Result<(), Error> {
        let ring_reader = |file_reader: &FileReader| {
            stream.ring_reader.filter(|&ring| {
                file_reader.ring_readers[ring].as_ref().is_some_and(|it| it.has_more())
            })
        };
        let Some(ring) = self.file_reader.as_deref().and_then(ring_reader) else { return Ok(()) };
        let queued = stream.queue.len();
        let filled = self.with_file(|FileReader { file, ring_readers, .. }| {
            for _ in 0..SEGMENTS_PER_FILL {
                let Some(ring_reader) =
                    ring_readers[ring].as_mut().filter(|ring_reader| ring_reader.has_more())
                else {
                    break;
                };
                let words = context.spare.pop().unwrap_or_default();
                ring_reader.fill(file, &mut stream.queue, words, &mut context.warnings);
            }
        });
        filled.inspect_err(|_| stream.queue.truncate(queued))
    }

    /// The event at an address. One that nothing declares goes by its number.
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
            declared =
                self.with_file(|file_reader| file_reader.declaration(address.id().into()))?;
            if declared.is_none() && self.info.runtime == Runtime::Rust {
                let id = address.id();
                let what = format!("is damaged: its catalog lacks event {id}, shown by number");
                context.warnings.note(&self.info.path, what);
            }
        }
        let declared = declared
            .unwrap_or_else(|| Declaration::named(address.fallback_name(self.info.numbering)));
        let event = context.keys.event(address, declared);
        self.events.insert(event.clone());
        Ok(event)
    }

    pub(crate) fn frame(
        &mut self,
        words: &[u64],
        context: &mut ReadContext,
    ) -> Result<Frame, Error> {
        let label = FrameLabel(words[0]);
        let event = self.event(EventAddress::of_frame(label), context)?;
        let instance = Some(label.instance()).filter(|&instance| instance != 0);
        Ok(Frame { event, begin_ns: words[1], instance })
    }

    pub(crate) fn stacks(
        &mut self,
        streams: &[ItemStream],
        context: &mut ReadContext,
    ) -> Result<Vec<Stack>, Error> {
        let Some(raw) = self.with_file(|file_reader| Some(file_reader.stacks()))? else {
            return Ok(self.snapshot.stacks.clone());
        };
        let stacks = raw.into_iter().map(|RawStack { stream, tid, name, depth, frames }| {
            let frames = frames.chunks_exact(FRAME_WORDS).map(|frame| self.frame(frame, context));
            let frames = frames.collect::<Result<_, _>>()?;
            Ok(Stack {
                thread: Thread { tid, name, ..streams[stream].thread.clone() },
                depth,
                frames,
            })
        });
        stacks.collect()
    }

    pub(crate) fn catalog(&mut self) -> Result<Vec<Listing>, Error> {
        let listings = self.with_file(|FileReader { file, .. }| {
            let events = file.events();
            let fired: HashSet<_> = events.iter().map(|event| event.name.clone()).collect();
            // A span with `fields(..)` has only its name until it first fires.
            let unfired = file.names().filter(|name| !fired.contains(&name.name));
            let declared = events.into_iter().chain(unfired);
            Some(declared.map(|it| Listing::new(&it, file.is_enabled(&it))).collect())
        })?;
        let mut listings = listings.unwrap_or_else(|| self.saved_catalog());
        for listing in listings.iter_mut().filter(|listing| listing.kind.is_none()) {
            let mut met = self.events.iter().filter(|event| event.origin() == Origin::User);
            listing.kind = met.find(|event| event.name() == listing.name).map(|event| event.kind());
        }
        listings.sort_by(|a, b| a.identity().cmp(&b.identity()));
        listings.dedup_by(|a, b| a.identity() == b.identity());
        Ok(listings)
    }

    /// A recording that was cut off knows more events from its records than from its last state.
    fn saved_catalog(&self) -> Vec<Listing> {
        let names: HashSet<_> = self.snapshot.catalog.iter().map(|it| it.name.as_str()).collect();
        let met = self.events.iter().filter(|event| event.origin() == Origin::User);
        let unlisted = met.filter(|event| !names.contains(event.name()));
        let unlisted = unlisted.map(|event| Listing::new(&event.declared, None));
        self.snapshot.catalog.iter().cloned().chain(unlisted).collect()
    }
}

//! One recorded process, whether its ring file is mapped or only what was saved of it is left.

use std::collections::HashSet;
use std::sync::Arc;

use super::address::{Address, Origin};
use super::event::{Declaration, Event, EventTable, Keys};
use super::failure::Warnings;
use super::file::RingFile;
use super::item::{Frame, Stack, Thread};
use super::live::{Live, RawStack, Streams};
use super::loss::Loss;
use super::status::{ProcessInfo, Runtime, Status};
use super::stream::Stream;
use crate::Error;
use crate::format::catalog::EventKind;
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, FrameLabel};
use crate::payload::Schema;
use crate::sys::inspect::FileId;

/// What all of a reader's processes have in common.
#[derive(Debug, Default)]
pub(crate) struct Shared {
    pub(crate) keys: Keys,
    pub(crate) warnings: Warnings,
    /// Buffers of segments that have been read.
    spare: Vec<Vec<u64>>,
}

/// Each filling costs a system call, which this many segments share.
const SEGMENTS_PER_FILL: usize = 4;

impl Shared {
    pub(crate) fn recycle(&mut self, words: Vec<u64>) {
        if self.spare.len() < SEGMENTS_PER_FILL && (1..=2 * BLOCK_WORDS).contains(&words.capacity())
        {
            self.spare.push(words);
        }
    }
}

/// A declared event, fired or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// Its name.
    pub name: String,
    /// `None` for an OCaml program's event of which no record has been read.
    pub kind: Option<EventKind>,
    /// The source file that declares it, or nothing.
    pub file: String,
    /// The line there, or 0.
    pub line: u32,
    /// `None` where it has no payload, or the file does not describe one.
    pub schema: Option<Schema>,
    /// Its switch, whatever the pause. `None` where that is not known: OCaml has no switches.
    pub enabled: Option<bool>,
}

/// What a ring file would be asked for, kept for when there is none.
#[derive(Debug, Default)]
pub(crate) struct Saved {
    pub(crate) status: Status,
    pub(crate) catalog: Vec<Listing>,
    pub(crate) stacks: Vec<Stack>,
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
    pub(crate) live: Option<Box<Live>>,
    pub(crate) saved: Saved,
    pub(crate) file_id: Option<FileId>,
}

impl Process {
    pub(crate) fn new(info: ProcessInfo, live: Option<Live>) -> Self {
        Self {
            events: EventTable::default(),
            info: Arc::new(info),
            gaps: Loss::default(),
            dropped: Loss::default(),
            dropped_before: Loss::default(),
            live: live.map(Box::new),
            saved: Saved::default(),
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
        let readable = self.live.as_ref().filter(|live| live.file.check_size().is_ok());
        readable.map_or(self.saved.status, |live| live.file.status(live.is_alive()))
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
        self.live.as_ref().is_none_or(|live| {
            !live.is_alive()
                && live.file.check_size().is_ok()
                && live.is_read()
                && live.file.dropped() == self.dropped
        })
    }

    /// Runs `read` on the ring file, if there is one. A file found truncated is given up, so that
    /// its error comes once and a reader's other files go on.
    pub(crate) fn with_file<T: Default>(
        &mut self,
        read: impl FnOnce(&mut Live) -> T,
    ) -> Result<T, Error> {
        self.with_file_after(RingFile::check_size, read)
    }

    fn with_file_after<T: Default>(
        &mut self,
        check: fn(&RingFile) -> Result<(), Error>,
        read: impl FnOnce(&mut Live) -> T,
    ) -> Result<T, Error> {
        let Some(live) = &mut self.live else { return Ok(T::default()) };
        let result = check(&live.file).map(|()| read(live));
        let result = result.and_then(|value| live.file.check_faults().map(|()| value));
        result.inspect_err(|_| self.live = None)
    }

    pub(crate) fn refresh(&mut self, streams: &mut Streams<'_>) -> Result<(), Error> {
        let info = self.info.clone();
        let found = self.with_file_after(RingFile::check_headers, |live| {
            live.refresh(&info, streams);
            let numbering = info.numbering_assumed.then(|| live.find_numbering()).flatten();
            Some((live.file.dropped(), numbering))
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

    pub(crate) fn set_info(&mut self, info: ProcessInfo, streams: &mut Streams<'_>) {
        self.info = Arc::new(info);
        for stream in streams.all.iter_mut().filter(|it| it.thread.process == streams.process) {
            stream.thread.info = self.info.clone();
        }
    }

    /// Queues the next segments of a stream's pass, if it has any.
    pub(crate) fn fill(&mut self, stream: &mut Stream, shared: &mut Shared) -> Result<(), Error> {
        let feed = |live: &Live| {
            stream.feed.filter(|&ring| live.feeds[ring].as_ref().is_some_and(|it| it.has_more()))
        };
        let Some(ring) = self.live.as_deref().and_then(feed) else { return Ok(()) };
        let queued = stream.queue.len();
        let filled = self.with_file(|Live { file, feeds, .. }| {
            for _ in 0..SEGMENTS_PER_FILL {
                let Some(feed) = feeds[ring].as_mut().filter(|feed| feed.has_more()) else { break };
                let words = shared.spare.pop().unwrap_or_default();
                feed.fill(file, &mut stream.queue, words, &mut shared.warnings);
            }
        });
        filled.inspect_err(|_| stream.queue.truncate(queued))
    }

    /// The event at an address. One that nothing declares goes by its number.
    pub(crate) fn event(
        &mut self,
        address: Address,
        shared: &mut Shared,
    ) -> Result<Arc<Event>, Error> {
        if let Some(event) = self.events.get(address) {
            return Ok(event.clone());
        }
        let mut declared = None;
        if address.class().0 == Origin::User {
            declared = self.with_file(|live| live.declaration(address.id().into()))?;
            if declared.is_none() && self.info.runtime == Runtime::Rust {
                let id = address.id();
                let what = format!("is damaged: its catalog lacks event {id}, shown by number");
                shared.warnings.note(&self.info.path, what);
            }
        }
        let declared = declared
            .unwrap_or_else(|| Declaration::named(address.fallback_name(self.info.numbering)));
        let event = shared.keys.event(address, declared);
        self.events.insert(event.clone());
        Ok(event)
    }

    pub(crate) fn frame(&mut self, words: &[u64], shared: &mut Shared) -> Result<Frame, Error> {
        let label = FrameLabel(words[0]);
        let event = self.event(Address::of_frame(label), shared)?;
        let instance = Some(label.instance()).filter(|&instance| instance != 0);
        Ok(Frame { event, begin_ns: words[1], instance })
    }

    pub(crate) fn stacks(
        &mut self,
        streams: &[Stream],
        shared: &mut Shared,
    ) -> Result<Vec<Stack>, Error> {
        let Some(raw) = self.with_file(|live| Some(live.stacks()))? else {
            return Ok(self.saved.stacks.clone());
        };
        let stacks = raw.into_iter().map(|RawStack { stream, tid, name, depth, frames }| {
            let frames = frames.chunks_exact(FRAME_WORDS).map(|frame| self.frame(frame, shared));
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
        let listings = self.with_file(|Live { file, .. }| {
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
        let names: HashSet<_> = self.saved.catalog.iter().map(|it| it.name.as_str()).collect();
        let met = self.events.iter().filter(|event| event.origin() == Origin::User);
        let unlisted = met.filter(|event| !names.contains(event.name()));
        let unlisted = unlisted.map(|event| Listing::new(&event.declared, None));
        self.saved.catalog.iter().cloned().chain(unlisted).collect()
    }
}

impl Listing {
    fn new(declared: &Declaration, enabled: Option<bool>) -> Self {
        let Declaration { name, kind, file, line, schema, .. } = declared;
        let schema = Schema::parse(schema).ok().filter(|_| !schema.is_empty());
        Self { name: name.clone(), kind: *kind, file: file.clone(), line: *line, schema, enabled }
    }

    /// Declarations that agree in this are one event.
    fn identity(&self) -> (&str, Option<EventKind>, Option<&[u8]>) {
        (&self.name, self.kind, self.schema.as_ref().map(Schema::as_bytes))
    }
}

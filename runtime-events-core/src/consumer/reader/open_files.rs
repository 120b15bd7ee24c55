//! A reader's processes and streams. `merge` visits the streams by time, and a `Cursor` in turn.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::Path;

use super::merge::Merge;
use super::replay::Replays;
use crate::Error;
use crate::consumer::file::ring_file::RingFile;
use crate::consumer::process::clock::{ProcessClock, ReaderClock};
use crate::consumer::process::discover::{self, is_recording};
use crate::consumer::process::file_reader::{FileReader, StreamTable};
use crate::consumer::process::item_stream::ItemStream;
use crate::consumer::process::launch::Launched;
use crate::consumer::process::recorded_process::{Process, ReadContext};
use crate::format::WORD_BYTES;
use crate::format::ocaml_ids::Numbering;
use crate::model::{EventTable, Item, Listing, Loss, Segment, Snapshot, Stack};
#[cfg(feature = "tools")]
use crate::model::{History, HistoryAreas};
use crate::sys::FileId;
use crate::text::filter::Filter;

/// The most that [`Reader::copy_ahead`] buffers.
const COPY_AHEAD_WORDS: usize = (64 << 20) / WORD_BYTES;
/// Past this many files of a launched program's processes, the finished ones are unmapped.
const MAX_LAUNCHED_FILES: usize = 64;

/// Reads any number of ring files and recordings. A *pass* reads what the rings held when it began.
#[derive(Debug, Default)]
pub struct Reader {
    pub(crate) processes: Vec<Process>,
    pub(crate) streams: Vec<ItemStream>,
    /// Streams with new data, which the reader has yet to schedule.
    pub(crate) ready: Vec<usize>,
    pub(crate) context: ReadContext,
    pub(crate) replays: Replays,
    pub(super) merge: Merge,
    pub(crate) clock: ReaderClock,
    numbering: Option<Numbering>,
    /// The globs that choose which spans a history shows.
    history_filter: String,
    #[cfg(feature = "recordings")]
    pub(super) redaction: Option<Box<crate::consumer::redact::Redaction>>,
    /// If set, [`stacks`](Self::stacks) and [`history`](Self::history) have only these spans.
    #[cfg(feature = "recordings")]
    pub picked: Option<Box<crate::consumer::pick::PickedSpans>>,
    opened: HashSet<FileId>,
    /// The processes whose files are mapped, so that a pass spends no time on released ones.
    mapped: BTreeSet<usize>,
    /// The indexes that forgotten processes have freed, and those processes' total loss.
    vacant_processes: BTreeSet<usize>,
    vacant_streams: BTreeSet<usize>,
    forgotten_loss: Loss,
    /// The program whose processes are added as they start to record.
    pub(crate) launched: Option<Launched>,
}

impl Reader {
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this numbering for OCaml ring files added from now on, instead of detecting it.
    pub fn assume_numbering(&mut self, numbering: Numbering) {
        self.numbering = Some(numbering);
    }

    /// Adds a ring file or a recording, whatever its name. Adding a file again does nothing.
    #[cfg_attr(on_demand, inline)]
    pub fn add(&mut self, path: &Path) -> Result<(), Error> {
        self.add_file(path, None)
    }

    #[cfg_attr(on_demand, inline)]
    pub fn add_pid(&mut self, pid: u32) -> Result<(), Error> {
        discover::files_of_pid(pid)?.iter().try_for_each(|path| self.add_file(path, Some(pid)))
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn add_file(&mut self, path: &Path, found_by_pid: Option<u32>) -> Result<(), Error> {
        self.add_opened(path, found_by_pid).map(drop)
    }

    /// Like [`add`](Self::add), and says which file it was: by now `path` may name another.
    pub fn add_identified(&mut self, path: &Path) -> Result<Option<FileId>, Error> {
        self.add_opened(path, None)
    }

    #[cfg_attr(on_demand, inline)]
    fn add_opened(
        &mut self,
        path: &Path,
        found_by_pid: Option<u32>,
    ) -> Result<Option<FileId>, Error> {
        let file = discover::open(path, false)?;
        let id = FileId::of(&file);
        if id.is_some_and(|id| self.opened.contains(&id)) {
            return Ok(id);
        }
        if is_recording(&file) {
            self.add_recording(path, file)?;
            self.opened.extend(id);
        } else {
            self.add_ring_file(path, file, found_by_pid, None)?;
        }
        Ok(id)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn add_ring_file(
        &mut self,
        path: &Path,
        file: File,
        found_by_pid: Option<u32>,
        only_ring: Option<usize>,
    ) -> Result<(), Error> {
        let mut file = RingFile::map(path, file, false)?;
        file.check_header(&mut self.context.warnings);
        let file_id = file.id;
        let ocaml_writer = file.ocaml_writer(found_by_pid);
        let clock = ProcessClock::new(&file, ocaml_writer.or(found_by_pid), self.clock);
        let mut info = file.info(ocaml_writer);
        clock.convert_info(&mut info, ocaml_writer.is_some());
        if let Some(numbering) = self.numbering.filter(|_| info.numbering_assumed) {
            info.numbering = numbering;
            info.numbering_assumed = false;
        }
        let reader = FileReader::new(file, ocaml_writer, only_ring);
        let process = Process { file_id, clock, ..Process::new(info, Some(reader)) };
        let index = self.vacant_processes.pop_first().unwrap_or(self.processes.len());
        match self.processes.get_mut(index) {
            Some(slot) => *slot = process,
            None => self.processes.push(process),
        }
        self.mapped.insert(index);
        self.refresh_one(index).map(|()| self.opened.extend(file_id))
    }

    /// Starts a pass over every ring file.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn refresh(&mut self) -> Result<(), Error> {
        if let Some(mut launched) = self.launched.take() {
            let added = launched.take_new_files(|path| self.add_launched(path));
            self.launched = Some(launched);
            added?;
        }
        self.mapped.retain(|&process| self.processes[process].reader.is_some());
        let mapped = std::mem::take(&mut self.mapped);
        let refreshed = mapped.iter().try_for_each(|&process| self.refresh_one(process));
        self.mapped = mapped;
        refreshed?;
        let Some(launched) = self.launched.as_mut().filter(|launch| launch.awaits_descendants())
        else {
            return Ok(());
        };
        let is_any_recording = self.mapped.iter().any(|&index| {
            let Process { info, reader, .. } = &self.processes[index];
            launched.owns(&info.path) && reader.as_ref().is_some_and(|file| file.is_alive())
        });
        launched.check_descendants(is_any_recording, &mut self.context.warnings)
    }

    #[cfg_attr(on_demand, inline)]
    fn add_launched(&mut self, path: &Path) -> Result<(), Error> {
        // A script may run thousands of programs, and their files are held in memory.
        if self.mapped.len() >= MAX_LAUNCHED_FILES {
            self.release_finished(|_| false);
        }
        self.add(path)
    }

    #[cfg_attr(on_demand, inline)]
    fn refresh_one(&mut self, process: usize) -> Result<(), Error> {
        let (process, mut streams) = self.with_streams(process);
        process.refresh(&mut streams)
    }

    pub(crate) fn with_streams(&mut self, process: usize) -> (&mut Process, StreamTable<'_>) {
        let Self { processes, streams: all, ready, vacant_streams: vacant, .. } = self;
        (&mut processes[process], StreamTable { all, ready, vacant, process })
    }

    #[inline(always)]
    pub(crate) fn stream_and_events(
        &mut self,
        stream: usize,
    ) -> Option<(&mut ItemStream, &EventTable)> {
        let stream = self.streams.get_mut(stream)?;
        let events = &self.processes.get(stream.thread.process)?.events;
        Some((stream, events))
    }

    /// The time of a stream's next item, or `None` if it has no more in this pass.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn prepare(&mut self, stream: usize) -> Result<Option<u64>, Error> {
        let stream = &mut self.streams[stream];
        stream.prepare(&mut self.processes[stream.thread.process], &mut self.context)
    }

    /// Consumes the item that `prepare` has just found.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn take(&mut self, stream: usize) -> Option<Item<'_>> {
        let stream = &mut self.streams[stream];
        let process = &mut self.processes[stream.thread.process];
        stream.take(process)
    }

    /// Copies up to 64 MiB of the next pass out of running processes' rings, so that writers cannot
    /// overwrite it while a slow sink works.
    pub fn copy_ahead(&mut self) -> Result<(), Error> {
        self.merge.is_refreshed = true;
        self.refresh()?;
        let mut pending = Vec::new();
        let readers = self.processes.iter_mut().filter_map(|process| process.reader.as_mut());
        for reader in readers.filter(|reader| reader.is_alive()) {
            for ring in reader.rings.iter_mut().flatten() {
                pending.push(ring.stream);
                // Records overwritten before the first copy count as lost before attaching.
                if ring.position == 0 {
                    self.streams[ring.stream].lost_at_attach = u64::MAX;
                    ring.ocaml.iter_mut().for_each(|ocaml| ocaml.lost_at_attach = u64::MAX);
                }
            }
        }
        let mut words = 0;
        while !pending.is_empty() && words < COPY_AHEAD_WORDS {
            for index in std::mem::take(&mut pending) {
                let stream = &mut self.streams[index];
                let queued = stream.queue.len();
                self.processes[stream.thread.process].fill(stream, &mut self.context)?;
                words += stream.queue.range(queued..).map(Segment::words).sum::<usize>();
                pending.extend((stream.queue.len() > queued).then_some(index));
            }
        }
        Ok(())
    }

    /// Discards everything written so far, and restarts the loss counts.
    #[cfg_attr(on_demand, inline)]
    pub fn skip_to_now(&mut self) -> Result<(), Error> {
        self.merge.cancel(&mut self.ready);
        self.replays.skip();
        self.refresh()?;
        for reader in self.processes.iter_mut().filter_map(|process| process.reader.as_mut()) {
            reader.rings.iter_mut().flatten().for_each(|ring| ring.skip());
        }
        // Read through the last block, to learn its record count and its thread.
        for stream in 0..self.streams.len() {
            while self.prepare(stream)?.is_some() {
                self.take(stream);
            }
        }
        for process in &mut self.processes {
            process.gaps = Loss::default();
            process.dropped_before = process.dropped;
        }
        Ok(())
    }

    /// Whether every producer has ended and everything has been read.
    #[cfg_attr(on_demand, inline)]
    pub fn is_finished(&self) -> bool {
        self.replays.unfinished().next().is_none()
            && self.mapped.iter().all(|&process| self.processes[process].is_exhausted())
            && self.streams.iter().all(ItemStream::is_drained)
            // Last, since a process may have started another just before it ended.
            && self.launched.as_ref().is_none_or(Launched::is_finished)
    }

    /// Whether more records may yet be written.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_live(&self) -> bool {
        let mut files =
            self.mapped.iter().filter_map(|&index| self.processes[index].reader.as_ref());
        files.any(|file| file.is_alive())
            || self.launched.as_ref().is_some_and(|launched| !launched.is_finished())
    }

    /// The total loss of all processes, including forgotten ones.
    #[cfg_attr(on_demand, inline)]
    pub fn loss(&self) -> Loss {
        let mut total = self.forgotten_loss;
        self.processes.iter().for_each(|process| total += process.loss());
        total
    }

    /// Frees a process's state, so that a long-running reader does not grow. Does nothing for a
    /// process from a recording.
    ///
    /// The indexes of the process and its rings are reused, as are the keys of events that are no
    /// longer referenced. Adding its file again reads it again.
    pub fn forget(&mut self, index: usize) {
        let process = &mut self.processes[index];
        if process.info.recorded || !self.vacant_processes.insert(index) {
            return;
        }
        self.forgotten_loss += process.loss();
        if let Some(file_id) = process.file_id {
            self.opened.remove(&file_id);
        }
        let own: Vec<usize> = match &process.reader {
            Some(reader) => reader.streams().chain(process.sample_stream).collect(),
            None => {
                let threads = self.streams.iter().map(|stream| &stream.thread);
                threads.filter(|thread| thread.process == index).map(|thread| thread.ring).collect()
            }
        };
        *process = Process::new((*process.info).clone(), None);
        self.mapped.remove(&index);
        for stream in own {
            let stream = &mut self.streams[stream];
            stream.reset(stream.thread.clone(), None);
            self.vacant_streams.insert(stream.thread.ring);
        }
        #[cfg(feature = "recordings")]
        self.redaction.iter_mut().for_each(|redaction| redaction.free_unused());
        self.context.keys.free_unused();
    }

    /// Unmaps the files of processes that have ended and been read, unless they are still needed.
    /// Everything but their catalogs, which are large, remains available.
    pub fn release_finished(&mut self, is_needed: impl Fn(usize) -> bool) {
        for &index in self.mapped.iter().filter(|&&index| !is_needed(index)) {
            let process = &mut self.processes[index];
            let Some(reader) = process.reader.as_ref().filter(|_| process.is_exhausted()) else {
                continue;
            };
            let own: Vec<usize> = reader.streams().chain(process.sample_stream).collect();
            if !own.iter().all(|&stream| self.streams[stream].is_drained()) {
                continue;
            }
            process.snapshot = Snapshot {
                status: process.status(),
                stacks: process.stacks(&self.streams, &mut self.context).unwrap_or_default(),
            };
            process.reader = None;
            process.events = EventTable::default();
            own.into_iter().for_each(|stream| self.streams[stream].shrink());
        }
    }

    pub fn has_mapped_files(&self) -> bool {
        self.mapped.iter().any(|&process| self.processes[process].reader.is_some())
    }

    /// Whether this index belongs to a forgotten process and has not been reused.
    pub fn is_forgotten(&self, process: usize) -> bool {
        self.vacant_processes.contains(&process)
    }

    /// Every process, in the order added, except where a forgotten process's index was reused.
    #[cfg_attr(on_demand, inline)]
    pub fn processes(&self) -> &[Process] {
        &self.processes
    }

    /// A process's events, sorted by name. Identical declarations are listed once.
    #[cfg_attr(on_demand, inline)]
    pub fn catalog(&mut self, process: usize) -> Result<Vec<Listing>, Error> {
        let saved = self.saved_catalog(process)?;
        #[cfg_attr(not(feature = "recordings"), expect(unused_mut))]
        let mut catalog = self.processes[process].catalog(saved, &mut self.context.keys)?;
        #[cfg(feature = "recordings")]
        self.redaction.iter_mut().for_each(|redaction| redaction.catalog(&mut catalog));
        Ok(catalog)
    }

    /// The open spans of each thread that has a ring. For OCaml, only spans whose begins have been
    /// read since the last gap.
    #[cfg_attr(on_demand, inline)]
    pub fn stacks(&mut self, index: usize) -> Result<Vec<Stack>, Error> {
        let process = &mut self.processes[index];
        let mut stacks = process.stacks(&self.streams, &mut self.context)?;
        #[cfg(feature = "recordings")]
        if let Some(redaction) = &mut self.redaction {
            stacks.iter_mut().for_each(|stack| redaction.frames(&mut stack.frames));
        }
        #[cfg(feature = "recordings")]
        self.picked.iter().for_each(|picked| picked.stacks(index, &mut stacks));
        for (ring, frame) in &process.derived_frames {
            if let Some(stack) = stacks.iter_mut().find(|stack| stack.thread.ring == *ring) {
                let index = stack.frames.partition_point(|open| open.begin_ns <= frame.begin_ns);
                stack.frames.insert(index, frame.clone());
                stack.depth = stack.depth.saturating_add(1);
            }
        }
        Ok(stacks)
    }

    /// Leaves the spans that `globs` exclude out of every history from now on.
    pub fn filter_histories(&mut self, globs: &str) {
        self.history_filter = globs.into();
    }

    /// Copies these areas of a process's history, if it has one.
    #[cfg(feature = "tools")]
    pub fn history(
        &mut self,
        process: usize,
        areas: HistoryAreas,
    ) -> Result<Option<History>, Error> {
        let mut history = match self.processes[process].info.recorded {
            true => self.saved_history(process, areas)?,
            false => self.processes[process].history(areas, &mut self.context)?,
        };
        #[cfg(feature = "recordings")]
        if let Some((history, picked)) = history.as_mut().zip(self.picked.as_ref()) {
            picked.history(process, history);
        }
        if let Some(history) = history.as_mut().filter(|_| !self.history_filter.is_empty()) {
            history.retain(|event| Filter(&self.history_filter).enables(event.name(), false));
        }
        #[cfg(feature = "recordings")]
        history.iter_mut().try_for_each(|history| self.redact_history(process, history))?;
        Ok(history)
    }

    /// The first few warnings about skipped damage, and any about recordings that were cut off.
    pub fn warnings(&self) -> &[Error] {
        &self.context.warnings.0
    }
}

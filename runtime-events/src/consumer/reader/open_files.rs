//! All that a cursor or a tool has open. They differ only in the order in which they visit streams.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::Path;

use super::replay::Replays;
use crate::Error;
use crate::consumer::file::ring_file::RingFile;
use crate::consumer::process::discover::{self, is_recording};
use crate::consumer::process::file_reader::{FileReader, StreamTable};
use crate::consumer::process::item_stream::ItemStream;
use crate::consumer::process::recorded_process::{Process, ReadContext};
use crate::format::WORD_BYTES;
use crate::format::ocaml_ids::Numbering;
use crate::model::{EventTable, Item, Loss, Snapshot};
use crate::sys::{FileId, inspect};

/// The most that [`OpenFiles::copy_ahead`] holds.
const COPY_AHEAD_WORDS: usize = (64 << 20) / WORD_BYTES;

#[derive(Debug, Default)]
pub(crate) struct OpenFiles {
    pub(crate) processes: Vec<Process>,
    pub(crate) streams: Vec<ItemStream>,
    /// Streams that have been given something to read, for the reader to put on its list.
    pub(crate) woken: Vec<usize>,
    pub(crate) context: ReadContext,
    pub(crate) replays: Replays,
    pub(crate) numbering: Option<Numbering>,
    opened: HashSet<FileId>,
    /// The processes whose files are mapped, so that a pass costs nothing for those that are gone.
    mapped: Vec<usize>,
    /// The places that forgotten processes have left, and what those had lost.
    vacant_processes: BTreeSet<usize>,
    vacant_streams: BTreeSet<usize>,
    forgotten_loss: Loss,
}

impl OpenFiles {
    pub(crate) fn add_pid(&mut self, pid: u32) -> Result<(), Error> {
        discover::files_of_pid(pid)?.iter().try_for_each(|path| self.add(path, Some(pid)))
    }

    pub(crate) fn add(&mut self, path: &Path, found_by_pid: Option<u32>) -> Result<(), Error> {
        let (file, metadata) = discover::open(path, false)?;
        let id = inspect::file_id(&metadata);
        if id.is_some_and(|id| self.opened.contains(&id)) {
            return Ok(());
        }
        if is_recording(&file) {
            self.add_recording(path, file)?;
        } else {
            self.add_ring_file(path, file, found_by_pid, None)?;
        }
        self.opened.extend(id);
        Ok(())
    }

    pub(crate) fn add_ring_file(
        &mut self,
        path: &Path,
        file: File,
        found_by_pid: Option<u32>,
        only_ring: Option<usize>,
    ) -> Result<(), Error> {
        let file_id = file.metadata().ok().as_ref().and_then(inspect::file_id);
        let file = RingFile::map(path, file, false)?;
        let ocaml_writer = file.ocaml_writer(found_by_pid);
        let mut info = file.info(ocaml_writer);
        if let Some(numbering) = self.numbering.filter(|_| info.numbering_assumed) {
            (info.numbering, info.numbering_assumed) = (numbering, false);
        }
        let mut file_reader = FileReader::new(file, ocaml_writer);
        file_reader.only_ring = only_ring;
        let process = Process { file_id, ..Process::new(info, Some(file_reader)) };
        let index = self.vacant_processes.pop_first().unwrap_or(self.processes.len());
        match self.processes.get_mut(index) {
            Some(place) => *place = process,
            None => self.processes.push(process),
        }
        self.mapped.push(index);
        self.refresh_one(index)
    }

    /// Starts a pass over every ring file.
    pub(crate) fn refresh(&mut self) -> Result<(), Error> {
        self.mapped.retain(|&process| self.processes[process].file_reader.is_some());
        (0..self.mapped.len()).try_for_each(|index| self.refresh_one(self.mapped[index]))
    }

    fn refresh_one(&mut self, process: usize) -> Result<(), Error> {
        let (process, mut streams) = self.with_streams(process);
        process.refresh(&mut streams)
    }

    pub(crate) fn with_streams(&mut self, process: usize) -> (&mut Process, StreamTable<'_>) {
        let Self { processes, streams: all, woken, vacant_streams: vacant, .. } = self;
        (&mut processes[process], StreamTable { all, woken, vacant, process })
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

    /// The time of a stream's next item, or `None` if it has none in this pass.
    pub(crate) fn prepare(&mut self, stream: usize) -> Result<Option<u64>, Error> {
        let stream = &mut self.streams[stream];
        stream.prepare(&mut self.processes[stream.thread.process], &mut self.context)
    }

    /// The item that `prepare` has just found.
    pub(crate) fn take(&mut self, stream: usize) -> Option<Item<'_>> {
        let stream = &mut self.streams[stream];
        let process = &mut self.processes[stream.thread.process];
        stream.take(process)
    }

    /// Starts a pass and copies it out of the rings now, a little of each in turn.
    pub(crate) fn copy_ahead(&mut self) -> Result<(), Error> {
        self.refresh()?;
        let mut hungry = Vec::new();
        for file_reader in self
            .processes
            .iter_mut()
            .filter_map(|it| it.file_reader.as_mut().filter(|it| it.is_alive()))
        {
            for ring_reader in file_reader.ring_readers.iter_mut().flatten() {
                hungry.push(ring_reader.stream);
                // What a writer takes back before the first copy was never within reach.
                if ring_reader.position == 0 {
                    self.streams[ring_reader.stream].gone_at_attach = u64::MAX;
                    ring_reader.ocaml.iter_mut().for_each(|ocaml| ocaml.gone_at_attach = u64::MAX);
                }
            }
        }
        let mut words = 0;
        while !hungry.is_empty() && words < COPY_AHEAD_WORDS {
            for index in std::mem::take(&mut hungry) {
                let stream = &mut self.streams[index];
                let queued = stream.queue.len();
                self.processes[stream.thread.process].fill(stream, &mut self.context)?;
                words += stream.queue.range(queued..).map(|it| it.words()).sum::<usize>();
                hungry.extend((stream.queue.len() > queued).then_some(index));
            }
        }
        Ok(())
    }

    /// Drops all that has been written so far, and counts loss from here.
    pub(crate) fn skip_to_now(&mut self) -> Result<(), Error> {
        self.replays.skip();
        self.refresh()?;
        let file_readers =
            self.processes.iter_mut().filter_map(|process| process.file_reader.as_mut());
        file_readers
            .flat_map(|file_reader| file_reader.ring_readers.iter_mut().flatten())
            .for_each(|ring_reader| ring_reader.skip());
        // The last block is read through, for its count of records and its thread.
        for stream in 0..self.streams.len() {
            while self.prepare(stream)?.is_some() {
                self.take(stream);
            }
        }
        for process in &mut self.processes {
            (process.gaps, process.dropped_before) = (Loss::default(), process.dropped);
        }
        Ok(())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.replays.is_empty()
            && self.mapped.iter().all(|&process| self.processes[process].is_spent())
            && self.streams.iter().all(ItemStream::is_drained)
    }

    pub(crate) fn loss(&self) -> Loss {
        let mut total = self.forgotten_loss;
        self.processes.iter().for_each(|process| total += process.loss());
        total
    }

    pub(crate) fn is_forgotten(&self, process: usize) -> bool {
        self.vacant_processes.contains(&process)
    }

    /// Frees all that is known of a ring file's process, and leaves its places to later ones.
    pub(crate) fn forget(&mut self, index: usize) {
        let process = &mut self.processes[index];
        if process.info.recorded || !self.vacant_processes.insert(index) {
            return;
        }
        self.forgotten_loss += process.loss();
        if let Some(file_id) = process.file_id {
            self.opened.remove(&file_id);
        }
        *process = Process::new((*process.info).clone(), None);
        self.mapped.retain(|&mapped| mapped != index);
        for stream in self.streams.iter_mut().filter(|stream| stream.thread.process == index) {
            stream.reset(stream.thread.clone(), None);
            self.vacant_streams.insert(stream.thread.ring);
        }
        self.context.keys.free_unused();
    }

    /// Lets go of the files of processes that have ended and been read.
    pub(crate) fn release_finished(&mut self) {
        for &index in &self.mapped {
            let process = &mut self.processes[index];
            let Some(file_reader) = process.file_reader.as_ref().filter(|_| process.is_spent())
            else {
                continue;
            };
            let own: Vec<usize> = file_reader.streams().collect();
            if !own.iter().all(|&stream| self.streams[stream].is_drained()) {
                continue;
            }
            process.snapshot = Snapshot {
                status: process.status(),
                catalog: Vec::new(),
                stacks: process.stacks(&self.streams, &mut self.context).unwrap_or_default(),
            };
            (process.file_reader, process.events) = Default::default();
            own.into_iter().for_each(|stream| self.streams[stream].shrink());
        }
    }
}

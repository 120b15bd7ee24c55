//! A ring file being read: a feed for each ring in use, and the log of pauses from outside.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::item_stream::ItemStream;
use super::ring_reader::RingReader;
use crate::consumer::file::ocaml::domain_name;
use crate::consumer::file::ring::load_all;
use crate::consumer::file::ring_file::{RingFile, padded_text};
use crate::format::file::word;
use crate::format::ocaml_ids::{Lifecycle, Numbering};
use crate::format::record::{Header, PREFIX_WORDS, ty};
use crate::format::ring;
use crate::model::{Declaration, MAX_RIVALS, ProcessInfo, Segment, Thread, build_sync};

#[derive(Debug)]
pub(crate) struct FileReader {
    pub(crate) file: RingFile,
    pub(crate) ocaml_writer: Option<u32>,
    /// By ring. A ring gets its feed once it has a record.
    pub(crate) ring_readers: Vec<Option<RingReader>>,
    /// The one ring to read, for capturing a thread.
    pub(crate) only_ring: Option<usize>,
    has_attached: bool,
    control_stream: Option<usize>,
    control_count: u64,
    /// The ids of each name's events, and the ids that were not yet published when last looked at.
    ids_of_name: HashMap<String, Vec<usize>>,
    unpublished: Vec<usize>,
    ids_met: usize,
}

/// A stack whose frames are still words.
pub(crate) struct RawStack {
    pub(crate) stream: usize,
    pub(crate) tid: u32,
    pub(crate) name: String,
    pub(crate) depth: u32,
    pub(crate) frames: Vec<u64>,
}

/// Where a process's new streams go.
pub(crate) struct StreamTable<'a> {
    pub(crate) all: &'a mut Vec<ItemStream>,
    /// Those that have been given something to read.
    pub(crate) woken: &'a mut Vec<usize>,
    /// The places in `all` that forgotten processes have left.
    pub(crate) vacant: &'a mut BTreeSet<usize>,
    pub(crate) process: usize,
}

impl StreamTable<'_> {
    pub(crate) fn add(&mut self, info: &Arc<ProcessInfo>, ring_reader: Option<usize>) -> usize {
        let ring = self.vacant.pop_first().unwrap_or(self.all.len());
        let (process, info) = (self.process, info.clone());
        let thread = Thread { ring, process, pid: info.pid, tid: 0, name: String::new(), info };
        match self.all.get_mut(ring) {
            Some(stream) => stream.reset(thread, ring_reader),
            None => self.all.push(ItemStream::new(thread, ring_reader)),
        }
        ring
    }

    pub(crate) fn wake(&mut self, stream: usize) {
        if !std::mem::replace(&mut self.all[stream].is_scheduled, true) {
            self.woken.push(stream);
        }
    }
}

impl FileReader {
    pub(crate) fn new(file: RingFile, ocaml_writer: Option<u32>) -> Self {
        Self {
            file,
            ocaml_writer,
            ring_readers: Vec::new(),
            only_ring: None,
            has_attached: false,
            control_stream: None,
            control_count: 0,
            ids_of_name: HashMap::new(),
            unpublished: Vec::new(),
            ids_met: 0,
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.file.is_alive(self.ocaml_writer)
    }

    pub(crate) fn streams(&self) -> impl Iterator<Item = usize> {
        self.ring_readers
            .iter()
            .flatten()
            .map(|ring_reader| ring_reader.stream)
            .chain(self.control_stream)
    }

    /// Starts a pass: reads each ring's `tail`, once.
    pub(crate) fn refresh(&mut self, info: &Arc<ProcessInfo>, streams: &mut StreamTable<'_>) {
        let is_attaching = !std::mem::replace(&mut self.has_attached, true);
        let rings = self.file.readable_rings();
        self.ring_readers.resize_with(rings.max(self.ring_readers.len()), || None);
        for ring in self.only_ring.map_or(0..rings, |only| only..rings.min(only + 1)) {
            let tail = self.file.ring(ring).tail();
            if tail == 0 {
                continue;
            }
            let ring_reader = self.ring_readers[ring].get_or_insert_with(|| {
                let stream = streams.add(info, Some(ring));
                let (ring_reader, gone) = RingReader::new(&self.file, ring, stream, is_attaching);
                streams.all[stream].gone_at_attach = gone;
                ring_reader
            });
            ring_reader.extend_to(tail);
            if ring_reader.has_more() {
                streams.wake(ring_reader.stream);
            }
        }
        if self.only_ring.is_none() && self.file.field(word::CONTROL_COUNT) != self.control_count {
            self.read_control_log(info, streams);
        }
    }

    /// Whether a new pass would find nothing.
    pub(crate) fn is_read(&self) -> bool {
        let is_read = |ring| {
            let tail = self.file.ring(ring).tail();
            self.ring_readers
                .get(ring)
                .and_then(Option::as_ref)
                .map_or(tail == 0, |ring_reader| ring_reader.is_at(tail))
        };
        (0..self.file.readable_rings()).all(is_read)
            && self.file.field(word::CONTROL_COUNT) == self.control_count
    }

    #[cold]
    fn read_control_log(&mut self, info: &Arc<ProcessInfo>, streams: &mut StreamTable<'_>) {
        let count = self.file.field(word::CONTROL_COUNT);
        let kept = word::CONTROL_LOG.len() as u64;
        let mut words = Vec::new();
        for index in self.control_count.max(count.saturating_sub(kept))..count {
            let entry = self.file.field(word::CONTROL_LOG.start + (index % kept) as usize);
            let (time_ns, is_pause) = (entry >> 1, entry & 1 == 1);
            if words.is_empty() {
                build_sync(&mut words, time_ns, (0, "control"), 0, &[]);
            }
            let step = if is_pause { Lifecycle::RingPause } else { Lifecycle::RingResume };
            words.extend([
                Header::new(ty::LIFECYCLE, step.id()).with_words(PREFIX_WORDS).0,
                time_ns,
            ]);
        }
        self.control_count = count;
        let stream = *self.control_stream.get_or_insert_with(|| streams.add(info, None));
        streams.all[stream].queue.push_back(Segment::Built(words));
        streams.wake(stream);
    }

    /// How an OCaml file's phases are numbered, if its records up to this pass's end show it.
    pub(crate) fn find_numbering(&mut self) -> Option<Numbering> {
        self.ring_readers.iter_mut().enumerate().find_map(|(ring, ring_reader)| {
            let RingReader { ocaml, end, .. } = ring_reader.as_mut()?;
            ocaml.as_mut()?.find_numbering(self.file.ring(ring), *end)
        })
    }

    /// A user event's declaration, with the other schemas of its name.
    pub(crate) fn declaration(&mut self, id: usize) -> Option<Declaration> {
        let mut declared = self.file.event(id)?;
        let count = self.file.event_count();
        self.unpublished.extend(self.ids_met..count);
        self.ids_met = self.ids_met.max(count);
        self.unpublished.retain(|&id| {
            let name = self.file.event(id).map(|event| event.name);
            name.map(|name| self.ids_of_name.entry(name).or_default().push(id)).is_none()
        });
        let ids = self.ids_of_name.get(&declared.name).into_iter().flatten().take(MAX_RIVALS);
        let schemas = ids.filter_map(|&id| Some(self.file.event(id)?.schema));
        declared.rivals = schemas.filter(|schema| *schema != declared.schema).collect();
        Some(declared)
    }

    /// The stack of each ring that has an owner.
    pub(crate) fn stacks(&self) -> Vec<RawStack> {
        let ring_readers = self
            .ring_readers
            .iter()
            .enumerate()
            .filter_map(|(ring, it)| Some((ring, it.as_ref()?)));
        let stacks = ring_readers.filter_map(|(index, ring_reader)| {
            if let Some(translator) = &ring_reader.ocaml {
                let (domain, frames) = (index as u32, translator.open_frames());
                let depth = (frames.len() / ring::FRAME_WORDS) as u32;
                let (name, frames) = (domain_name(domain), frames.to_vec());
                return Some(RawStack {
                    stream: ring_reader.stream,
                    tid: domain,
                    name,
                    depth,
                    frames,
                });
            }
            let view = self.file.ring(index);
            let (depth, frames) = view.stack();
            let tid = load_all(&view.header[ring::word::OWNER..]).next().filter(|&tid| tid != 0)?;
            let name = padded_text(load_all(&view.header[ring::word::OWNER_NAME]));
            Some(RawStack { stream: ring_reader.stream, tid: tid as u32, name, depth, frames })
        });
        stacks.collect()
    }
}

//! Reads one ring file: each ring in use, and the log of pauses made by other processes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::clock::ProcessClock;
use super::item_stream::ItemStream;
use super::ring_reader::RingReader;
use crate::consumer::file::catalog::NameIndex;
use crate::consumer::file::ocaml::domain_name;
use crate::consumer::file::ring_file::{RingFile, padded_text};
use crate::format::file::word;
use crate::format::ocaml_ids::{Lifecycle, Numbering};
use crate::format::record::{Header, PREFIX_WORDS, ty};
use crate::format::ring;
use crate::model::{Declaration, MAX_OTHER_SCHEMAS, ProcessInfo, Segment, Thread, build_sync};

/// Past this many events, the catalog's pages are small next to them, and not worth releasing.
const FEW_DECLARATIONS: usize = 256;

#[derive(Debug)]
pub(crate) struct FileReader {
    pub(crate) file: RingFile,
    pub(crate) ocaml_writer: Option<u32>,
    /// Indexed by ring. `None` until the ring has a record.
    pub(crate) rings: Vec<Option<RingReader>>,
    /// Restricts reading to one ring, to capture a single thread.
    only_ring: Option<usize>,
    has_attached: bool,
    control_stream: Option<usize>,
    control_count: u64,
    names: NameIndex,
    declarations_read: usize,
}

/// A reader's streams, borrowed so that `process` can add to them.
pub(crate) struct StreamTable<'a> {
    pub(crate) all: &'a mut Vec<ItemStream>,
    /// The streams that have new data.
    pub(crate) ready: &'a mut Vec<usize>,
    /// The indexes in `all` that forgotten processes have freed.
    pub(crate) vacant: &'a mut BTreeSet<usize>,
    pub(crate) process: usize,
}

impl StreamTable<'_> {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn add(&mut self, info: &Arc<ProcessInfo>, file_ring: Option<usize>) -> usize {
        let ring = self.vacant.pop_first().unwrap_or(self.all.len());
        let thread = Thread { ring, ..Thread::unknown(self.process, info) };
        match self.all.get_mut(ring) {
            Some(stream) => stream.reset(thread, file_ring),
            None => self.all.push(ItemStream::new(thread, file_ring)),
        }
        ring
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn mark_ready(&mut self, stream: usize) {
        if !std::mem::replace(&mut self.all[stream].is_scheduled, true) {
            self.ready.push(stream);
        }
    }
}

impl FileReader {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(file: RingFile, ocaml_writer: Option<u32>, only_ring: Option<usize>) -> Self {
        Self {
            file,
            ocaml_writer,
            rings: Vec::new(),
            only_ring,
            has_attached: false,
            control_stream: None,
            control_count: 0,
            names: NameIndex::default(),
            declarations_read: 0,
        }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_alive(&self) -> bool {
        self.file.is_alive(self.ocaml_writer)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn streams(&self) -> impl Iterator<Item = usize> {
        self.rings.iter().flatten().map(|reader| reader.stream).chain(self.control_stream)
    }

    /// Starts a pass: reads each ring's `tail`, once.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn refresh(
        &mut self,
        info: &Arc<ProcessInfo>,
        clock: &mut ProcessClock,
        streams: &mut StreamTable<'_>,
    ) {
        let is_attaching = !std::mem::replace(&mut self.has_attached, true);
        let count = self.file.readable_rings();
        self.rings.resize_with(count.max(self.rings.len()), || None);
        for ring in self.only_ring.map_or(0..count, |only| only..count.min(only + 1)) {
            let tail = self.file.ring(ring).tail();
            if tail == 0 {
                continue;
            }
            let reader = self.rings[ring].get_or_insert_with(|| {
                let stream = streams.add(info, Some(ring));
                let (reader, lost) = RingReader::new(&self.file, ring, stream, is_attaching);
                streams.all[stream].lost_at_attach = lost;
                reader
            });
            reader.extend_to(tail);
            if reader.has_more() {
                streams.mark_ready(reader.stream);
            }
        }
        if self.only_ring.is_none() && self.file.field(word::CONTROL_COUNT) != self.control_count {
            self.read_control_log(info, clock, streams);
        }
        let tails = self.rings.iter().flatten().map(|ring| ring.end);
        let written = tails.fold(self.control_count, u64::wrapping_add);
        clock.follow_utc(&self.file, info, written, || self.is_alive());
    }

    /// Whether a new pass would find nothing.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_caught_up(&self) -> bool {
        let is_caught_up = |ring| {
            let tail = self.file.ring(ring).tail();
            let reader = self.rings.get(ring).and_then(Option::as_ref);
            reader.map_or(tail == 0, |reader| reader.is_at(tail))
        };
        (0..self.file.readable_rings()).all(is_caught_up)
            && self.file.field(word::CONTROL_COUNT) == self.control_count
    }

    #[cold]
    #[cfg_attr(on_demand, inline)]
    fn read_control_log(
        &mut self,
        info: &Arc<ProcessInfo>,
        clock: &ProcessClock,
        streams: &mut StreamTable<'_>,
    ) {
        let count = self.file.field(word::CONTROL_COUNT);
        let kept = word::CONTROL_LOG.len() as u64;
        let mut words = Vec::new();
        for index in self.control_count.max(count.saturating_sub(kept))..count {
            let entry = self.file.field(word::CONTROL_LOG.start + (index % kept) as usize);
            let (time_ns, is_pause) = (clock.convert(entry >> 1), entry & 1 == 1);
            if words.is_empty() {
                build_sync(&mut words, time_ns, (0, "control"), 0, &[]);
            }
            let step = if is_pause { Lifecycle::RingPause } else { Lifecycle::RingResume };
            let header = Header::new(ty::LIFECYCLE, step.id()).with_words(PREFIX_WORDS);
            words.extend([header.0, time_ns]);
        }
        self.control_count = count;
        let stream = *self.control_stream.get_or_insert_with(|| streams.add(info, None));
        streams.all[stream].queue.push_back(Segment::Built(words));
        streams.mark_ready(stream);
    }

    /// Refines `known` with what an OCaml file's records reveal, up to the end of this pass.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn find_numbering(&mut self, mut known: Numbering) -> Numbering {
        for RingReader { ocaml, ring, end, .. } in self.rings.iter_mut().flatten() {
            let Some(ocaml) = ocaml else { continue };
            known = ocaml.find_numbering(self.file.ring(*ring), *end, known);
        }
        for RingReader { ocaml, end, .. } in self.rings.iter_mut().flatten() {
            // Leave these records to the next pass, so that they are not delivered without names.
            let unnamed_from = ocaml.as_ref().and_then(|ocaml| ocaml.unnamed_from());
            let waits = |_: &u64| !known.is_final() && self.file.is_alive(self.ocaml_writer);
            *end = unnamed_from.filter(waits).map_or(*end, |from| from.min(*end));
        }
        known
    }

    /// A user event's declaration, including the other schemas declared under its name.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn declaration(&mut self, id: usize) -> Option<Declaration> {
        let mut declared = self.file.event(id)?;
        self.names.update(&self.file);
        let others = self.names.events_of(declared.switch).take(MAX_OTHER_SCHEMAS);
        let others = others.filter(|&other| other != id).filter_map(|id| self.file.event(id));
        let schemas = others.map(|other| other.schema);
        declared.other_schemas = schemas.filter(|schema| *schema != declared.schema).collect();
        self.declarations_read += 1;
        if self.declarations_read <= FEW_DECLARATIONS {
            self.file.release_catalog();
        }
        Some(declared)
    }

    /// The owner, stack depth and frame words of each ring that has an owner.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn stacks(&self, streams: &[ItemStream]) -> Vec<(Thread, u32, Vec<u64>)> {
        let stack = |reader: &RingReader| {
            let thread = streams[reader.stream].thread.clone();
            if let Some(translator) = &reader.ocaml {
                let (tid, frames) = (reader.ring as u32, translator.open_frames().to_vec());
                let depth = (frames.len() / ring::FRAME_WORDS) as u32;
                return Some((Thread { tid, name: domain_name(tid), ..thread }, depth, frames));
            }
            let view = self.file.ring(reader.ring);
            let (depth, frames) = view.stack();
            let (tid, name) = view.owner()?;
            Some((Thread { tid, name: padded_text(name.into_iter()), ..thread }, depth, frames))
        };
        self.rings.iter().flatten().filter_map(stack).collect()
    }
}

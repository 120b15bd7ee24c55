//! Packs items into the columns of one record chunk.
//!
//! Similar values are stored together so that they compress well: one column has each item's type,
//! one has the timestamps, and each record shape has its own column for the remaining fields.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use super::definitions::Definitions;
use super::wire::BodyWriter;
use crate::format::WORD_BYTES;
use crate::format::record::{Header, PREFIX_WORDS, optional, ty};
use crate::format::recording::{MAX_CHUNK_WORDS, step, tail};
use crate::format::ring::{FRAME_WORDS, sync};
use crate::model::{Event, Item, Record, Thread};

/// The header bits that are part of a shape. A duration is stored by value, wherever it was held.
pub(super) const SHAPE_BITS: u64 = (optional::ALL | 0xff) & !optional::DURATION;
pub(super) const MAX_PAYLOAD_NUMBERS: usize = (tail::WORDS.end - tail::WORDS.start) as usize;
const SPARE_COLUMNS: usize = 4;
const CACHED_SHAPES: usize = 1024;
/// The size at which a chunk is closed: about 100,000 small records, well below the format's limit.
const CHUNK_WORDS: usize = MAX_CHUNK_WORDS * 3 / 8;
/// A chunk closes early at this many rings and shapes, or bytes of definitions. Both limits fit all
/// of a process's events, which would otherwise be defined again every few records.
const CHUNK_ENTRIES: usize = 1 << 15;
const CHUNK_DEFINITION_BYTES: usize = 8 << 20;

/// The begin times of a ring's open spans in this chunk. The writer and the reader track them
/// identically, so an end's duration need not be stored.
#[derive(Debug, Default)]
pub(super) struct OpenBegins(pub(super) Vec<u64>);

impl OpenBegins {
    /// How deep to search for the begin of a span that ends out of order.
    const DEPTH: usize = 8;

    pub(super) fn forget(&mut self, begin_ns: u64) {
        let back = self.0.iter().rev().take(Self::DEPTH).position(|&open_ns| open_ns == begin_ns);
        back.map(|back| self.0.remove(self.0.len() - 1 - back));
    }
}

/// The numbers in a shape's previous record. The next record stores deltas from them.
#[derive(Debug, Default)]
pub(super) struct PreviousValues {
    pub(super) optional: [u64; optional::ALL.count_ones() as usize],
    pub(super) payload: [u64; MAX_PAYLOAD_NUMBERS],
}

struct RingColumns {
    /// The ring's owner at its first item in this chunk.
    thread: Thread,
    process: usize,
    records_before: u64,
    /// Counted records in this chunk, including those in gaps.
    records: u64,
    time_ns: u64,
    begins: OpenBegins,
    sample: [u64; 3],
}

/// The state of one of the reader's rings that carries over from chunk to chunk.
#[derive(Clone, Copy, Default)]
struct RingState {
    /// The ring's index among this chunk's rings.
    index: Option<usize>,
    /// The ring's counted records before this chunk.
    records: u64,
    /// The number of the process that wrote those records.
    process: u64,
}

/// An event's memory address, then a record's type, tail, process and [`SHAPE_BITS`].
type ShapeKey = (usize, u64);

struct ShapeWriter {
    key: ShapeKey,
    event: usize,
    fields: [u64; 3],
    previous: PreviousValues,
    column: BodyWriter,
}

pub(super) struct Packer {
    definitions: Definitions,
    rings: Vec<RingColumns>,
    /// Indexed by the reader's ring.
    ring_states: Vec<RingState>,
    /// For each of the reader's process indexes, how many earlier processes have used it.
    predecessors: Vec<u32>,
    /// The last item's ring: its index in the reader, and its index in `rings`.
    current: (usize, usize),
    shapes: Vec<ShapeWriter>,
    shape_indexes: HashMap<ShapeKey, usize>,
    shape_cache: Box<[u32; CACHED_SHAPES]>,
    steps: BodyWriter,
    times: BodyWriter,
    others: BodyWriter,
    /// The last chunk's largest columns, emptied for reuse. New memory costs a fault per page.
    spare: Vec<BodyWriter>,
    /// About how many words a reader will need for the items.
    pub(super) words: usize,
    /// The value of `words` at which the chunk is full. Set to 0 when another limit is reached.
    max_words: usize,
    pub(super) records: u64,
    pub(super) first_ns: u64,
    pub(super) last_ns: u64,
}

impl Default for Packer {
    fn default() -> Self {
        Self {
            definitions: Definitions::default(),
            rings: Vec::new(),
            ring_states: Vec::new(),
            predecessors: Vec::new(),
            current: (usize::MAX, 0),
            shapes: Vec::new(),
            shape_indexes: HashMap::new(),
            shape_cache: Box::new([0; CACHED_SHAPES]),
            steps: BodyWriter::default(),
            times: BodyWriter::default(),
            others: BodyWriter::default(),
            spare: Vec::new(),
            words: 0,
            max_words: CHUNK_WORDS,
            records: 0,
            first_ns: u64::MAX,
            last_ns: 0,
        }
    }
}

impl Packer {
    /// A packer for the items of one process, which has this number in the run.
    pub(super) fn for_process(number: u64) -> Self {
        let mut predecessors = vec![0; number as u32 as usize];
        predecessors.push((number >> 32) as u32);
        Self { predecessors, ..Self::default() }
    }

    /// The number, within the run, of the process that now has this index.
    pub(super) fn number_of(&self, process: usize) -> u64 {
        u64::from(self.predecessors.get(process).copied().unwrap_or(0)) << 32 | process as u64
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.words >= self.max_words
    }

    /// Call between chunks.
    pub(super) fn forget(&mut self, process: usize) {
        self.predecessors.resize(self.predecessors.len().max(process + 1), 0);
        self.predecessors[process] = self.predecessors[process].wrapping_add(1);
    }

    #[inline(always)]
    pub(super) fn push(&mut self, item: &Item<'_>) {
        match *item {
            Item::Record(record) => self.push_record(&record),
            other => self.push_other(other),
        }
    }

    #[inline(always)]
    fn push_time(&mut self, thread: &Thread, time_ns: u64) {
        if thread.ring != self.current.0 {
            self.change_ring(thread);
        }
        let ring = &mut self.rings[self.current.1];
        self.times.number(time_ns.wrapping_sub(std::mem::replace(&mut ring.time_ns, time_ns)));
        self.first_ns = self.first_ns.min(time_ns);
        self.last_ns = self.last_ns.max(time_ns);
    }

    #[inline(always)]
    fn push_record(&mut self, record: &Record<'_>) {
        let &[header, time_ns, ..] = record.words else { return };
        self.push_time(record.thread, time_ns);
        let (header, ring) = (Header(header), &mut self.rings[self.current.1]);
        let counted = u64::from(header.is_counted());
        ring.records = ring.records.wrapping_add(counted);
        self.records += counted;
        self.words += record.words.len() + 1;

        let (mut number, mut bytes, payload) = (0, &[][..], record.payload_words());
        let tail = match header.ty() {
            ty::END | ty::PHASE_END => match record.poll_ns() {
                None => tail::NOTHING,
                Some(duration_ns) => {
                    let begin_ns = time_ns.wrapping_sub(duration_ns);
                    if ring.begins.0.last() == Some(&begin_ns) {
                        ring.begins.0.pop();
                        tail::PAIRED
                    } else {
                        ring.begins.forget(begin_ns);
                        number = duration_ns;
                        tail::DURATION
                    }
                }
            },
            ty::INT | ty::COUNTER | ty::LIFECYCLE => record.int().map_or(tail::NOTHING, |int| {
                number = int as u64;
                tail::INT
            }),
            other => {
                if matches!(other, ty::BEGIN | ty::PHASE_BEGIN) {
                    ring.begins.0.push(time_ns);
                }
                bytes = record.bytes();
                payload_tail(bytes.len(), payload)
            }
        };
        // A record too short for the optional words in its header is damaged: store none of them.
        let is_whole = !header.has(optional::ALL) || header.payload_index() <= record.words.len();
        let bits = header.0 & if is_whole { SHAPE_BITS } else { !optional::ALL & SHAPE_BITS };
        let index = self.shape(record, tail, bits);
        self.steps.number(step::FIRST_SHAPE + index as u64);
        let ShapeWriter { previous, column, .. } = &mut self.shapes[index];
        if bits & optional::ALL != 0 {
            let words = &record.words[PREFIX_WORDS..header.payload_index()];
            match header.optional_index(optional::DURATION).map(|at| at - PREFIX_WORDS) {
                None => column.deltas(&mut previous.optional, words),
                Some(at) => {
                    column.deltas(&mut previous.optional, &words[..at]);
                    column.deltas(&mut previous.optional[at..], &words[at + 1..]);
                }
            }
        }
        match tail {
            tail::INT => column.delta(&mut previous.payload[0], number),
            tail::DURATION => column.number(number),
            tail::BYTES => column.bytes(bytes),
            tail::NOTHING | tail::PAIRED => {}
            _ => column.deltas(&mut previous.payload, &payload[..bytes.len() / WORD_BYTES]),
        }
    }

    #[inline(always)]
    fn shape(&mut self, record: &Record<'_>, tail: u8, bits: u64) -> usize {
        let ty = record.header().ty();
        let process = self.rings[self.current.1].process as u64;
        let fields = Header::new(ty, tail.into()).with_small(process).with(bits);
        let key = (Arc::as_ptr(record.event) as usize, fields.0);
        let hash = (key.0 as u64 ^ key.1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (hash >> (u64::BITS - CACHED_SHAPES.ilog2())) as usize;
        let cached = self.shape_cache[slot] as usize;
        if self.shapes.get(cached).is_some_and(|shape| shape.key == key) {
            return cached;
        }
        let index = self.find_shape(key, record.event, [ty.into(), bits, tail.into()]);
        self.shape_cache[slot] = index as u32;
        index
    }

    #[cold]
    fn find_shape(&mut self, key: ShapeKey, event: &Arc<Event>, fields: [u64; 3]) -> usize {
        if let Some(&index) = self.shape_indexes.get(&key) {
            return index;
        }
        let event = self.define_event(event);
        let (previous, column) = (PreviousValues::default(), self.spare.pop().unwrap_or_default());
        self.shape_indexes.insert(key, self.shapes.len());
        self.shapes.push(ShapeWriter { key, event, fields, previous, column });
        self.shapes.len() - 1
    }

    fn define_event(&mut self, event: &Arc<Event>) -> usize {
        self.check_limits();
        self.definitions.event(self.rings[self.current.1].process, event)
    }

    fn check_limits(&mut self) {
        if self.rings.len() + self.shapes.len() >= CHUNK_ENTRIES
            || self.definitions.bytes >= CHUNK_DEFINITION_BYTES
        {
            self.max_words = 0;
        }
    }

    #[inline(never)]
    fn change_ring(&mut self, thread: &Thread) {
        let known = self.ring_states.get(thread.ring).and_then(|state| state.index);
        self.current = (thread.ring, known.unwrap_or_else(|| self.add_ring(thread)));
        self.steps.number(step::CHANGE_RING);
        self.others.count(self.current.1);
    }

    #[cold]
    fn add_ring(&mut self, thread: &Thread) -> usize {
        self.check_limits();
        self.ring_states.resize(self.ring_states.len().max(thread.ring + 1), RingState::default());
        let (process, known) = (self.number_of(thread.process), self.ring_states[thread.ring]);
        let records = if known.process == process { known.records } else { 0 };
        self.ring_states[thread.ring] =
            RingState { index: Some(self.rings.len()), records, process };
        self.rings.push(RingColumns {
            thread: thread.clone(),
            process: self.definitions.process(process, &thread.info),
            records_before: records,
            records: 0,
            time_ns: 0,
            begins: OpenBegins::default(),
            sample: [0; 3],
        });
        self.rings.len() - 1
    }

    #[cold]
    fn push_other(&mut self, item: Item<'_>) {
        self.push_time(item.thread(), item.time_ns());
        let ring = &mut self.rings[self.current.1];
        self.words += sync::FRAMES;
        match item {
            Item::Record(_) | Item::Sample(..) => {}
            Item::Gap(gap) => {
                ring.records = ring.records.wrapping_add(gap.records);
                self.steps.number(step::GAP);
                self.others.numbers([gap.cause as u64, gap.records, gap.words]);
            }
            Item::CpuSample(sample) => {
                let totals = [Some(sample.cpu_ns), sample.voluntary, sample.involuntary];
                let totals = totals.into_iter().map_while(|total| total);
                self.steps.number(step::SAMPLE);
                self.others.count(totals.clone().count());
                for (total, last) in totals.zip(&mut ring.sample) {
                    self.others.delta(last, total);
                }
            }
            Item::Sync(sync) => {
                self.words += sync.frames.len() * FRAME_WORDS;
                self.steps.number(step::SYNC);
                self.others.number(sync.thread.tid.into());
                self.others.bytes(&sync.thread.name);
                self.others.numbers([sync.depth.into(), sync.frames.len() as u64]);
                for frame in sync.frames {
                    let event = self.define_event(&frame.event) as u64;
                    self.others.numbers([event, frame.instance.unwrap_or(0), frame.begin_ns]);
                }
            }
        }
    }

    /// Writes the chunk's body. The packer is then ready for the next chunk.
    pub(super) fn finish(&mut self, body: &mut BodyWriter) {
        self.definitions.write(body);
        body.list(&self.rings, |out, ring| {
            let Thread { ring: number, tid, name, .. } = &ring.thread;
            out.numbers([*number as u64, ring.process as u64, ring.records_before, (*tid).into()]);
            out.bytes(name);
        });
        body.list(&self.shapes, |out, shape| {
            out.count(shape.event);
            out.numbers(shape.fields);
        });
        let shapes = self.shapes.iter().map(|shape| &shape.column);
        let columns = [&self.steps, &self.times, &self.others].into_iter().chain(shapes);
        columns.for_each(|column| body.bytes(&column.0));

        let mut ring_states = std::mem::take(&mut self.ring_states);
        for ring in &self.rings {
            let state = &mut ring_states[ring.thread.ring];
            state.index = None;
            state.records = ring.records_before.wrapping_add(ring.records);
        }
        self.shapes.sort_unstable_by_key(|shape| Reverse(shape.column.0.len()));
        let largest = self.shapes.iter_mut().take(SPARE_COLUMNS).rev();
        let spare = largest.map(|shape| shape.column.take_buffer()).collect();
        let (steps, times) = (self.steps.take_buffer(), self.times.take_buffer());
        let predecessors = std::mem::take(&mut self.predecessors);
        *self = Self { ring_states, predecessors, spare, steps, times, ..Self::default() };
    }
}

/// Chooses how to store a payload of `len` bytes. Deltas give zstd far less input than whole words,
/// but suit only integers, which unlike text and floats leave a word's top bytes unused.
#[inline]
fn payload_tail(len: usize, words: &[u64]) -> u8 {
    let count = len / WORD_BYTES;
    let is_integer = |&word: &u64| (word as i64).unsigned_abs() < 1 << 48;
    if len == 0 {
        tail::NOTHING
    } else if len % WORD_BYTES == 0
        && count <= MAX_PAYLOAD_NUMBERS
        && words[..count].iter().all(is_integer)
    {
        tail::WORDS.start + count as u8 - 1
    } else {
        tail::BYTES
    }
}

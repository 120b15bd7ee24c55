//! Remembers the records of open spans, for a file that starts after those records.
//!
//! A file can start at any chunk of records, even one that was closed long ago. An *epoch* names
//! such a place: it is one more than the sequence number of the records chunk before it. A record
//! has the epoch of its own chunk, so a file that starts at `epoch` lacks the records below that.
//!
//! Items must arrive in time order, so that no span ends before it begins.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;

use crate::format::WORD_BYTES;
use crate::format::catalog::EventKind;
use crate::format::ocaml_ids::Lifecycle;
use crate::format::ring::STACK_FRAMES;
use crate::model::{Event, Frame, Item, Record, RecordKind, SyncRecord, Thread};

/// The memory for open async spans. Past it, new ones are only counted.
const MAX_OPEN_BYTES: usize = 64 << 20;
/// The memory for spans that have ended, but were open where a file may yet start.
const MAX_ENDED_BYTES: usize = 16 << 20;
const MAX_FIELD_RECORDS: usize = 8;

/// A point in a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) epoch: u64,
    pub(super) time_ns: u64,
}

/// A copy of a record. Only a sync record told of it if it has no words.
#[derive(Clone)]
pub(super) struct KeptRecord {
    pub(super) words: Vec<u64>,
    /// The record's event, time and instance.
    pub(super) frame: Frame,
    pub(super) thread: Arc<Thread>,
    /// How many counted records its ring had before it.
    pub(super) ordinal: u64,
    /// For a begin, the ordinal up to which the span or poll is on the stack.
    pub(super) open_until: u64,
    /// For the begin of a sync span, the fields that were added later.
    late_fields: Vec<KeptRecord>,
    epoch: u64,
}

/// A ring's state at the end of an epoch.
#[derive(Clone)]
pub(super) struct RingMark {
    pub(super) thread: Arc<Thread>,
    pub(super) records: u64,
    pub(super) last_ns: u64,
    /// When the ring's latest gap ended.
    pub(super) gap_ns: u64,
    /// The open spans that are too deep to be kept.
    pub(super) hidden: u32,
    /// A thread owns the ring: its last record was not that of its exit.
    pub(super) is_running: bool,
    epoch: u64,
}

struct Ring {
    now: RingMark,
    /// Its state after each earlier epoch in which it had items, oldest first.
    marks: VecDeque<RingMark>,
    stack: Vec<KeptRecord>,
    follows_gap: bool,
}

#[derive(Default)]
struct AsyncSpan {
    /// The begin, the end of the first poll, and fields that were recorded later.
    first: Vec<KeptRecord>,
    /// The begin and the end of the latest poll after the first.
    last_poll: Vec<KeptRecord>,
}

struct EndedSpan {
    process: u64,
    epoch: u64,
    records: Vec<KeptRecord>,
}

#[derive(Default)]
struct Process {
    rings: Vec<usize>,
    async_spans: HashMap<u64, AsyncSpan>,
    /// How many open async spans there was no room for.
    untracked: u64,
}

/// A process that has been read to its end.
struct ClosedProcess {
    number: u64,
    epoch: u64,
    marks: Vec<VecDeque<RingMark>>,
}

/// What a file lacks of one process.
#[derive(Default)]
pub(super) struct Missing<'a> {
    pub(super) rings: Vec<&'a RingMark>,
    /// The records of each span that was open at the start of the file.
    pub(super) spans: Vec<Vec<&'a KeptRecord>>,
}

#[derive(Default)]
pub(super) struct OpenSpans {
    pub(super) epoch: u64,
    /// By the reader's index, with the number of its process in the run.
    rings: Vec<Option<(u64, Ring)>>,
    processes: BTreeMap<u64, Process>,
    closed: VecDeque<ClosedProcess>,
    ended: Ended,
    open_bytes: usize,
    /// No file will start before this epoch.
    first_epoch: u64,
}

#[derive(Default)]
struct Ended {
    spans: VecDeque<EndedSpan>,
    bytes: usize,
}

impl KeptRecord {
    fn of(record: &Record<'_>, ring: &RingMark) -> Self {
        let (event, instance) = (Arc::clone(record.event), record.instance());
        Self {
            words: record.words.to_vec(),
            ..Self::of_frame(Frame { event, begin_ns: record.time_ns(), instance }, ring)
        }
    }

    fn of_frame(frame: Frame, ring: &RingMark) -> Self {
        let (thread, ordinal, epoch) = (Arc::clone(&ring.thread), ring.records, ring.epoch);
        Self {
            words: Vec::new(),
            frame,
            thread,
            ordinal,
            open_until: ordinal,
            late_fields: Vec::new(),
            epoch,
        }
    }

    /// Whether this is a frame of its thread's stack, and not a record of an async span.
    pub(super) fn is_on_stack(&self) -> bool {
        self.open_until == u64::MAX
    }

    fn is_begin_of(&self, event: &Event, begin_ns: Option<u64>) -> bool {
        Some(self.frame.begin_ns) == begin_ns && self.frame.event.key() == event.key()
    }
}

fn size_of_records(records: &[KeptRecord]) -> usize {
    size_of_val(records) + records.iter().map(|kept| kept.words.len() * WORD_BYTES).sum::<usize>()
}

impl AsyncSpan {
    fn bytes(&self) -> usize {
        2 * size_of::<Self>() + size_of_records(&self.first) + size_of_records(&self.last_poll)
    }

    fn add(&mut self, record: &Record<'_>, ring: &RingMark) {
        let records = match record.kind() {
            RecordKind::Resume => {
                self.last_poll.clear();
                &mut self.last_poll
            }
            RecordKind::Suspend => {
                let poll =
                    if self.last_poll.is_empty() { &mut self.first } else { &mut self.last_poll };
                let is_own = |begin: &&mut KeptRecord| {
                    begin.thread.ring == ring.thread.ring
                        && begin.open_until == begin.ordinal
                        && begin.is_begin_of(record.event, begin_of_poll(record))
                };
                let Some(begin) = poll.first_mut().filter(is_own) else { return };
                begin.open_until = ring.records;
                poll
            }
            RecordKind::Custom => return add_fields(&mut self.first, record, ring),
            _ if self.first.is_empty() => &mut self.first,
            _ => return,
        };
        records.reserve_exact(1);
        records.push(KeptRecord::of(record, ring));
    }

    fn into_records(mut self) -> Vec<KeptRecord> {
        self.first.append(&mut self.last_poll);
        self.first
    }
}

/// Keeps a span's late fields, in place of earlier values of the same fields or else of the oldest.
fn add_fields(records: &mut Vec<KeptRecord>, record: &Record<'_>, ring: &RingMark) {
    let is_fields = |kept: &KeptRecord| kept.frame.event.kind() == EventKind::Custom;
    let is_full = records.iter().filter(|kept| is_fields(kept)).count() >= MAX_FIELD_RECORDS;
    let same = records.iter().position(|kept| Arc::ptr_eq(&kept.frame.event, record.event));
    if let Some(replaced) =
        same.or_else(|| records.iter().position(|kept| is_full && is_fields(kept)))
    {
        records.remove(replaced);
    }
    records.reserve_exact(1);
    records.push(KeptRecord::of(record, ring));
}

fn begin_of_poll(end: &Record<'_>) -> Option<u64> {
    end.time_ns().checked_sub(end.poll_ns()?)
}

impl Ended {
    /// Keeps the records of a span that ends in `epoch`, if it began in an earlier one.
    fn add(&mut self, process: u64, epoch: u64, records: Vec<KeptRecord>) {
        if records.first().is_some_and(|begin| begin.epoch < epoch) {
            self.bytes += size_of::<EndedSpan>() + size_of_records(&records);
            self.spans.push_back(EndedSpan { process, epoch, records });
            while self.bytes > MAX_ENDED_BYTES {
                self.drop_oldest();
            }
        }
    }

    fn add_frame(&mut self, process: u64, epoch: u64, mut begin: KeptRecord) {
        if begin.epoch < epoch {
            let late_fields = mem::take(&mut begin.late_fields);
            self.add(process, epoch, [begin].into_iter().chain(late_fields).collect());
        }
    }

    fn drop_oldest(&mut self) {
        if let Some(oldest) = self.spans.pop_front() {
            self.bytes -= size_of::<EndedSpan>() + size_of_records(&oldest.records);
        }
    }
}

impl Ring {
    fn new(thread: &Thread, epoch: u64) -> Self {
        let thread = Arc::new(thread.clone());
        let now = RingMark {
            thread,
            records: 0,
            last_ns: 0,
            gap_ns: 0,
            hidden: 0,
            is_running: true,
            epoch,
        };
        Self { now, marks: VecDeque::new(), stack: Vec::new(), follows_gap: true }
    }

    /// Updates the stack. Returns the begin of the span or poll that the record ends.
    #[inline]
    fn nest(&mut self, record: &Record<'_>) -> Option<KeptRecord> {
        let has_room = self.stack.len() < STACK_FRAMES && self.now.hidden == 0;
        match record.kind() {
            RecordKind::Begin | RecordKind::Resume if has_room => {
                let begin = KeptRecord::of(record, &self.now);
                self.stack.push(KeptRecord { open_until: u64::MAX, ..begin });
            }
            RecordKind::Begin | RecordKind::Resume => {
                self.now.hidden = self.now.hidden.saturating_add(1);
            }
            RecordKind::End | RecordKind::Suspend if !record.is_close() => {
                let begin_ns = begin_of_poll(record);
                match self.stack.iter().rposition(|open| open.is_begin_of(record.event, begin_ns)) {
                    Some(index) => return Some(self.stack.remove(index)),
                    None => self.now.hidden = self.now.hidden.saturating_sub(1),
                }
            }
            RecordKind::Custom => {
                let begin_ns = record.sync_span_begin_ns()?;
                let span = self.stack.iter_mut().rfind(|open| open.frame.begin_ns == begin_ns)?;
                add_fields(&mut span.late_fields, record, &self.now);
            }
            _ => {}
        }
        None
    }

    /// Follows a sync record. Returns the spans that turn out to be over.
    fn sync(&mut self, sync: &SyncRecord<'_>) -> Vec<KeptRecord> {
        let (old, new) = (&self.now.thread, sync.thread);
        let is_stale = mem::take(&mut self.follows_gap) || old.tid != new.tid;
        if is_stale || old.name != new.name {
            self.now.thread = Arc::new(new.clone());
        }
        if !is_stale {
            self.now.hidden =
                self.now.hidden.min(sync.depth.saturating_sub(self.stack.len() as u32));
            return Vec::new();
        }
        let mut over = mem::take(&mut self.stack);
        for frame in sync.frames.iter().take(STACK_FRAMES) {
            let known = over.iter().position(|open| open.frame.begin_ns == frame.begin_ns);
            self.stack.push(known.map(|index| over.remove(index)).unwrap_or_else(|| KeptRecord {
                open_until: u64::MAX,
                ..KeptRecord::of_frame(frame.clone(), &self.now)
            }));
        }
        self.now.hidden = sync.depth.saturating_sub(self.stack.len() as u32);
        over
    }
}

impl OpenSpans {
    /// `process` is the number of the item's process in the run.
    pub(super) fn push(&mut self, process: u64, item: &Item<'_>) {
        let (thread, epoch) = (item.thread(), self.epoch);
        if self.rings.len() <= thread.ring {
            self.rings.resize_with(thread.ring + 1, || None);
        }
        let (_, ring) = self.rings[thread.ring].get_or_insert_with(|| {
            self.processes.entry(process).or_default().rings.push(thread.ring);
            (process, Ring::new(thread, epoch))
        });
        if ring.now.epoch != epoch {
            ring.marks.push_back(ring.now.clone());
            ring.now.epoch = epoch;
            while ring.marks.get(1).is_some_and(|next| next.epoch < self.first_epoch) {
                ring.marks.pop_front();
            }
        }
        ring.now.last_ns = item.time_ns();
        match item {
            Item::Record(record) if record.header().is_counted() => {
                if let Some(begin) = ring.nest(record) {
                    self.ended.add_frame(process, epoch, begin);
                }
                let over = record.instance().and_then(|instance| {
                    let owner = self.processes.get_mut(&process)?;
                    owner.follow(instance, record, &ring.now, &mut self.open_bytes)
                });
                if let Some(over) = over {
                    self.ended.add(process, epoch, over.into_records());
                }
                ring.now.records = ring.now.records.wrapping_add(1);
                ring.now.is_running = true;
            }
            Item::Record(record) if record.kind() == RecordKind::Lifecycle => {
                ring.now.is_running = record.header().id() != Lifecycle::DomainTerminate.id();
            }
            Item::Sync(sync) => {
                ring.sync(sync)
                    .into_iter()
                    .for_each(|over| self.ended.add_frame(process, epoch, over));
            }
            Item::Gap(gap) => {
                ring.now.records = ring.now.records.wrapping_add(gap.records);
                // The gaps of the input's first prelude hide no end of a span that is known here.
                let first = thread.prelude.filter(|prelude| prelude.begin_ns == 0);
                ring.now.gap_ns = first.map_or(gap.time_ns, |prelude| prelude.gap_ns);
                ring.follows_gap = true;
            }
            _ => {}
        }
    }

    /// The process will have no more items. Call between epochs.
    pub(super) fn close(&mut self, number: u64) {
        let Some(process) = self.processes.remove(&number) else { return };
        let mut marks = Vec::new();
        for (_, mut ring) in process.rings.iter().filter_map(|&ring| self.rings[ring].take()) {
            ring.stack.into_iter().for_each(|open| self.ended.add_frame(number, self.epoch, open));
            ring.marks.push_back(ring.now);
            marks.push(ring.marks);
        }
        for span in process.async_spans.into_values() {
            self.open_bytes -= span.bytes();
            self.ended.add(number, self.epoch, span.into_records());
        }
        self.closed.push_back(ClosedProcess { number, epoch: self.epoch, marks });
    }

    /// No file will start before `epoch`.
    pub(super) fn release(&mut self, epoch: u64) {
        self.first_epoch = self.first_epoch.max(epoch);
        while self.ended.spans.front().is_some_and(|span| span.epoch < epoch) {
            self.ended.drop_oldest();
        }
        while self.closed.front().is_some_and(|process| process.epoch <= epoch) {
            self.closed.pop_front();
        }
    }

    /// The epoch and time of the newest item of a process that is not closed.
    pub(super) fn last_item(&self, number: u64) -> Place {
        let rings = self.processes.get(&number).into_iter().flat_map(|process| &process.rings);
        let marks = rings.filter_map(|&ring| Some(&self.rings[ring].as_ref()?.1.now));
        marks.fold(Place::default(), |last, mark| Place {
            epoch: last.epoch.max(mark.epoch),
            time_ns: last.time_ns.max(mark.last_ns),
        })
    }

    pub(super) fn untracked(&self) -> u64 {
        self.processes.values().map(|process| process.untracked).sum()
    }

    /// By process number, what a file lacks if it starts at `epoch`.
    pub(super) fn missing_at<'a>(&'a self, epoch: u64) -> BTreeMap<u64, Missing<'a>> {
        let mut all = BTreeMap::<u64, Missing<'a>>::new();
        let is_earlier = |mark: &&RingMark| mark.epoch < epoch;
        let rings = || self.rings.iter().flatten();
        let open = rings().map(|(number, ring)| {
            (*number, ring.marks.iter().chain([&ring.now]).rfind(is_earlier))
        });
        let closed =
            self.closed.iter().filter(|process| process.epoch > epoch).flat_map(|process| {
                process.marks.iter().map(|marks| (process.number, marks.iter().rfind(is_earlier)))
            });
        for (number, mark) in open.chain(closed) {
            if let Some(mark) = mark {
                all.entry(number).or_default().rings.push(mark);
            }
        }
        let mut add = |number: u64, records: &mut dyn Iterator<Item = &'a KeptRecord>| {
            let earlier: Vec<_> = records.filter(|kept| kept.epoch < epoch).collect();
            if let Some(missing) = all.get_mut(&number).filter(|_| !earlier.is_empty()) {
                missing.spans.push(earlier);
            }
        };
        for (number, ring) in rings() {
            ring.stack
                .iter()
                .for_each(|open| add(*number, &mut [open].into_iter().chain(&open.late_fields)));
        }
        for (number, process) in &self.processes {
            for span in process.async_spans.values() {
                add(*number, &mut span.first.iter().chain(&span.last_poll));
            }
        }
        for span in self.ended.spans.iter().filter(|span| span.epoch >= epoch) {
            add(span.process, &mut span.records.iter());
        }
        all
    }
}

impl Process {
    /// Follows a record of an async span. Returns the span if the record ends it.
    fn follow(
        &mut self,
        instance: u64,
        record: &Record<'_>,
        ring: &RingMark,
        open_bytes: &mut usize,
    ) -> Option<AsyncSpan> {
        let mut span = match (record.kind(), self.async_spans.remove(&instance)) {
            (_, Some(span)) => {
                *open_bytes -= span.bytes();
                span
            }
            (RecordKind::Begin, None) if *open_bytes < MAX_OPEN_BYTES => AsyncSpan::default(),
            (kind, None) => {
                let change =
                    i64::from(kind == RecordKind::Begin) - i64::from(kind == RecordKind::End);
                self.untracked = self.untracked.saturating_add_signed(change);
                return None;
            }
        };
        if record.kind() == RecordKind::End {
            return Some(span);
        }
        span.add(record, ring);
        *open_bytes += span.bytes();
        self.async_spans.insert(instance, span);
        None
    }
}

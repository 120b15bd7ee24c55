//! Turns one ring's words into items, and its discontinuities into gaps.
//!
//! The words come in segments, in our record format whatever their source. A ring of ours is
//! copied as it is, and its sync records tell how much is missing. For OCaml's rings and for
//! recordings the reader builds the words itself, and states the gaps.

use std::collections::VecDeque;
use std::mem;

use super::recorded_process::{Process, ReadContext};
use crate::Error;
use crate::consumer::file::ring::block_end;
use crate::consumer::file::ring_file::padded_text;
use crate::format::WORD_BYTES;
use crate::format::record::{Header, PREFIX_WORDS, internal, ty};
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, sample, sync};
use crate::model::{
    EventAddress, EventTable, Frame, Gap, GapCause, GapInfo, Item, Record, Sample, Segment,
    SyncRecord, Thread,
};

/// A record that [`ItemStream::peek`] found.
#[derive(Clone, Copy)]
pub(crate) struct Peeked {
    words: usize,
    event: usize,
    pub(crate) time_ns: u64,
}

#[derive(Debug)]
pub(crate) struct ItemStream {
    pub(crate) thread: Thread,
    /// The ring's index in its file, if more words can be had from there.
    pub(crate) ring_reader: Option<usize>,
    pub(crate) queue: VecDeque<Segment>,
    /// Whether a reader has it on its list of streams to visit.
    pub(crate) is_scheduled: bool,
    /// Counted records that were gone before the reader came. The first gap is split there.
    pub(crate) gone_at_attach: u64,
    words: Vec<u64>,
    at: usize,
    /// Where `words` lay in the ring and in the file, if they were copied.
    place: Option<(u64, u64)>,
    /// Counted records before `at`, delivered or not.
    seen: u64,
    /// Where the next copied segment should start, and where the last sync record stood.
    next_position: u64,
    sync_position: u64,
    /// Whether words have been skipped since that sync record.
    has_skipped: bool,
    /// Set by damage and cleared by the next sync record: whether a gap has told of it yet.
    damage_told: Option<bool>,
    gaps: VecDeque<GapInfo>,
    /// Whether the sync record at `at` has been applied to `thread`, `frames` and `gaps`.
    sync_applied: bool,
    frames: Vec<Frame>,
    /// The thread's name in the last sync record.
    name_words: Vec<u64>,
    /// The time of the item that `prepare` last found.
    time_ns: u64,
}

impl ItemStream {
    pub(crate) fn new(thread: Thread, ring_reader: Option<usize>) -> Self {
        Self {
            thread,
            ring_reader,
            queue: VecDeque::new(),
            is_scheduled: false,
            gone_at_attach: 0,
            words: Vec::new(),
            at: 0,
            place: None,
            seen: 0,
            next_position: 0,
            sync_position: 0,
            has_skipped: false,
            damage_told: None,
            gaps: VecDeque::new(),
            sync_applied: false,
            frames: Vec::new(),
            name_words: Vec::new(),
            time_ns: 0,
        }
    }

    /// Starts afresh. A reader may still have it on its list, and must not list it twice.
    pub(crate) fn reset(&mut self, thread: Thread, ring_reader: Option<usize>) {
        *self = Self { is_scheduled: self.is_scheduled, ..Self::new(thread, ring_reader) };
    }

    /// The fast path: the next item, if it is a counted record of a known event in this segment.
    #[inline(always)]
    pub(crate) fn peek(&self, events: &EventTable) -> Option<Peeked> {
        let header = Header(*self.words.get(self.at)?);
        let event = EventAddress::index_if_counted(header);
        events.at(event)?;
        let &[_, time_ns, ..] = self.words.get(self.at..self.at + header.words())? else {
            return None;
        };
        Some(Peeked { words: header.words(), event, time_ns })
    }

    #[inline(always)]
    pub(crate) fn take_peeked<'a>(
        &'a mut self,
        peeked: Peeked,
        events: &'a EventTable,
    ) -> Option<Record<'a>> {
        let words = self.words.get(self.at..self.at + peeked.words)?;
        let event = events.at(peeked.event)?;
        self.at += peeked.words;
        self.seen = self.seen.wrapping_add(1);
        Some(Record { words, event, thread: &self.thread })
    }

    /// Whether the segment in hand is used up.
    #[inline]
    pub(crate) fn is_between_segments(&self) -> bool {
        self.at == self.words.len()
    }

    /// Whether every word that it was given has been read.
    pub(crate) fn is_drained(&self) -> bool {
        self.is_between_segments() && self.queue.is_empty() && self.gaps.is_empty()
    }

    /// Gives up the memory of a drained stream.
    pub(crate) fn shrink(&mut self) {
        (self.words, self.at, self.queue, self.frames) = Default::default();
    }

    /// Moves up to the next item and returns its time, or `None` at the end of the pass.
    pub(crate) fn prepare(
        &mut self,
        process: &mut Process,
        context: &mut ReadContext,
    ) -> Result<Option<u64>, Error> {
        loop {
            let Some(&word) = self.words.get(self.at) else {
                if self.load(process, context)? {
                    continue;
                }
                if self.damage_told == Some(false) {
                    // No sync record tells what it cost. It was one record at least.
                    self.gaps.push_back(GapInfo::records(GapCause::Damaged, 1));
                    (self.seen, self.damage_told) = (self.seen.wrapping_add(1), Some(true));
                }
                return Ok((!self.gaps.is_empty()).then_some(self.time_ns));
            };
            let header = Header(word);
            let (address, internal) = (EventAddress::of(header), internal_id(header));
            let least_words = match internal {
                Some(internal::SYNC) => sync::FRAMES,
                Some(internal::SAMPLE) => sample::CPU_NS + 1,
                _ if address.is_some() => PREFIX_WORDS,
                _ => 1,
            };
            if !(least_words..=self.words.len() - self.at).contains(&header.words()) {
                let cause = format!("a record there claims a length of {} words", header.words());
                self.skip_damaged_block(process, context, &cause);
                continue;
            }
            match (address, internal) {
                (Some(address), _) if process.events.get(address).is_some() => {}
                (Some(address), _) => _ = process.event(address, context)?,
                (_, Some(internal::SYNC)) if !self.sync_applied => {
                    self.apply_sync(header, process, context)?;
                }
                (_, Some(internal::SYNC | internal::SAMPLE)) => {}
                _ => {
                    self.pass(header);
                    continue;
                }
            }
            self.time_ns = self.words[self.at + 1];
            return Ok(Some(self.time_ns));
        }
    }

    /// The item that `prepare` has just found.
    pub(crate) fn take<'a>(&'a mut self, process: &'a mut Process) -> Option<Item<'a>> {
        let time_ns = self.time_ns;
        if let Some(missing @ GapInfo { cause, records, words }) = self.gaps.pop_front() {
            process.gaps.count(missing);
            return Some(Item::Gap(Gap { thread: &self.thread, time_ns, cause, records, words }));
        }
        let (start, header) = (self.at, Header(*self.words.get(self.at)?));
        self.pass(header);
        self.sync_applied = false;
        let (words, thread) = (&self.words[start..self.at], &self.thread);
        Some(match internal_id(header) {
            None => {
                let event = process.events.get(EventAddress::of(header)?)?;
                Item::Record(Record { words, event, thread })
            }
            Some(internal::SYNC) => {
                let depth = (words[sync::THREAD] >> 32) as u32;
                Item::Sync(SyncRecord { thread, time_ns, depth, frames: &self.frames })
            }
            Some(_) => Item::Sample(Sample {
                thread,
                time_ns,
                cpu_ns: words[sample::CPU_NS],
                voluntary: words.get(sample::VOLUNTARY).copied(),
                involuntary: words.get(sample::INVOLUNTARY).copied(),
            }),
        })
    }

    /// Whether the item that `prepare` has just found is a record that counts.
    pub(crate) fn is_at_counted_record(&self) -> bool {
        self.gaps.is_empty() && self.words.get(self.at).is_some_and(|&it| Header(it).is_counted())
    }

    /// The same for a lifecycle record.
    pub(crate) fn is_at_lifecycle_record(&self) -> bool {
        let is_lifecycle = |&word: &u64| Header(word).ty() == ty::LIFECYCLE;
        self.gaps.is_empty() && self.words.get(self.at).is_some_and(is_lifecycle)
    }

    fn pass(&mut self, header: Header) {
        self.at += header.words();
        self.seen = self.seen.wrapping_add(header.is_counted().into());
    }

    /// Takes up the next segment. Returns whether there was one.
    fn load(&mut self, process: &mut Process, context: &mut ReadContext) -> Result<bool, Error> {
        context.recycle(mem::take(&mut self.words));
        (self.at, self.place) = (0, None);
        if self.queue.is_empty() {
            process.fill(self, context)?;
        }
        match self.queue.pop_front() {
            None => return Ok(false),
            Some(Segment::Built(words)) => self.words = words,
            Some(Segment::Gap(GapInfo { records: 0, words: 0, .. })) => {
                self.damage_told = Some(false);
            }
            Some(Segment::Gap(missing)) => self.gaps.push_back(missing),
            // The rest of a block that has proved damaged.
            Some(Segment::Copied { position, .. }) if position < self.next_position => {}
            Some(Segment::Copied { words, position, offset }) => {
                self.has_skipped |= position != self.next_position;
                let opens = position != self.next_position || position % BLOCK_WORDS as u64 == 0;
                let has_sync =
                    words.first().and_then(|&it| internal_id(Header(it))) == Some(internal::SYNC);
                self.next_position = position + words.len() as u64;
                (self.words, self.place) = (words, Some((position, offset)));
                if opens && !has_sync {
                    self.skip_damaged_block(process, context, "the block has no sync record");
                }
            }
        }
        Ok(true)
    }

    #[cold]
    fn skip_damaged_block(&mut self, process: &Process, context: &mut ReadContext, cause: &str) {
        if let Some((position, offset)) = self.place {
            let offset = offset + (self.at * WORD_BYTES) as u64;
            context.warnings.damage(&process.info.path, offset, cause);
            self.next_position = block_end(position);
        }
        (self.at, self.damage_told) = (self.words.len(), Some(false));
    }

    fn apply_sync(
        &mut self,
        header: Header,
        process: &mut Process,
        context: &mut ReadContext,
    ) -> Result<(), Error> {
        let words = &self.words[self.at..][..header.words()];
        self.frames.clear();
        for frame in words[sync::FRAMES..].chunks_exact(FRAME_WORDS) {
            self.frames.push(process.frame(frame, context)?);
        }
        self.thread.tid = words[sync::THREAD] as u32;
        if self.name_words != words[sync::THREAD_NAME] {
            self.name_words = words[sync::THREAD_NAME].to_vec();
            self.thread.name = padded_text(self.name_words.iter().copied());
        }
        self.sync_applied = true;
        let records_before = words[sync::RECORDS_BEFORE];
        if let Some((position, _)) = self.place {
            self.measure_gap(records_before, position + self.at as u64);
        }
        Ok(())
    }

    /// Compares a sync record's count with our own.
    fn measure_gap(&mut self, records_before: u64, position: u64) {
        let distance = position - mem::replace(&mut self.sync_position, position);
        let seen = mem::replace(&mut self.seen, records_before);
        // A damaged count is held to what the words in between had room for.
        let missing = records_before.saturating_sub(seen).min(distance / PREFIX_WORDS as u64);
        let early = missing.min(mem::take(&mut self.gone_at_attach));
        let damage_told = self.damage_told.take();
        // A count that jumps where nothing was skipped is damage too.
        let is_damage = !mem::take(&mut self.has_skipped) || damage_told.is_some();
        let cause = if is_damage { GapCause::Damaged } else { GapCause::FellBehind };
        if early > 0 {
            self.gaps.push_back(GapInfo::records(GapCause::BeforeAttach, early));
        }
        if missing > early || damage_told == Some(false) {
            self.gaps.push_back(GapInfo::records(cause, missing - early));
        }
    }
}

fn internal_id(header: Header) -> Option<u16> {
    (header.ty() == ty::INTERNAL).then(|| header.id())
}

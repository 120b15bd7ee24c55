//! Decodes one ring's words into items, and its discontinuities into gaps.
//!
//! The words arrive in segments, always in our record format. Our own rings are copied verbatim,
//! and their sync records give the size of each gap. For OCaml's rings and for recordings, the
//! reader builds the words and queues the gaps explicitly.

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
    CpuSample, EventAddress, EventTable, Frame, Gap, GapCause, GapInfo, Item, Record, Segment,
    StackSample, SyncRecord, Thread,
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
    /// The ring's index in its ring file, if the stream is filled from one.
    pub(crate) file_ring: Option<usize>,
    pub(crate) queue: VecDeque<Segment>,
    /// Whether the stream is on a reader's list of streams to visit.
    pub(crate) is_scheduled: bool,
    /// Counted records overwritten before the reader attached. The first gap is split there.
    pub(crate) lost_at_attach: u64,
    words: Vec<u64>,
    at: usize,
    /// The ring position and file offset of `words`, if they were copied from a ring.
    location: Option<(u64, u64)>,
    /// Counted records before `at`, delivered or not.
    seen: u64,
    /// Where the next copied segment should start, and the position of the last sync record.
    next_position: u64,
    sync_position: u64,
    /// Whether words have been skipped since that sync record.
    has_skipped: bool,
    /// `Some` from damage until the next sync record: whether a gap has reported the damage yet.
    damage_reported: Option<bool>,
    gaps: VecDeque<GapInfo>,
    /// The last stack sample, and whether it is still to be taken.
    sample: Option<Box<StackSample>>,
    is_at_sample: bool,
    /// Whether the sync record at `at` has been applied to `thread`, `frames` and `gaps`.
    sync_applied: bool,
    frames: Vec<Frame>,
    /// The thread's name in the last sync record.
    name_words: Vec<u64>,
    /// The time of the item that `prepare` last found.
    time_ns: u64,
}

impl ItemStream {
    pub(crate) fn new(thread: Thread, file_ring: Option<usize>) -> Self {
        Self {
            thread,
            file_ring,
            queue: VecDeque::new(),
            is_scheduled: false,
            lost_at_attach: 0,
            words: Vec::new(),
            at: 0,
            location: None,
            seen: 0,
            next_position: 0,
            sync_position: 0,
            has_skipped: false,
            damage_reported: None,
            gaps: VecDeque::new(),
            sample: None,
            is_at_sample: false,
            sync_applied: false,
            frames: Vec::new(),
            name_words: Vec::new(),
            time_ns: 0,
        }
    }

    /// Keeps `is_scheduled`: a stream that is still on a reader's list must not be added again.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn reset(&mut self, thread: Thread, file_ring: Option<usize>) {
        *self = Self { is_scheduled: self.is_scheduled, ..Self::new(thread, file_ring) };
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
        Some(Record::new(words, event, &self.thread))
    }

    /// Passes `take` each record that [`peek`](Self::peek) finds, up to `limit_ns` or until `take`
    /// returns false. Returns the time of the next such record, if there is one.
    #[inline(always)]
    pub(crate) fn take_run(
        &mut self,
        events: &EventTable,
        limit_ns: u64,
        mut take: impl FnMut(Record<'_>) -> bool,
    ) -> Option<u64> {
        let mut rest = self.words.get(self.at..)?;
        loop {
            let header = Header(*rest.first()?);
            let event = events.at(EventAddress::index_if_counted(header))?;
            let (words, after) = rest.split_at_checked(header.words())?;
            let time_ns = *words.get(1)?;
            if time_ns > limit_ns {
                return Some(time_ns);
            }
            rest = after;
            self.at += words.len();
            self.seen = self.seen.wrapping_add(1);
            if !take(Record::new(words, event, &self.thread)) {
                return self.peek(events).map(|next| next.time_ns);
            }
        }
    }

    /// Whether the current segment has been read to its end.
    #[inline]
    pub(crate) fn is_between_segments(&self) -> bool {
        self.at == self.words.len()
    }

    /// Whether everything queued has been read.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_drained(&self) -> bool {
        self.is_between_segments()
            && self.queue.is_empty()
            && self.gaps.is_empty()
            && !self.is_at_sample
    }

    /// Frees the buffers of a drained stream.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn shrink(&mut self) {
        self.words = Vec::new();
        self.at = 0;
        self.queue = VecDeque::new();
        self.frames = Vec::new();
    }

    /// Advances to the next item and returns its time, or `None` at the end of the pass.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn prepare(
        &mut self,
        process: &mut Process,
        context: &mut ReadContext,
    ) -> Result<Option<u64>, Error> {
        loop {
            let Some(&word) = self.words.get(self.at) else {
                if self.is_at_sample {
                    return Ok(Some(self.time_ns));
                }
                if self.next_segment(process, context)? {
                    continue;
                }
                if self.damage_reported == Some(false) {
                    // No sync record follows to measure the damage, so count the minimum: one
                    // record.
                    self.gaps.push_back(GapInfo::records(GapCause::Damaged, 1));
                    self.seen = self.seen.wrapping_add(1);
                    self.damage_reported = Some(true);
                }
                return Ok((!self.gaps.is_empty()).then_some(self.time_ns));
            };
            let header = Header(word);
            let (address, internal) = (EventAddress::of(header), internal_id(header));
            let min_words = match internal {
                Some(internal::SYNC) => sync::FRAMES,
                Some(internal::SAMPLE) => sample::CPU_NS + 1,
                _ if address.is_some() => PREFIX_WORDS,
                _ => 1,
            };
            if !(min_words..=self.words.len() - self.at).contains(&header.words()) {
                let cause = format!("a record has an invalid length of {} words", header.words());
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
                    self.advance(header);
                    continue;
                }
            }
            self.time_ns = self.words[self.at + 1];
            return Ok(Some(self.time_ns));
        }
    }

    /// Consumes the item that `prepare` has just found.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn take<'a>(&'a mut self, process: &'a mut Process) -> Option<Item<'a>> {
        let time_ns = self.time_ns;
        if let Some(missing @ GapInfo { cause, records, words }) = self.gaps.pop_front() {
            process.gaps.count(missing);
            return Some(Item::Gap(Gap { thread: &self.thread, time_ns, cause, records, words }));
        }
        if mem::take(&mut self.is_at_sample) {
            return Some(Item::Sample(&self.thread, self.sample.as_ref()?));
        }
        let (start, header) = (self.at, Header(*self.words.get(self.at)?));
        self.advance(header);
        self.sync_applied = false;
        let (words, thread) = (&self.words[start..self.at], &self.thread);
        Some(match internal_id(header) {
            None => {
                let event = process.events.get(EventAddress::of(header)?)?;
                Item::Record(Record::new(words, event, thread))
            }
            Some(internal::SYNC) => {
                let depth = (words[sync::THREAD] >> 32) as u32;
                Item::Sync(SyncRecord { thread, time_ns, depth, frames: &self.frames })
            }
            Some(_) => Item::CpuSample(CpuSample {
                thread,
                time_ns,
                cpu_ns: words[sample::CPU_NS],
                voluntary: words.get(sample::VOLUNTARY).copied(),
                involuntary: words.get(sample::INVOLUNTARY).copied(),
            }),
        })
    }

    /// Whether `prepare` has just found a counted record or, if `lifecycle`, a lifecycle record.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_at_record(&self, lifecycle: bool) -> bool {
        let is_wanted =
            |header: Header| header.is_counted() || (lifecycle && header.ty() == ty::LIFECYCLE);
        self.gaps.is_empty() && self.words.get(self.at).is_some_and(|&word| is_wanted(Header(word)))
    }

    #[cfg_attr(on_demand, inline)]
    fn advance(&mut self, header: Header) {
        self.at += header.words();
        self.seen = self.seen.wrapping_add(header.is_counted().into());
    }

    /// Moves to the next segment. Returns whether there was one.
    #[cfg_attr(on_demand, inline)]
    fn next_segment(
        &mut self,
        process: &mut Process,
        context: &mut ReadContext,
    ) -> Result<bool, Error> {
        context.recycle(mem::take(&mut self.words));
        self.at = 0;
        self.location = None;
        if self.queue.is_empty() {
            process.fill(self, context)?;
        }
        match self.queue.pop_front() {
            None => return Ok(false),
            Some(Segment::Built(words)) => self.words = words,
            Some(Segment::Sample(sample)) => {
                (self.thread.tid, self.time_ns) = (sample.tid, sample.time_ns);
                (*sample.thread_name).clone_into(&mut self.thread.name);
                (self.sample, self.is_at_sample) = (Some(sample), true);
            }
            Some(Segment::Prelude(times)) => self.thread.prelude = times,
            Some(Segment::Gap(GapInfo { records: 0, words: 0, .. })) => {
                self.damage_reported = Some(false);
            }
            Some(Segment::Gap(missing)) => self.gaps.push_back(missing),
            // Skip the rest of a damaged block.
            Some(Segment::Copied { position, .. }) if position < self.next_position => {}
            Some(Segment::Copied { words, position, offset }) => {
                self.has_skipped |= position != self.next_position;
                let opens = position != self.next_position || position % BLOCK_WORDS as u64 == 0;
                let first_id = words.first().and_then(|&word| internal_id(Header(word)));
                self.next_position = position + words.len() as u64;
                self.words = words;
                self.location = Some((position, offset));
                if opens && first_id != Some(internal::SYNC) {
                    self.skip_damaged_block(process, context, "the block has no sync record");
                }
            }
        }
        Ok(true)
    }

    #[cold]
    #[cfg_attr(on_demand, inline)]
    fn skip_damaged_block(&mut self, process: &Process, context: &mut ReadContext, cause: &str) {
        if let Some((position, offset)) = self.location {
            let offset = offset + (self.at * WORD_BYTES) as u64;
            context.warnings.damage(&process.info.path, offset, cause);
            self.next_position = block_end(position);
        }
        self.at = self.words.len();
        self.damage_reported = Some(false);
    }

    #[cfg_attr(on_demand, inline)]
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
        let name =
            long_name(&self.words[self.at + words.len()..]).unwrap_or(&words[sync::THREAD_NAME]);
        if self.name_words != name {
            self.name_words = name.to_vec();
            self.thread.name = padded_text(self.name_words.iter().copied());
        }
        self.sync_applied = true;
        let records_before = words[sync::RECORDS_BEFORE];
        if let Some((position, _)) = self.location {
            self.measure_gap(records_before, position + self.at as u64);
        }
        Ok(())
    }

    /// Queues gaps for the difference between a sync record's count and the records seen.
    #[cfg_attr(on_demand, inline)]
    fn measure_gap(&mut self, records_before: u64, position: u64) {
        let distance = position - mem::replace(&mut self.sync_position, position);
        let seen = mem::replace(&mut self.seen, records_before);
        // The count may be damaged, so cap it at what the words in between could hold.
        let missing = records_before.saturating_sub(seen).min(distance / PREFIX_WORDS as u64);
        let early = missing.min(mem::take(&mut self.lost_at_attach));
        let damage_reported = self.damage_reported.take();
        // A count that jumps although no words were skipped also indicates damage.
        let is_damage = !mem::take(&mut self.has_skipped) || damage_reported.is_some();
        let cause = if is_damage { GapCause::Damaged } else { GapCause::FellBehind };
        if early > 0 {
            self.gaps.push_back(GapInfo::records(GapCause::BeforeAttach, early));
        }
        if missing > early || damage_reported == Some(false) {
            self.gaps.push_back(GapInfo::records(cause, missing - early));
        }
    }
}

/// The thread's whole name, if `words` start with a name record.
#[cfg_attr(on_demand, inline)]
fn long_name(words: &[u64]) -> Option<&[u64]> {
    let header = Header(*words.first()?);
    words
        .get(PREFIX_WORDS..header.words())
        .filter(|_| internal_id(header) == Some(internal::THREAD_NAME))
}

#[cfg_attr(on_demand, inline)]
fn internal_id(header: Header) -> Option<u16> {
    (header.ty() == ty::INTERNAL).then(|| header.id())
}

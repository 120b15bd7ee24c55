//! The parts of which an incident consists.
//!
//! ```text
//! incident = step (Calls step)* Cause? (Culprit thread)? Wake? Around thread
//! step     = Step Fields*
//! thread   = ThreadName (Frame Fields*)*
//! ```
//!
//! A part's first word has its kind in bits 56 to 63, its length in words in bits 48 to 55, and a
//! value in the rest. A word of 0 ends the list.

use std::ops::Range;

use super::cpu::CpuSplit;
use crate::format::WORD_BYTES;

pub(crate) mod kind {
    pub(crate) const STEP: u8 = 1;
    pub(crate) const CALLS: u8 = 2;
    /// The value has the event id, from bit 16 the payload's length in bytes, and [`CUT`](super::CUT).
    pub(crate) const FIELDS: u8 = 3;
    pub(crate) const CAUSE: u8 = 4;
    pub(crate) const CULPRIT: u8 = 5;
    /// NUL-padded text.
    pub(crate) const THREAD_NAME: u8 = 6;
    /// The value is the low 16 bits of a frame's label.
    pub(crate) const FRAME: u8 = 7;
    /// What follows is the thread on which the first step ended, with the spans around that step.
    pub(crate) const AROUND: u8 = 8;
    /// A reader's copy of a note: the value is its thread, and the rest are its label, its begin,
    /// its parent and the end of its last poll. Its fields follow.
    pub(crate) const OPEN: u8 = 9;
    /// The rest is a list of parts: the wake that ended the last step's longest wait.
    pub(crate) const WAKE: u8 = 10;
    /// These two occur only in a wake.
    pub(crate) const HOP: u8 = 11;
    pub(crate) const NATIVE: u8 = 12;
}

/// Marks fields of which only the start is kept.
pub(crate) const CUT: u64 = 1 << 32;
const VALUE_MASK: u64 = (1 << 48) - 1;

#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) kind: u8,
    pub(crate) value: u64,
    /// The words after the first.
    pub(crate) rest: &'a [u64],
    /// The index of the first word in the list.
    pub(crate) start: usize,
}

impl Part<'_> {
    pub(crate) fn range(&self) -> Range<usize> {
        self.start..self.start + 1 + self.rest.len()
    }

    /// For fields: the event that has their schema, and their length in bytes.
    pub(crate) fn payload(&self) -> (u16, usize) {
        (self.value as u16, usize::from((self.value >> 16) as u16))
    }
}

/// The words in the part that starts with `first`.
#[inline]
pub(crate) fn len(first: u64) -> usize {
    usize::from((first >> 48) as u8)
}

/// The parts in `words`, up to the first that is not whole.
pub(crate) fn parts(words: &[u64]) -> impl Iterator<Item = Part<'_>> + Clone {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, first) = (next, *words.get(next)?);
        let len = len(first);
        let rest = words.get(start + 1..start + len)?;
        next += len;
        Some(Part { kind: (first >> 56) as u8, value: first & VALUE_MASK, rest, start })
    })
}

#[inline(always)]
pub(crate) const fn first_word(kind: u8, value: u64, rest_words: usize) -> u64 {
    (kind as u64) << 56 | (1 + rest_words as u64) << 48 | value & VALUE_MASK
}

/// The first word and the rest of a part of fields, in at most `max_words` after the first.
#[inline(always)]
pub(crate) fn fields(event: u16, bytes: usize, payload: &[u64], max_words: usize) -> (u64, &[u64]) {
    let (rest, len) = match payload.get(..max_words) {
        Some(start) if payload.len() > max_words => {
            (start, CUT | ((max_words * WORD_BYTES) as u64) << 16)
        }
        _ => (payload, (bytes as u64) << 16),
    };
    (first_word(kind::FIELDS, len | u64::from(event), rest.len()), rest)
}

/// A list of parts in at most `N` words. Zeros are an empty list.
#[derive(Clone, Copy)]
pub(crate) struct PartList<const N: usize> {
    len: usize,
    words: [u64; N],
}

impl<const N: usize> PartList<N> {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self { len: 0, words: [0; N] }
    }

    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        self.words.get(..self.len).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn room(&self) -> usize {
        N.saturating_sub(self.len)
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    /// Appends whole parts, if they all fit.
    #[inline]
    pub(crate) fn extend(&mut self, parts: &[u64]) {
        if let Some(free) = self.words.get_mut(self.len..self.len + parts.len()) {
            free.copy_from_slice(parts);
            self.len += parts.len();
        }
    }

    /// Appends a part, if it fits.
    #[inline]
    pub(crate) fn push(&mut self, kind: u8, value: u64, rest: &[u64]) {
        if rest.len() < self.room() {
            self.extend(&[first_word(kind, value, rest.len())]);
            self.extend(rest);
        }
    }

    /// Appends as much of a span's `fields` as fits in `max_words`.
    pub(crate) fn extend_with_fields(&mut self, all: &[u64], max_words: usize) {
        let mut room = max_words.min(self.room());
        if all.len() <= room {
            return self.extend(all);
        }
        for part in parts(all) {
            let Some(max_words @ 1..) = room.checked_sub(1) else { return };
            let (event, bytes) = part.payload();
            let (first, rest) = fields(event, bytes, part.rest, max_words);
            self.push(kind::FIELDS, first | part.value & CUT, rest);
            room -= 1 + rest.len();
        }
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.words.copy_within(range.end..self.len, range.start);
        self.len -= range.len();
    }

    /// Sets bits in the value of the part that starts at `index`.
    pub(crate) fn mark(&mut self, index: usize, bits: u64) {
        self.words[index] |= bits;
    }
}

/// Two times in one word, each as an `f32`.
#[inline]
pub(crate) fn pack([low, high]: [u64; 2]) -> u64 {
    let bits = |ns: u64| u64::from((ns as i64 as f32).to_bits());
    bits(low) | bits(high) << 32
}

#[inline]
pub(crate) fn unpack(word: u64) -> [u64; 2] {
    [word as u32, (word >> 32) as u32].map(|bits| f32::from_bits(bits) as u64)
}

fn pack_cpu([running, blocked, preempted, off_cpu]: CpuSplit) -> [u64; 2] {
    [pack([running, blocked]), pack([preempted, off_cpu])]
}

fn unpack_cpu(words: [u64; 2]) -> CpuSplit {
    let [[running, blocked], [preempted, off_cpu]] = words.map(unpack);
    [running, blocked, preempted, off_cpu]
}

/// A span instance that has ended.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    pub(crate) tid: u32,
    /// The flags of its last record, and those below.
    pub(crate) flags: u16,
    pub(crate) label: u64,
    pub(crate) begin_ns: u64,
    pub(crate) duration_ns: u64,
    /// The time in its slow children.
    pub(crate) children_ns: u64,
    /// The time on a thread, outside those children.
    pub(crate) self_ns: u64,
    pub(crate) busy_ns: u64,
    pub(crate) polls: u64,
    /// How long after its end its last record was written.
    pub(crate) delay_ns: u64,
    pub(crate) allocated: u64,
    /// The index of its tally's cell plus one, or 0.
    pub(crate) tally: u32,
}

impl Step {
    pub(crate) const BUSY_UNKNOWN: u16 = 1 << 8;
    /// Some of its fields were not kept.
    pub(crate) const LACKS_FIELDS: u16 = 1 << 9;
    /// Its parent is not the previous step: some levels were left out.
    pub(crate) const AFTER_GAP: u16 = 1 << 10;

    /// The bits for [`PartList::mark`].
    pub(crate) const fn in_value(flags: u16) -> u64 {
        (flags as u64) << 32
    }

    pub(crate) fn write<const N: usize>(&self, out: &mut PartList<N>) {
        let words = [
            self.label,
            self.begin_ns,
            self.duration_ns,
            pack([self.children_ns, self.self_ns]),
            pack([self.busy_ns, self.delay_ns]),
            self.polls.min(u32::MAX.into()) | u64::from(self.tally) << 32,
            self.allocated,
        ];
        out.push(kind::STEP, u64::from(self.tid) | Self::in_value(self.flags), &words);
    }

    pub(crate) fn read(part: Part<'_>) -> Option<Self> {
        let &[label, begin_ns, duration_ns, inside, busy, counts, allocated] =
            part.rest.first_chunk()?;
        let ([children_ns, self_ns], [busy_ns, delay_ns]) = (unpack(inside), unpack(busy));
        Some(Self {
            tid: part.value as u32,
            flags: (part.value >> 32) as u16,
            label,
            begin_ns,
            duration_ns,
            children_ns,
            self_ns,
            busy_ns,
            polls: u64::from(counts as u32),
            delay_ns,
            allocated,
            tally: (counts >> 32) as u32,
        })
    }
}

/// The previous step's slow children that have the next step's name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub count: u64,
    pub ns: u64,
    /// The same for an ordinary instance of the previous step, as the writer had learnt it then.
    pub typical_count: u64,
    pub typical_ns: u64,
}

impl Calls {
    pub(crate) fn write<const N: usize>(&self, out: &mut PartList<N>) {
        let counts = self.count.min(u32::MAX.into()) | self.typical_count.min(0xffff) << 32;
        out.push(kind::CALLS, counts, &[pack([self.ns, self.typical_ns])]);
    }

    pub(crate) fn read(part: Part<'_>) -> Option<Self> {
        let [ns, typical_ns] = unpack(*part.rest.first()?);
        let (count, typical_count) = (u64::from(part.value as u32), part.value >> 32);
        Some(Self { count, ns, typical_count, typical_ns })
    }
}

/// The evidence about the last step's own time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cause {
    pub(crate) flags: u16,
    /// With `NAMES_SHORT_CALL`, the low 16 bits of the label of the commonest short call.
    pub(crate) short_call: u16,
    pub cpu: CpuSplit,
    /// The part of `cpu` that was sampled inside calls too short to be kept.
    pub short_calls_ns: u64,
    /// The time from wakes to polls, where that was long.
    pub runnable_ns: u64,
}

impl Cause {
    /// Its worker was idle late in its longest wait, so it was not ready to run.
    pub const WORKER_WAS_IDLE: u16 = 1 << 0;
    pub const RECORDS_PARKS: u16 = 1 << 1;
    pub const RECORDS_WAKES: u16 = 1 << 2;
    /// The time was in children whose details found no room.
    pub const LOST: u16 = 1 << 3;
    /// The time was in children of many names.
    pub const SPREAD: u16 = 1 << 4;
    pub(crate) const NAMES_SHORT_CALL: u16 = 1 << 5;

    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    pub(crate) fn write<const N: usize>(&self, out: &mut PartList<N>) {
        let [first, second] = pack_cpu(self.cpu);
        let value = u64::from(self.flags) | u64::from(self.short_call) << 16;
        let times = pack([self.short_calls_ns, self.runnable_ns]);
        out.push(kind::CAUSE, value, &[first, second, times]);
    }

    pub(crate) fn read(part: Part<'_>) -> Option<Self> {
        let &[first, second, times] = part.rest.first_chunk()?;
        let [short_calls_ns, runnable_ns] = unpack(times);
        let (flags, short_call) = (part.value as u16, (part.value >> 16) as u16);
        let cpu = unpack_cpu([first, second]);
        Some(Self { flags, short_call, cpu, short_calls_ns, runnable_ns })
    }
}

/// How a thread delayed the last step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Blame {
    /// It held the lock.
    #[default]
    Holder,
    /// It was the worker, and ran a long poll.
    Hog,
    /// It was the worker, and was busy outside any span.
    Unspanned,
    /// Its span ended when the step woke.
    Awaited,
}

/// A thread that delayed the last step, and the period of its span.
#[derive(Clone, Copy, Debug, Default)]
pub struct Culprit {
    pub blame: Blame,
    pub tid: u32,
    pub begin_ns: u64,
    /// `u64::MAX` if the span had not ended.
    pub end_ns: u64,
    /// The delay that it accounts for, and over how many spans that is spread.
    pub delay_ns: u64,
    pub calls: u8,
    pub cpu: CpuSplit,
}

impl Culprit {
    pub(crate) const WORDS: usize = 6;

    pub(crate) fn write<const N: usize>(&self, out: &mut PartList<N>) {
        let [first, second] = pack_cpu(self.cpu);
        let value = u64::from(self.tid) | (self.blame as u64) << 32 | u64::from(self.calls) << 40;
        out.push(kind::CULPRIT, value, &[self.begin_ns, self.end_ns, self.delay_ns, first, second]);
    }

    pub(crate) fn read(part: Part<'_>) -> Option<Self> {
        let &[begin_ns, end_ns, delay_ns, first, second] = part.rest.first_chunk()?;
        let blames = [Blame::Holder, Blame::Hog, Blame::Unspanned, Blame::Awaited];
        let blame = *blames.get(usize::from((part.value >> 32) as u8))?;
        let (tid, calls) = (part.value as u32, (part.value >> 40) as u8);
        let cpu = unpack_cpu([first, second]);
        Some(Self { blame, tid, begin_ns, end_ns, delay_ns, calls, cpu })
    }
}

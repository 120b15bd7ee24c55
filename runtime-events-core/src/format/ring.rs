//! A ring's header, its blocks, and its stack of open spans.
//!
//! Invariants:
//! 1. Neither `head` nor `tail` decreases. `head` may be seen past `tail`: the ring is then empty.
//! 2. `head` moves past a block before its words are reused, and is always at a block's start.
//! 3. `tail` moves past a record only once it is complete.
//! 4. A block starts with a sync record, and no record crosses a block's end.

use std::ops::Range;

use super::WORD_BYTES;

/// Smaller under loom, which needs a ring that wraps around in a few steps.
pub(crate) const BLOCK_WORDS: usize = if cfg!(loom) { 16 } else { 1024 };
/// How many of the outermost open spans a ring's header holds.
pub(crate) const STACK_FRAMES: usize = if cfg!(loom) { 2 } else { 64 };
/// How many of the outermost open spans a sync record holds.
pub(crate) const SYNC_FRAMES: usize = if cfg!(loom) { 1 } else { 8 };
/// A frame is a [`FrameLabel`], then the time of the span's begin.
pub(crate) const FRAME_WORDS: usize = 2;
pub(crate) const HEADER_WORDS: usize = word::FRAMES + STACK_FRAMES * FRAME_WORDS;
/// A multiple of 128, so that two threads never write to neighbouring cache lines.
pub(crate) const HEADER_BYTES: usize = HEADER_WORDS * WORD_BYTES;

/// Indexes of the words in a ring's header.
pub(crate) mod word {
    use super::Range;

    pub(crate) const HEAD: usize = 0;
    pub(crate) const TAIL: usize = 1;
    /// A [`StackState`](super::StackState).
    pub(crate) const STACK: usize = 2;
    /// The id of the thread that owns the ring, or 0 once that thread has ended.
    pub(crate) const OWNER: usize = 3;
    pub(crate) const OWNER_NAME: Range<usize> = 4..6;
    /// How many words at the ring's start are backed by storage. Reading past them may fault.
    pub(crate) const RESERVED: usize = 6;
    /// The owner's whole name if `OWNER_NAME` holds only its start, and otherwise zeros.
    pub(crate) const OWNER_LONG_NAME: Range<usize> = 7..FRAMES;
    pub(crate) const FRAMES: usize = if cfg!(loom) { 7 } else { 16 };
}

/// Indexes of a sync record's words.
pub(crate) mod sync {
    use super::Range;

    /// How many counted records were written to the ring before this one.
    pub(crate) const RECORDS_BEFORE: usize = 2;
    /// The thread id in the low half, and the true depth of its stack in the high half.
    pub(crate) const THREAD: usize = 3;
    pub(crate) const THREAD_NAME: Range<usize> = 4..6;
    /// Frames follow to the record's end, outermost first.
    pub(crate) const FRAMES: usize = 6;
}

/// A thread's name, NUL-padded. A sync record has room for its start. If the name is longer, a name
/// record with the whole of it follows, and is published together with the sync record.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ThreadName([u64; Self::MAX_BYTES / WORD_BYTES]);

impl ThreadName {
    pub(crate) const EMPTY: Self = Self([0; Self::MAX_BYTES / WORD_BYTES]);
    pub(crate) const SHORT_BYTES: usize = 15;
    pub(crate) const MAX_BYTES: usize = 72;

    /// Keeps the first `MAX_BYTES` of `name`.
    pub(crate) fn new(name: &[u8]) -> Self {
        let mut words = Self::EMPTY.0;
        for (at, &byte) in name.iter().take(Self::MAX_BYTES).enumerate() {
            words[at / WORD_BYTES] |= u64::from(byte) << (at % WORD_BYTES * 8);
        }
        Self(words)
    }

    /// The first `SHORT_BYTES`.
    pub(crate) fn short(&self) -> [u64; 2] {
        let unused_bits = 8 * (2 * WORD_BYTES - Self::SHORT_BYTES);
        [self.0[0], self.0[1] & (u64::MAX >> unused_bits)]
    }

    /// The words of the whole name, or none if `short` has all of it.
    pub(crate) fn long(&self) -> &[u64] {
        if self.0[1] == self.short()[1] {
            return &[];
        }
        self.0.split(|&word| word == 0).next().unwrap_or_default()
    }
}

/// Indexes of a sample record's words. Each is a total since the thread began.
pub(crate) mod sample {
    pub(crate) const CPU_NS: usize = 2;
    /// Times the thread blocked. This word and the next are absent if the system lacks the counts.
    pub(crate) const VOLUNTARY: usize = 3;
    /// Times the thread was preempted.
    pub(crate) const INVOLUNTARY: usize = 4;
}

/// The depth of a thread's stack, and a sequence counter that every change advances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StackState(pub(crate) u64);

impl StackState {
    /// Added for each frame stored in the header.
    pub(crate) const STORED: u64 = 1;
    /// Set while frames are being moved, which makes any copy of them invalid.
    pub(crate) const CHANGING: u64 = 1 << 7;
    /// Added for each open span without a frame. Such spans are nested inside all the stored ones.
    pub(crate) const HIDDEN: u64 = 1 << 8;
    /// One step of the sequence counter.
    pub(crate) const STEP: u64 = 1 << 40;

    pub(crate) const fn stored(self) -> usize {
        (self.0 % Self::CHANGING) as usize
    }

    pub(crate) const fn hidden(self) -> u32 {
        (self.0 / Self::HIDDEN) as u32
    }

    pub(crate) const fn is_changing(self) -> bool {
        self.0 & Self::CHANGING != 0
    }

    pub(crate) const fn depth(self) -> u32 {
        self.hidden().saturating_add(self.stored() as u32)
    }
}

/// Identifies a frame's span: the event id and, from bit 16 up, the instance of an async span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameLabel(pub(crate) u64);

impl FrameLabel {
    /// Set when the id is a runtime phase, not an event.
    pub(crate) const PHASE: u64 = 1 << 15;

    pub(crate) const fn new(id: u16, instance: u64) -> Self {
        Self(id as u64 | instance << 16)
    }

    pub(crate) const fn id(self) -> u16 {
        (self.0 & 0x1fff) as u16
    }

    pub(crate) const fn is_phase(self) -> bool {
        self.0 & Self::PHASE != 0
    }

    /// The instance, or 0 for a span that is not async.
    pub(crate) const fn instance(self) -> u64 {
        self.0 >> 16
    }
}

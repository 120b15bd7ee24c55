//! A note: what is known of one open span. Those of async spans are in the file.
//!
//! Invariants:
//! 1. The label is 0 while the note is free or being opened, and is stored last.
//! 2. No two spans have the same label.
//! 3. The fields that the state counts are whole. They change only after the state has.
//!
//! The loom models compile this file.

use crate::atomics::{Acquire, AtomicU64, Relaxed, Release, fence};

/// Smaller under loom, which tries every order of the stores.
pub(crate) const FIELD_WORDS: usize = if cfg!(loom) { 2 } else { 24 };
pub(crate) const WORDS: usize = word::FIELDS + FIELD_WORDS;
/// Set in a label that is present, since a sync span's may otherwise be 0.
pub(crate) const PRESENT: u64 = 1 << 14;

/// Indexes of a note's words.
pub(crate) mod word {
    /// A frame's label, with [`PRESENT`](super::PRESENT).
    pub(crate) const LABEL: usize = 0;
    pub(crate) const BEGIN_NS: usize = 1;
    /// Bits 0 to 7 count the words of fields. Bit 8 is set during a change, and every change
    /// advances bits 8 and up.
    pub(crate) const STATE: usize = 2;
    /// The parent's label, or 0. Of a parent that the program named, only the instance is known.
    pub(crate) const PARENT: usize = 3;
    /// When the last poll ended, or 0 during the first.
    pub(crate) const POLLED_NS: usize = 4;
    /// The low half is the thread on which the span began. The rest is the writer's own.
    pub(crate) const ORIGIN: usize = 5;
    /// These two are the writer's own.
    pub(crate) const CHILDREN: usize = 6;
    pub(crate) const WAIT: usize = 7;
    /// Parts of the kind `Fields`.
    pub(crate) const FIELDS: usize = 8;
}

const CHANGING: u64 = 1 << 8;

pub(crate) type NoteWords = [AtomicU64; WORDS];

#[derive(Clone, Copy)]
pub(crate) struct Note<'a>(pub(crate) &'a NoteWords);

/// What a span's begin gives its note.
pub(crate) struct Opening<'a> {
    pub(crate) label: u64,
    pub(crate) begin_ns: u64,
    pub(crate) parent: u64,
    pub(crate) origin: u64,
    /// The first word of the fields, and the others.
    pub(crate) fields: Option<(u64, &'a [u64])>,
}

/// A consistent copy of a note.
pub(crate) struct NoteCopy(pub(crate) [u64; WORDS]);

impl NoteCopy {
    pub(crate) fn fields(&self) -> &[u64] {
        &self.0[word::FIELDS..][..field_words(self.0[word::STATE])]
    }
}

#[inline]
fn field_words(state: u64) -> usize {
    usize::from(state as u8).min(FIELD_WORDS)
}

impl Note<'_> {
    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> u64 {
        self.0[index].load(Relaxed)
    }

    /// For the words that need not agree with the others.
    #[inline(always)]
    pub(crate) fn set(self, index: usize, value: u64) {
        self.0[index].store(value, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn has_label(self, label: u64) -> bool {
        self.get(word::LABEL) == label | PRESENT
    }

    /// Gives a free note to a span. The caller must be its only writer.
    #[inline(always)]
    pub(crate) fn open(self, Opening { label, begin_ns, parent, origin, fields }: Opening<'_>) {
        // ORDERING: pairs with the second fence in `copy`. A reader that copied any word of this
        // span sees that the last one has left.
        fence(Release);
        let mut len = 0;
        if let Some((first, rest)) = fields {
            self.set(word::FIELDS, first);
            let words = self.0[word::FIELDS + 1..].iter().zip(rest);
            len = 1 + words.len();
            words.for_each(|(word, &value)| word.store(value, Relaxed));
        }
        self.set(word::BEGIN_NS, begin_ns);
        self.set(word::STATE, len as u64);
        self.set(word::PARENT, parent);
        self.set(word::POLLED_NS, 0);
        self.set(word::ORIGIN, origin);
        self.set(word::CHILDREN, 0);
        self.set(word::WAIT, 0);
        // ORDERING: pairs with the first fence in `copy`, so that the reader sees the words above.
        self.0[word::LABEL].store(label | PRESENT, Release);
    }

    #[inline(always)]
    pub(crate) fn free(self) {
        self.set(word::LABEL, 0);
    }

    /// Replaces the fields from word `start` on, unless they have changed since `copy` was made.
    pub(crate) fn rewrite_fields(self, copy: &NoteCopy, start: usize, rest: &[u64]) -> bool {
        self.write_fields(copy.0[word::STATE], start, rest.iter().copied())
    }

    /// The state, and how many words of fields it counts. Those words may then be read.
    #[inline(always)]
    pub(crate) fn state(self) -> (u64, usize) {
        let state = self.get(word::STATE);
        // ORDERING: pairs with the last store in `write_fields`, so that the fields are seen.
        fence(Acquire);
        (state, field_words(state))
    }

    /// Replaces the fields from word `start` on, if the state is still `seen`.
    #[inline(always)]
    pub(crate) fn write_fields(
        self,
        seen: u64,
        start: usize,
        rest: impl Iterator<Item = u64>,
    ) -> bool {
        let state = &self.0[word::STATE];
        let changing = (seen >> 8 << 8) + CHANGING;
        let is_ours = seen & CHANGING == 0
            && state.compare_exchange(seen, changing | start as u64, Relaxed, Relaxed).is_ok();
        if is_ours {
            // ORDERING: pairs with the second fence in `copy`. A reader that copied any new word
            // sees that the state has changed.
            fence(Release);
            let words = self.0[word::FIELDS + start..].iter().zip(rest);
            let mut len = start;
            for (word, value) in words {
                word.store(value, Relaxed);
                len += 1;
            }
            // ORDERING: pairs with the fence in `state`.
            state.store(changing.wrapping_add(CHANGING) | len as u64, Release);
        }
        is_ours
    }

    /// `None` if the note is free, or changes meanwhile.
    #[inline]
    pub(crate) fn copy(self) -> Option<NoteCopy> {
        let label = self.get(word::LABEL);
        // ORDERING: pairs with the store of the label in `open`.
        fence(Acquire);
        if label == 0 {
            return None;
        }
        let mut copy = [0; WORDS];
        let (state, len) = self.state();
        (copy[word::LABEL], copy[word::STATE]) = (label, state);
        copy[word::BEGIN_NS] = self.get(word::BEGIN_NS);
        for (value, word) in copy.iter_mut().zip(self.0).take(word::FIELDS + len).skip(word::PARENT)
        {
            *value = word.load(Relaxed);
        }
        // ORDERING: pairs with the fences in `open` and `write_fields`.
        fence(Acquire);
        (self.get(word::LABEL) == label && self.get(word::STATE) == state).then_some(NoteCopy(copy))
    }
}

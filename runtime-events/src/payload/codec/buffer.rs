//! Bytes appended to uninitialised words, so that a short payload does not pay for the longest.
//!
//! Invariants:
//! 1. `len <= limit`, and at least a word of `words` lies past `limit`.
//! 2. The first `len` bytes of `words` are initialised.

use std::mem::MaybeUninit;

use crate::format::WORD_BYTES;

pub(super) struct Buffer<'a> {
    words: &'a mut [MaybeUninit<u64>],
    len: usize,
    limit: usize,
}

impl<'a> Buffer<'a> {
    /// An empty buffer that holds one word less than `words`.
    #[inline]
    pub(super) fn new(words: &'a mut [MaybeUninit<u64>]) -> Self {
        assert!(!words.is_empty());
        Self { limit: (words.len() - 1) * WORD_BYTES, words, len: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// How many more bytes fit.
    #[inline]
    pub(super) fn room(&self) -> usize {
        self.limit - self.len
    }

    /// Appends all of `bytes`, or nothing if they do not fit.
    #[inline(always)]
    pub(super) fn push(&mut self, bytes: &[u8]) -> bool {
        let fits = bytes.len() <= self.room();
        if fits {
            // SAFETY: the bytes end at or before `limit`, which is inside `words` (invariant 1).
            // `words` is borrowed exclusively, so they do not overlap it.
            unsafe { self.end().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            self.len += bytes.len();
        }
        fits
    }

    #[inline(always)]
    fn end(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast::<u8>().wrapping_add(self.len)
    }

    #[inline]
    pub(super) fn written(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are inside `words` and initialised (invariants 1 and 2).
        unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.len) }
    }

    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Leaves room for at most `room` more bytes. Returns the old limit, for [`Self::widen`].
    pub(super) fn narrow(&mut self, room: usize) -> usize {
        let limit = self.len + room.min(self.room());
        std::mem::replace(&mut self.limit, limit)
    }

    pub(super) fn widen(&mut self, limit: usize) {
        self.limit = limit.clamp(self.limit, (self.words.len() - 1) * WORD_BYTES);
    }

    /// The bytes as `len / 8 + 1` little-endian words, zero past `len`.
    #[inline(always)]
    pub(super) fn into_words(mut self) -> &'a [u64] {
        // SAFETY: a word fits past `limit` (invariant 1). With it, the first `len + 8` bytes are
        // initialised (invariant 2), and they cover `len / 8 + 1` words.
        let words: &mut [u64] = unsafe {
            self.end().write_bytes(0, WORD_BYTES);
            std::slice::from_raw_parts_mut(
                self.words.as_mut_ptr().cast(),
                self.len / WORD_BYTES + 1,
            )
        };
        if cfg!(target_endian = "big") {
            words.iter_mut().for_each(|word| *word = u64::from_le(*word));
        }
        words
    }
}

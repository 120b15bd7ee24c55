//! A byte buffer over uninitialised words, so that a short payload need not zero a full-size one.
//!
//! Invariants:
//! 1. `len <= limit`, and at least a word of `words` lies past `limit`.
//! 2. The first `len` bytes of `words` are initialised.

use std::mem::MaybeUninit;

use crate::format::WORD_BYTES;

pub(crate) struct Buffer<'a> {
    words: &'a mut [MaybeUninit<u64>],
    len: usize,
    limit: usize,
}

impl<'a> Buffer<'a> {
    /// An empty buffer whose capacity is one word less than `words`.
    #[inline]
    pub(crate) fn new(words: &'a mut [MaybeUninit<u64>]) -> Self {
        assert!(!words.is_empty());
        Self { limit: (words.len() - 1) * WORD_BYTES, words, len: 0 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.limit - self.len
    }

    /// Appends all of `bytes`, or nothing if they do not fit.
    #[inline(always)]
    pub(crate) fn push(&mut self, bytes: &[u8]) -> bool {
        let fits = bytes.len() <= self.remaining();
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
    pub(crate) fn written(&mut self) -> &mut [u8] {
        // SAFETY: these bytes are inside `words` and initialised (invariants 1 and 2).
        unsafe { std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.len) }
    }

    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Limits the buffer to `room` more bytes. Returns the old limit, for [`Self::widen`].
    pub(crate) fn narrow(&mut self, room: usize) -> usize {
        let limit = self.len + room.min(self.remaining());
        std::mem::replace(&mut self.limit, limit)
    }

    pub(crate) fn widen(&mut self, limit: usize) {
        self.limit = limit.clamp(self.limit, (self.words.len() - 1) * WORD_BYTES);
    }

    /// The bytes as `len / 8 + 1` little-endian words, zero past `len`.
    #[inline(always)]
    pub(crate) fn into_words(mut self) -> &'a [u64] {
        // SAFETY: a word fits past `limit` (invariant 1). With it, the first `len + 8` bytes are
        // initialised (invariant 2), and they cover `len / 8 + 1` words.
        let words: &mut [u64] = unsafe {
            self.end().write_bytes(0, WORD_BYTES);
            let count = self.len / WORD_BYTES + 1;
            std::slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), count)
        };
        if cfg!(target_endian = "big") {
            words.iter_mut().for_each(|word| *word = u64::from_le(*word));
        }
        words
    }
}

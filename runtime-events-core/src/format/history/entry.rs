//! An entry: words that one thread at a time rewrites, and that anyone may copy meanwhile.
//!
//! Word 0 is a sequence number, which is odd during a write. So a writer that is killed leaves an
//! entry that readers skip. The loom models compile this file.

use crate::atomics::{Acquire, AtomicU64, Relaxed, Release, fence};

/// Replaces the start of the entry's contents. The caller must be its only writer.
#[inline]
pub(crate) fn write(entry: &[AtomicU64], contents: impl IntoIterator<Item = u64>) {
    let Some((sequence, words)) = entry.split_first() else { return };
    let writing = sequence.load(Relaxed) | 1;
    sequence.store(writing, Relaxed);
    // ORDERING: pairs with the second fence in `read`. A reader that copied any new word sees that
    // the sequence number has changed.
    fence(Release);
    words.iter().zip(contents).for_each(|(word, value)| word.store(value, Relaxed));
    // ORDERING: pairs with the first fence in `read`, so that the reader sees all the new words.
    sequence.store(writing.wrapping_add(1), Release);
}

/// Copies the start of the entry's contents. Returns false if it has none, or if they are changing.
#[inline]
pub(crate) fn read(entry: &[AtomicU64], copy: &mut [u64]) -> bool {
    let Some((sequence, words)) = entry.split_first() else { return false };
    let before = sequence.load(Relaxed);
    // ORDERING: pairs with the last store in `write`.
    fence(Acquire);
    if before == 0 || before % 2 == 1 {
        return false;
    }
    copy.iter_mut().zip(words).for_each(|(value, word)| *value = word.load(Relaxed));
    // ORDERING: pairs with the fence in `write`.
    fence(Acquire);
    sequence.load(Relaxed) == before
}

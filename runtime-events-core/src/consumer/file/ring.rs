//! Reads one ring while its writer runs: copy, fence, then check that the copy is still valid.
//!
//! The mapping is read-only, where only `Relaxed` loads are defined, so fences do all the ordering.
//! The loom models compile this file, so it may use only `atomics` and `format`.

use std::ops::Range;

use crate::atomics::{Acquire, AtomicU64, Relaxed, append_words, fence};
use crate::format::ring::{BLOCK_WORDS, FRAME_WORDS, STACK_FRAMES, StackState, word};

/// How many times to retry copying a stack that keeps changing.
const STACK_TRIES: usize = if cfg!(loom) { 1 } else { 64 };

/// A ring's header and data. The length of `data` is a power of two.
#[derive(Clone, Copy)]
pub(crate) struct RingView<'a> {
    pub(crate) header: &'a [AtomicU64],
    pub(crate) data: &'a [AtomicU64],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockCopy {
    /// The copy consists of whole records, exactly as written.
    Intact,
    /// The writer has reclaimed the block.
    Overtaken,
    /// According to the header the block has no storage, so the header is damaged.
    Unreserved,
}

impl RingView<'_> {
    /// The end of the complete records. Each call takes a cache line from the writer.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn tail(self) -> u64 {
        let tail = self.header[word::TAIL].load(Relaxed);
        // ORDERING: pairs with the writer's release of `tail`. Without this fence, a copy could
        // hold stale words from before the records were written (invariant 3).
        fence(Acquire);
        tail
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn head(self) -> u64 {
        self.header[word::HEAD].load(Relaxed)
    }

    /// The index of `position` in `data`.
    pub(crate) fn index(self, position: u64) -> usize {
        position as usize & (self.data.len() - 1)
    }

    /// Replaces `copy` with the words at `positions`, which must not extend past the ring's end or
    /// a value of [`tail`](Self::tail). Returns `head`: only the words from there on are intact.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn copy(self, positions: Range<u64>, copy: &mut Vec<u64>) -> u64 {
        let len = (positions.end - positions.start) as usize;
        copy.clear();
        append_words(copy, &self.data[self.index(positions.start)..][..len]);
        // ORDERING: pairs with the writer's release fence after it moves `head`. If a word above
        // came from a later lap, the load below sees the `head` that reclaimed it (invariant 2).
        fence(Acquire);
        self.head()
    }

    /// Copies from `position` to the end of its block, or to `tail` if that comes first.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn copy_block(self, position: u64, tail: u64, copy: &mut Vec<u64>) -> BlockCopy {
        let end = tail.min(block_end(position));
        let reserved = self.header[word::RESERVED].load(Relaxed);
        let is_reserved = self.index(position) as u64 + (end - position) <= reserved;
        let head = if is_reserved { self.copy(position..end, copy) } else { self.head() };
        match (head > position, is_reserved) {
            (true, _) => BlockCopy::Overtaken,
            (false, true) => BlockCopy::Intact,
            (false, false) => BlockCopy::Unreserved,
        }
    }

    /// Whether a thread has ever been given this ring. Only for our own files.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn has_storage(self) -> bool {
        self.header[word::RESERVED].load(Relaxed) != 0
    }

    /// The owner's thread id, or 0 if the ring has none.
    pub(crate) fn owner_id(self) -> u32 {
        self.header[word::OWNER].load(Relaxed) as u32
    }

    /// The owner's thread id and the words of its name. `None` if the ring has no owner, or changes
    /// owners meanwhile.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn owner(self) -> Option<(u32, Vec<u64>)> {
        let tid = self.header[word::OWNER].load(Relaxed);
        // ORDERING: pairs with the writer's release of the owner, which follows the name's stores.
        fence(Acquire);
        let long_name = Vec::from_iter(load_all(&self.header[word::OWNER_LONG_NAME]));
        let name = match long_name.first() {
            Some(1..) => long_name,
            _ => load_all(&self.header[word::OWNER_NAME]).collect(),
        };
        // ORDERING: pairs with the writer's release fence before it stores a name. If a word above
        // belongs to the next owner, the load below sees that this one has left.
        fence(Acquire);
        (tid != 0 && self.header[word::OWNER].load(Relaxed) == tid).then_some((tid as u32, name))
    }

    /// Replaces `frames` with the words of the stored frames. Returns the stack's depth, and
    /// whether the stack stayed unchanged. If it changed, the frames may mix several stacks.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn try_stack(self, frames: &mut Vec<u64>) -> (u32, bool) {
        let state = StackState(self.header[word::STACK].load(Relaxed));
        // ORDERING: pairs with the writer's release of the state, which follows a frame's stores.
        fence(Acquire);
        let words = state.stored().min(STACK_FRAMES) * FRAME_WORDS;
        frames.clear();
        frames.extend(load_all(&self.header[word::FRAMES..][..words]));
        // ORDERING: pairs with the writer's release fence before it reuses a frame. If a word above
        // belongs to a newer stack, the load below sees a different state.
        fence(Acquire);
        let is_stable = !state.is_changing() && self.header[word::STACK].load(Relaxed) == state.0;
        (state.depth(), is_stable)
    }

    /// The stack's depth and the words of its outer frames. If a busy writer keeps changing the
    /// stack, returns the frames on which the last two copies agree.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn stack(self) -> (u32, Vec<u64>) {
        let (mut frames, mut earlier) = (Vec::new(), Vec::new());
        let mut depth = 0;
        for _ in 0..=STACK_TRIES {
            std::mem::swap(&mut frames, &mut earlier);
            let is_stable;
            (depth, is_stable) = self.try_stack(&mut frames);
            if is_stable {
                return (depth, frames);
            }
        }
        let agreed = frames.iter().zip(&earlier).take_while(|(new, old)| new == old).count();
        frames.truncate(agreed - agreed % FRAME_WORDS);
        (depth, frames)
    }
}

/// The position after the block that holds `position`.
pub(crate) fn block_end(position: u64) -> u64 {
    (position | (BLOCK_WORDS as u64 - 1)).saturating_add(1)
}

pub(crate) fn load_all(words: &[AtomicU64]) -> impl Iterator<Item = u64> {
    words.iter().map(|word| word.load(Relaxed))
}

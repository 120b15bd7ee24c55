//! The limit on open spans, and the count of those beyond it.

use rustc_hash::FxHashMap;

use crate::collections::DenseMap;
use crate::rows::SpanEvent;

/// How many async spans are kept, and how many spans on all threads' stacks. These are the oldest.
/// Some of the latest are kept too, so that short spans are still measured whole.
pub const MAX_OPEN: usize = 1 << 17;

/// Bounds [`InstanceSet`] to 9 MB.
const MAX_INSTANCE_WORDS: usize = 400_000;

/// What the limits have cost a reading so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overflow {
    /// Whether any span was evicted.
    pub has_evicted: bool,
    /// The evicted spans that were still open when their process was closed.
    pub untracked: u64,
    /// Whether the fields of any span were shortened.
    pub has_shortened: bool,
}

/// By event key, the number of evicted spans that are still open.
#[derive(Default)]
pub(super) struct Untracked(DenseMap<usize, (SpanEvent, u64)>);

impl Untracked {
    pub fn add(&mut self, event: &SpanEvent) {
        self.0.entry(event.event_key()).or_insert_with(|| (event.clone(), 0)).1 += 1;
    }

    pub fn subtract(&mut self, event: &SpanEvent) {
        if let Some((_, count)) = self.0.get_mut(&event.event_key()) {
            *count = count.saturating_sub(1);
        }
    }

    pub fn counts(&self) -> impl Iterator<Item = (&SpanEvent, u64)> {
        self.0.values().filter(|(_, count)| *count > 0).map(|(event, count)| (event, *count))
    }
}

/// Instance ids, at one bit each, since a thread's ids are consecutive. A full set takes no more.
#[derive(Default)]
pub(super) struct InstanceSet(FxHashMap<u64, u64>);

impl InstanceSet {
    pub fn insert(&mut self, instance: u64) {
        if self.0.len() < MAX_INSTANCE_WORDS {
            *self.0.entry(instance / 64).or_default() |= 1 << (instance % 64);
        }
    }

    /// Returns whether `instance` was in the set.
    #[inline]
    pub fn remove(&mut self, instance: u64) -> bool {
        let Some(word) = self.0.get_mut(&(instance / 64)) else { return false };
        let bit = *word & 1 << (instance % 64);
        *word ^= bit;
        if *word == 0 {
            self.0.remove(&(instance / 64));
        }
        bit != 0
    }
}

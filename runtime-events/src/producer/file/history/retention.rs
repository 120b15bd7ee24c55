//! Decides which incidents the history keeps, so that rare ones outlive storms.
//!
//! Incidents are alike if they have the same *kind*: path, cause, outcome and order of magnitude.
//! Of each kind, the slowest in each slice of time is admitted. It displaces the entry in its set
//! that is the most expendable: the one whose kind has occurred in the most slices, weighted by its
//! age and by how crowded its slice is.
//!
//! The loom models and the simulation in `benches` compile this file.

use crate::atomics::{Acquire, AtomicU64, Relaxed, Release};

const WAYS: usize = if cfg!(loom) { 1 } else { 16 };
/// A slice lasts 8.6 seconds.
const SLICE_SHIFT: u32 = 33;
/// A span's worst instance is kept for each period of this many slices, or 37 minutes.
const SLICES_IN_PERIOD: u64 = 256;
/// An entry is twice as expendable at this age, about an hour, and 28 times at three times that.
const AGING_SLICES: f32 = 420.0;
/// How much more expendable an instance is if it took its usual time.
const ORDINARY_WEIGHT: f32 = 16.0;
const KIND_COUNTERS: usize = if cfg!(loom) { 1 } else { 1 << 13 };
const SLICE_COUNTERS: usize = if cfg!(loom) { 1 } else { 1 << 11 };
/// Set in a way's `ENTRY` while a thread replaces it.
const BUSY: u64 = 1 << 63;

/// A set has `WAYS` words for each of these.
mod column {
    /// A hash of the kind and the slice, or 0 if the way is empty.
    pub(super) const TAG: usize = 0;
    pub(super) const DURATION: usize = 1;
    /// The slice, from bit 32 up the kind's counter, and from bit 56 up the class.
    pub(super) const ORIGIN: usize = 2;
    /// The index of the entry in the file plus one, or 0.
    pub(super) const ENTRY: usize = 3;
    pub(super) const COUNT: usize = 4;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Far slower than is typical, or failed.
    Unusual,
    Ordinary,
    /// Competes only with the other instances of its span, over a long period. So the worst of a
    /// storm survives, although its kind is common.
    Worst,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    /// A hash of the path, the cause and the outcome. For `Worst`, of the span and the outcome.
    pub(crate) shape: u64,
    pub(crate) class: Class,
    pub(crate) duration_ns: u64,
    pub(crate) time_ns: u64,
}

impl Offer {
    fn kind(&self) -> u64 {
        let magnitude = match self.class {
            Class::Worst => u64::BITS,
            _ => self.duration_ns.max(1).ilog2() / 2,
        };
        scramble(self.shape.wrapping_add(magnitude.into()))
    }

    /// The same for all the offers that compete for one entry, and never 0.
    pub(crate) fn tag(&self) -> u64 {
        let slices = if self.class == Class::Worst { SLICES_IN_PERIOD } else { 1 };
        scramble(self.kind() ^ ((self.time_ns >> SLICE_SHIFT) / slices)) | 1
    }
}

/// Makes every bit of the result depend on every bit of `word`.
fn scramble(word: u64) -> u64 {
    let product = u128::from(word ^ 0x5851_f42d_4c95_7f2d) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

pub(crate) struct Retention<'a> {
    /// For each kind, by hash: the last slice in which it occurred, and above that in how many.
    kinds: &'a [AtomicU64],
    /// For each slice, by its low bits: how many entries are from it.
    slices: &'a [AtomicU64],
    sets: &'a [AtomicU64],
}

impl<'a> Retention<'a> {
    pub(crate) fn words_for(entries: usize) -> usize {
        KIND_COUNTERS + SLICE_COUNTERS + (entries / WAYS).max(1) * WAYS * column::COUNT
    }

    /// An empty index in `words`, which must be zeros.
    pub(crate) fn new(words: &'a [AtomicU64]) -> Self {
        let (kinds, rest) = words.split_at(KIND_COUNTERS);
        let (slices, sets) = rest.split_at(SLICE_COUNTERS);
        Self { kinds, slices, sets }
    }

    /// Calls `store` if the offer is to be kept. That receives the entry which the offer replaces,
    /// and returns the entry that it has written. Returns false if the offer was wanted, but lost.
    pub(crate) fn offer(
        &self,
        offer: Offer,
        store: impl FnOnce(Option<u32>) -> Option<u32>,
    ) -> bool {
        const SET_WORDS: usize = WAYS * column::COUNT;
        let (tag, slice) = (offer.tag(), offer.time_ns >> SLICE_SHIFT);
        let set_index = ((tag >> 32) * (self.sets.len() / SET_WORDS) as u64) >> 32;
        let set = &self.sets[set_index as usize * SET_WORDS..][..SET_WORDS];
        let cell = |column: usize, way: usize| &set[column * WAYS + way];
        let is_rival = |way: usize| cell(column::TAG, way).load(Relaxed) == tag;
        let is_beaten = |way: usize| {
            is_rival(way) && cell(column::DURATION, way).load(Relaxed) >= offer.duration_ns
        };
        let rival = (0..WAYS).find(|&way| is_rival(way));
        if rival.is_some_and(is_beaten) {
            return true;
        }
        let counter = offer.kind() as usize % KIND_COUNTERS;
        let way = rival.unwrap_or_else(|| {
            if offer.class != Class::Worst {
                self.count_kind(counter, slice);
            }
            let score = |way: &usize| match cell(column::TAG, *way).load(Relaxed) {
                _ if cell(column::ENTRY, *way).load(Relaxed) & BUSY != 0 => 0,
                0 => u32::MAX,
                // Positive floats are in the order of their bits.
                _ => self.expendability(cell(column::ORIGIN, *way).load(Relaxed), slice).to_bits(),
            };
            (0..WAYS).max_by_key(score).unwrap_or(0)
        });

        // ORDERING: pairs with the Release below, so that the way and its entry have one writer.
        let entry = cell(column::ENTRY, way).fetch_or(BUSY, Acquire);
        if entry & BUSY != 0 {
            return false;
        }
        let is_wanted = !is_beaten(way);
        let stored = is_wanted.then(|| store((entry as u32).checked_sub(1))).flatten();
        if stored.is_some() {
            if entry != 0 {
                let origin = cell(column::ORIGIN, way).load(Relaxed);
                self.entries_from(origin).fetch_add(u64::MAX, Relaxed);
            }
            let origin = slice | (counter as u64) << 32 | (offer.class as u64) << 56;
            self.entries_from(origin).fetch_add(1, Relaxed);
            cell(column::ORIGIN, way).store(origin, Relaxed);
            cell(column::DURATION, way).store(offer.duration_ns, Relaxed);
            cell(column::TAG, way).store(tag, Relaxed);
        }
        let entry = stored.map_or(entry, |index| u64::from(index) + 1);
        // ORDERING: pairs with the Acquire above.
        cell(column::ENTRY, way).store(entry, Release);
        stored.is_some() || !is_wanted
    }

    fn entries_from(&self, origin: u64) -> &AtomicU64 {
        &self.slices[origin as usize % SLICE_COUNTERS]
    }

    /// A race may lose a count, which only makes the kind seem a little rarer.
    fn count_kind(&self, counter: usize, slice: u64) {
        let seen = self.kinds[counter].load(Relaxed);
        if seen == 0 || seen as u32 != slice as u32 {
            self.kinds[counter].store(((seen >> 32) + 1) << 32 | slice, Relaxed);
        }
    }

    fn expendability(&self, origin: u64, now: u64) -> f32 {
        let age = now.saturating_sub(u64::from(origin as u32)) as f32 / AGING_SLICES;
        let occurrences = self.kinds[(origin >> 32) as usize % KIND_COUNTERS].load(Relaxed) >> 32;
        let commonness = occurrences as f32 * self.entries_from(origin).load(Relaxed) as f32;
        let weight = match origin >> 56 {
            class if class == Class::Worst as u64 => 16.0,
            class if class == Class::Ordinary as u64 => commonness * ORDINARY_WEIGHT,
            _ => commonness,
        };
        weight * (1.0 + age * age * age)
    }
}

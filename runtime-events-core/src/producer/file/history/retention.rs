//! Decides which incidents the history keeps, so that rare ones outlive storms.
//!
//! Incidents are alike if they have the same *kind*: path, cause, outcome and order of magnitude.
//! Of each kind, the slowest in each slice of time is admitted, or in each second while the kind is
//! rare. It displaces the entry in its set that is the most expendable: by how common its kind was
//! at the time, by its age, and by how many entries are from its slice. So a storm keeps its start,
//! when it was still rare.
//!
//! The loom models compile this file. So does `benches/retention`, which the weights are tuned on.

use crate::atomics::{Acquire, AtomicU64, Relaxed, Release};

const WAYS: usize = if cfg!(loom) { 1 } else { 16 };
/// A slice lasts 8.6 seconds. Their numbers wrap around after four years.
const SLICE_SHIFT: u32 = 33;
const SLICE_BITS: u32 = 24;
/// A span's worst instance is kept for each period of this many slices, or 37 minutes.
const SLICES_IN_PERIOD: u64 = 256;
/// An entry is twice as expendable at this age, about an hour, and 82 times at three times that.
const AGING_SLICES: f32 = 420.0;
/// A kind's past occurrences count half after this many slices without it, or five hours.
const MEMORY_SLICES: f32 = 2000.0;
/// How much more expendable an instance is if it took its usual time.
const ORDINARY_WEIGHT: f32 = 2.0;
/// A span's worst instance is as expendable as the fourth occurrence of a kind.
const WORST_WEIGHT: f32 = 16.0;
/// A shorter instance is somewhat more expendable.
const NOTICEABLE_NS: f32 = 100e6;
/// Until a kind has occurred this often, each second's slowest is admitted, if it took this long.
const RARE_OCCURRENCES: f32 = 3.5;
const SEPARATE_NS: u64 = 10_000_000;
/// The words in each table of kinds. A kind goes to the first that has room, so that a program
/// with few kinds touches few pages.
const KIND_TABLES: &[usize] = if cfg!(loom) { &[1] } else { &[1 << 10, 1 << 13, 1 << 16] };
const KIND_WAYS: usize = if cfg!(loom) { 1 } else { 8 };
const SLICE_COUNTERS: usize = if cfg!(loom) { 1 } else { 1 << 11 };
/// Set in a way's `ENTRY` while a thread replaces it.
const BUSY: u64 = 1 << 63;

/// A set has `WAYS` words for each of these.
mod column {
    /// A hash of the kind and the slice, or 0 if the way is empty.
    pub(super) const TAG: usize = 0;
    pub(super) const DURATION: usize = 1;
    /// The slice, and from bit 32 up the entry's weight as an `f32`.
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
        scramble(self.kind() ^ (self.slice() / slices)) | 1
    }

    /// Like `tag`, for the offers of about one second.
    fn tag_of_second(&self) -> u64 {
        scramble(!self.kind() ^ self.time_ns >> 30) | 1
    }

    fn slice(&self) -> u64 {
        (self.time_ns >> SLICE_SHIFT) % (1 << SLICE_BITS)
    }

    /// How expendable the offer is while it is new.
    fn weight(&self, occurrences: f32) -> f32 {
        let weight = match self.class {
            Class::Unusual => occurrences * occurrences,
            Class::Ordinary => occurrences * occurrences * ORDINARY_WEIGHT,
            Class::Worst => WORST_WEIGHT,
        };
        match self.duration_ns {
            // A quick failure has no duration.
            0 => weight,
            ns => weight * (NOTICEABLE_NS / ns as f32).max(1.0).sqrt().sqrt(),
        }
    }
}

/// Makes every bit of the result depend on every bit of `word`.
fn scramble(word: u64) -> u64 {
    let product = u128::from(word ^ 0x5851_f42d_4c95_7f2d) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

/// 0 if `later` is the earlier one, as it may be between threads.
fn slices_between(earlier: u64, later: u64) -> f32 {
    const UNUSED_BITS: u32 = u64::BITS - SLICE_BITS;
    ((later.wrapping_sub(earlier) << UNUSED_BITS) as i64 >> UNUSED_BITS).max(0) as f32
}

/// What is remembered of a kind. From the top: 14 bits of its hash, 12 of `slowest_ns`, 14 of
/// `occurrences` in eighths, and the last slice in which it occurred. 0 is no kind.
#[derive(Clone, Copy)]
struct Kind(u64);

impl Kind {
    const HASH_SHIFT: u32 = 50;
    const SLOWEST_SHIFT: u32 = 38;
    /// How many of the low bits of an `f32` are left out.
    const ROUNDED_BITS: u32 = 19;
    const EIGHTHS_MASK: u64 = (1 << 14) - 1;

    fn new(hash: u64, offer: Offer, occurrences: f32) -> Self {
        let slowest = u64::from((offer.duration_ns as f32).to_bits() >> Self::ROUNDED_BITS);
        let eighths = ((occurrences * 8.0 + 0.5) as u64).min(Self::EIGHTHS_MASK);
        let hash = hash >> Self::HASH_SHIFT << Self::HASH_SHIFT;
        Self(hash | slowest << Self::SLOWEST_SHIFT | eighths << SLICE_BITS | offer.slice())
    }

    fn has_hash(self, hash: u64) -> bool {
        (self.0 ^ hash) >> Self::HASH_SHIFT == 0
    }

    /// Whether the last slice in which it occurred is this one.
    fn is_from(self, slice: u64) -> bool {
        self.0 != 0 && self.0 % (1 << SLICE_BITS) == slice
    }

    /// An instance at least this slow was kept in its last slice.
    fn slowest_ns(self) -> u64 {
        let bits = (self.0 % (1 << Self::HASH_SHIFT)) >> Self::SLOWEST_SHIFT;
        f32::from_bits((bits as u32) << Self::ROUNDED_BITS) as u64
    }

    /// In how many slices it has occurred. Old ones count for less.
    fn occurrences(self, now: u64) -> f32 {
        let eighths = (self.0 >> SLICE_BITS & Self::EIGHTHS_MASK) as f32;
        eighths / 8.0 / (1.0 + slices_between(self.0, now) / MEMORY_SLICES)
    }
}

pub(crate) struct Retention<'a> {
    /// Each is a [`Kind`]. A race may lose an update, which only makes a kind seem a little rarer.
    kinds: &'a [AtomicU64],
    /// For each slice, by its low bits: how many entries are from it.
    slices: &'a [AtomicU64],
    sets: &'a [AtomicU64],
}

impl<'a> Retention<'a> {
    pub(crate) fn words_for(entries: usize) -> usize {
        let sets = (entries / WAYS).max(1);
        KIND_TABLES.iter().sum::<usize>() + SLICE_COUNTERS + sets * WAYS * column::COUNT
    }

    /// An empty index in `words`, which must be zeros.
    pub(crate) fn new(words: &'a [AtomicU64]) -> Self {
        let (kinds, rest) = words.split_at(KIND_TABLES.iter().sum());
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
        self.consider(offer, true, store)
    }

    /// Like `offer`, for when no new entry can be had: replaces one even if its set has room.
    pub(crate) fn offer_as_replacement(
        &self,
        offer: Offer,
        store: impl FnOnce(Option<u32>) -> Option<u32>,
    ) -> bool {
        self.consider(offer, false, store)
    }

    fn consider(
        &self,
        offer: Offer,
        can_grow: bool,
        store: impl FnOnce(Option<u32>) -> Option<u32>,
    ) -> bool {
        let (hash, slice) = (offer.kind(), offer.slice());
        let (word, kind) = self.find_kind(hash, slice);
        // Nearly every offer ends here, even if its rival has been displaced. Otherwise common
        // kinds would displace each other at every request.
        let (is_repeat, earlier) = (kind.is_from(slice), kind.occurrences(slice));
        let is_noticeable = offer.class == Class::Unusual && offer.duration_ns >= SEPARATE_NS;
        let is_rare = is_noticeable && earlier < RARE_OCCURRENCES;
        if is_repeat && !is_rare && kind.slowest_ns() >= offer.duration_ns {
            return true;
        }
        let tag = if is_rare { offer.tag_of_second() } else { offer.tag() };
        let is_new = !is_repeat || is_rare && self.rival(tag).is_none();
        let occurrences = earlier + if is_new { 1.0 } else { 0.0 };
        let is_handled = self.admit((offer, tag), offer.weight(occurrences), can_grow, store);
        if is_handled {
            let duration_ns = offer.duration_ns.max(if is_repeat { kind.slowest_ns() } else { 0 });
            word.store(Kind::new(hash, Offer { duration_ns, ..offer }, occurrences).0, Relaxed);
        }
        is_handled
    }

    /// A kind's word and its contents. A new kind gets a free word, or else that of the rarest.
    fn find_kind(&self, hash: u64, slice: u64) -> (&AtomicU64, Kind) {
        let bucket = |start: &mut usize, &len: &usize| {
            let first = *start + (hash as usize & (len - 1)) / KIND_WAYS * KIND_WAYS;
            *start += len;
            Some(&self.kinds[first..first + KIND_WAYS])
        };
        let words = KIND_TABLES.iter().scan(0, bucket).flatten();
        let mut kinds = words.map(|word| (word, Kind(word.load(Relaxed))));
        let all = kinds.clone();
        // Words fill in order and are never freed, so no match follows a free one.
        kinds.find(|(_, kind)| kind.0 == 0 || kind.has_hash(hash)).unwrap_or_else(|| {
            let rarest = all.min_by_key(|(_, kind)| kind.occurrences(slice).to_bits());
            (rarest.map_or(&self.kinds[0], |(word, _)| word), Kind(0))
        })
    }

    fn set(&self, tag: u64) -> &[AtomicU64] {
        const SET_WORDS: usize = WAYS * column::COUNT;
        let index = ((tag >> 32) * (self.sets.len() / SET_WORDS) as u64) >> 32;
        &self.sets[index as usize * SET_WORDS..][..SET_WORDS]
    }

    /// The way that has an entry with this tag.
    fn rival(&self, tag: u64) -> Option<usize> {
        self.set(tag)[column::TAG * WAYS..][..WAYS].iter().position(|way| way.load(Relaxed) == tag)
    }

    fn admit(
        &self,
        (offer, tag): (Offer, u64),
        weight: f32,
        can_grow: bool,
        store: impl FnOnce(Option<u32>) -> Option<u32>,
    ) -> bool {
        let (set, slice) = (self.set(tag), offer.slice());
        let cell = |column: usize, way: usize| &set[column * WAYS + way];
        let is_rival = |way: usize| cell(column::TAG, way).load(Relaxed) == tag;
        let is_beaten = |way: usize| {
            is_rival(way) && cell(column::DURATION, way).load(Relaxed) >= offer.duration_ns
        };
        let rival = self.rival(tag);
        if rival.is_some_and(is_beaten) {
            return true;
        }
        let way = rival.unwrap_or_else(|| {
            let score = |way: &usize| match cell(column::TAG, *way).load(Relaxed) {
                _ if cell(column::ENTRY, *way).load(Relaxed) & BUSY != 0 => 0,
                0 if can_grow => u32::MAX,
                0 => 0,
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
            let origin = slice | u64::from(weight.to_bits()) << 32;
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

    fn expendability(&self, origin: u64, now: u64) -> f32 {
        let age = slices_between(origin, now) / AGING_SLICES;
        // One stall makes every path a new kind at once, and should not fill the history.
        let crowding = (self.entries_from(origin).load(Relaxed) as f32).sqrt();
        f32::from_bits((origin >> 32) as u32) * crowding * (1.0 + age * age * age * age)
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const SLICES_IN_HOUR: u64 = 420;

    /// A history whose entries are the offers themselves.
    struct Kept {
        words: Vec<AtomicU64>,
        entries: Vec<Offer>,
        stores: u64,
    }

    impl Kept {
        fn new(entries: usize) -> Self {
            let words = (0..Retention::words_for(entries)).map(|_| AtomicU64::new(0)).collect();
            Self { words, entries: Vec::new(), stores: 0 }
        }

        fn offer(&mut self, offer: Offer) {
            assert!(Retention::new(&self.words).offer(offer, |replaced| {
                self.stores += 1;
                match replaced {
                    Some(index) => self.entries[index as usize] = offer,
                    None => self.entries.push(offer),
                }
                replaced.or(Some(self.entries.len() as u32 - 1))
            }));
        }

        fn slices_of(&self, shape: u64) -> Vec<u64> {
            self.entries.iter().filter(|offer| offer.shape == shape).map(Offer::slice).collect()
        }
    }

    /// Real shapes are hashes, so the tests' shapes are not next to each other either.
    fn unusual(shape: u64, ms: u64, slice: u64) -> Offer {
        Offer { shape, class: Class::Unusual, duration_ns: ms * MS, time_ns: slice << SLICE_SHIFT }
    }

    #[test]
    fn the_slowest_of_each_magnitude_in_each_slice_is_kept() {
        let mut kept = Kept::new(16);
        for (ms, slice) in [(100, 0), (201, 0), (202, 0), (150, 0), (2_000, 0), (90, 1)] {
            kept.offer(unusual(0, ms, slice));
        }
        let durations = kept.entries.iter().map(|offer| offer.duration_ns / MS);
        assert_eq!(Vec::from_iter(durations), [202, 2_000, 90]);
    }

    #[test]
    fn a_rare_kind_is_kept_each_second_until_it_is_common() {
        let mut kept = Kept::new(16);
        for second in 0..8 {
            for ms in [200 - 10 * second, 100] {
                kept.offer(Offer { time_ns: second << 30, ..unusual(0, ms, 0) });
            }
        }
        let durations = kept.entries.iter().map(|offer| offer.duration_ns / MS);
        let mut durations = Vec::from_iter(durations);
        durations.sort_unstable();
        assert_eq!(durations, [170, 180, 190, 200]);
    }

    #[test]
    fn a_rare_incident_and_the_start_of_a_storm_outlive_the_storm() {
        let mut kept = Kept::new(16);
        for slice in 0..2 * SLICES_IN_HOUR {
            (1..=3).for_each(|shape| kept.offer(unusual(shape * 100, 900, slice)));
            if slice == SLICES_IN_HOUR {
                kept.offer(unusual(0, 20, slice));
            }
        }
        assert_eq!(kept.slices_of(0), [SLICES_IN_HOUR]);
        assert!(kept.slices_of(100).contains(&0));
    }

    #[test]
    fn a_new_kind_is_rare_however_many_common_ones_there_are() {
        let (mut kept, common) = (Kept::new(256), 20_000);
        for slice in 0..5 {
            (0..common).for_each(|shape| kept.offer(unusual(shape * 100, 900, slice)));
        }
        // By now the first occurrences of the common kinds are too old to compete.
        let later = 3 * SLICES_IN_HOUR;
        (0..20).for_each(|rare| kept.offer(unusual((common + rare) * 100, 900, later)));
        (0..common).for_each(|shape| kept.offer(unusual(shape * 100, 900, later)));
        assert_eq!(kept.entries.iter().filter(|offer| offer.shape >= common * 100).count(), 20);
    }

    #[test]
    fn kinds_that_displace_each_other_are_written_once_a_slice() {
        let mut kept = Kept::new(16);
        for ms in [9, 8, 7] {
            (0..100).for_each(|shape| kept.offer(unusual(shape * 100, ms, 0)));
        }
        assert_eq!((kept.entries.len(), kept.stores), (16, 100));
    }

    #[test]
    fn a_spans_worst_instance_is_kept_for_each_period() {
        let mut kept = Kept::new(16);
        for (ms, slice) in [(5, 0), (900, 1), (40, 2), (7, SLICES_IN_PERIOD)] {
            kept.offer(Offer { class: Class::Worst, ..unusual(0, ms, slice) });
        }
        assert_eq!(kept.slices_of(0), [1, SLICES_IN_PERIOD]);
    }

    #[test]
    fn an_offer_that_found_no_room_can_replace_an_entry() {
        let mut kept = Kept::new(16);
        kept.offer(unusual(0, 900, 0));
        let (retention, offer) = (Retention::new(&kept.words), unusual(100, 900, 0));
        assert!(!retention.offer(offer, |replaced| replaced));
        let mut written = None;
        assert!(retention.offer_as_replacement(offer, |replaced| {
            written = replaced;
            replaced
        }));
        assert_eq!(written, Some(0));
    }

    #[test]
    fn ages_are_right_where_slice_numbers_wrap_around() {
        let last = (1 << SLICE_BITS) - 1;
        assert_eq!([slices_between(last, 2), slices_between(2, last)], [3.0, 0.0]);
    }
}

//! Gives each span, and each key of a span, a tally in the file, and each ring a row of it.

use std::io;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use super::History;
use super::baseline::Baseline;
use crate::format::catalog::{Entry, MAX_ENTRIES};
use crate::format::history::key::{Key, KeyKind, KeyPlan, MAX_KEY_BYTES, TASK};
use crate::format::history::totals::{
    BUCKETS, CELL_BYTES, CELL_WORDS, Row, TALLY_CELLS, mark, tally,
};
use crate::format::history::{Area, mix};
use crate::format::{bytes_of, pack_words};
use crate::producer::file::storage::write_text;
use crate::sys::{self, Zeroed};

/// The most keys of all spans together.
const MAX_KEYS: usize = 1024;
pub(crate) const MAX_TALLIES: usize = MAX_ENTRIES + MAX_KEYS;
/// A span's first values get a key at once. As many more get one only when they recur, so that a
/// stream of user names or a scanner cannot crowd out a route that comes into use later.
const EAGER_KEYS: u32 = 64;
const RECURRENCES: u64 = 4;
const INDEX_WORDS: usize = 2 * MAX_KEYS;
const CANDIDATES: usize = 256;
/// The low bits of a word in the index hold a [`KeyId`]. The others hold the key's hash.
const KEY_MASK: u64 = (1 << KeyId::BITS) - 1;

/// The index of a key plus one, or 0 for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyId(pub(crate) u16);

impl KeyId {
    pub(crate) const BITS: u32 = 12;
    pub(crate) const NONE: Self = Self(0);
}

/// An event id or, from [`MAX_ENTRIES`] up, a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TallyId(pub(crate) usize);

impl TallyId {
    #[inline(always)]
    pub(crate) fn new(event: u16, key: KeyId) -> Self {
        Self(match usize::from(key.0).checked_sub(1) {
            None => usize::from(event) % MAX_ENTRIES,
            Some(index) => MAX_ENTRIES + index % MAX_KEYS,
        })
    }
}

/// The spans of this library's own sources that the writer treats specially.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    Idle,
    LockWait,
    Task,
}

struct TallyState {
    /// For an event: its role, the kind of its key, and its plan's steps, a byte each.
    plan: [AtomicU64; 2],
    /// For a key: its kind, and above that the first seven bytes of its method.
    method: AtomicU64,
    /// The index of the tally's cell plus one, or 0.
    cell: AtomicU32,
    /// For an event, how many keys it has.
    keys: AtomicU32,
    /// For an event, whether a late route has replaced the key of one of its instances.
    has_late_route: AtomicBool,
    baseline: Baseline,
}

struct Tables {
    keys_used: AtomicU32,
    states: [TallyState; MAX_TALLIES],
    index: [AtomicU64; INDEX_WORDS],
    /// Values without a key, by hash: the hash, and in the low bits how often it has occurred.
    candidates: [AtomicU64; CANDIDATES],
}

// SAFETY: the tables consist of atomics.
unsafe impl Zeroed for Tables {}

pub(super) struct Tallies {
    tables: &'static Tables,
    key_field: &'static str,
}

impl Tallies {
    pub(super) fn new(key_field: &'static str) -> io::Result<Self> {
        Ok(Self { tables: &sys::leak_zeroed(1)?[0], key_field })
    }
}

impl History {
    #[inline(always)]
    fn state(&self, tally: TallyId) -> &'static TallyState {
        &self.tallies.tables.states[tally.0]
    }

    #[inline(always)]
    fn plan_start(&self, event: u16) -> u64 {
        self.state(TallyId::new(event, KeyId::NONE)).plan[0].load(Relaxed)
    }

    /// Learns an event's role and where its key is. Call this before any probe uses the id.
    pub(crate) fn declare(&self, event: u16, entry: &Entry<'_>) {
        let role = match entry.name {
            "tokio.park" => Role::Idle,
            "sync.wait" => Role::LockWait,
            TASK => Role::Task,
            _ => Role::Ordinary,
        };
        let plan = KeyPlan::new(entry.name, entry.schema, self.tallies.key_field);
        let mut bytes = [0; 16];
        (bytes[0], bytes[1]) = (role as u8, plan.kind as u8);
        bytes[2..].copy_from_slice(&plan.steps);
        let words =
            self.state(TallyId::new(event, KeyId::NONE)).plan.iter().zip(pack_words(&bytes));
        // Most events have nothing to store, and so touch no page.
        words.filter(|(_, value)| *value != 0).for_each(|(word, value)| word.store(value, Relaxed));
    }

    #[inline]
    pub(crate) fn role(&self, event: u16) -> Role {
        [Role::Ordinary, Role::Idle, Role::LockWait, Role::Task]
            [self.plan_start(event) as usize % 4]
    }

    /// Whether this event's payloads may have a key.
    #[inline(always)]
    pub(crate) fn has_key(&self, event: u16) -> bool {
        (self.plan_start(event) >> 8) as u8 != 0
    }

    pub(crate) fn baseline(&self, tally: TallyId) -> &'static Baseline {
        &self.state(tally).baseline
    }

    /// The key of an instance of `span` that has the key `known`, once it also has this `payload`
    /// of the event `fields`.
    #[inline(never)]
    pub(crate) fn key(
        &self,
        (span, known): (u16, KeyId),
        (fields, payload): (u16, &[u64]),
        now_ns: u64,
    ) -> KeyId {
        let plan = &self.state(TallyId::new(fields, KeyId::NONE)).plan;
        let plan = plan.each_ref().map(|word| word.load(Relaxed));
        let Some((&[_, kind], steps)) = bytes_of(&plan).split_first_chunk() else { return known };
        let kind = KeyKind::from_byte(kind).unwrap_or_default();
        let plan = KeyPlan { kind, steps: steps.try_into().unwrap_or_default() };
        let key = &mut Key::default();
        if plan.read(bytes_of(payload), key).is_none() {
            return known;
        }

        let earlier = (known != KeyId::NONE).then(|| self.state(TallyId::new(span, known)));
        let earlier = earlier.map_or(0, |state| state.method.load(Relaxed)).to_le_bytes();
        // A URL that a route is going to replace must not use up the span's keys.
        let has_late_route = &self.state(TallyId::new(span, KeyId::NONE)).has_late_route;
        if fields == span && has_late_route.load(Relaxed) && plan.has_url() {
            key.pieces[1] = b"";
        }
        let is_only_method =
            kind == KeyKind::Route && key.pieces[1..].iter().all(|piece| piece.is_empty());
        if (kind as u8) < earlier[0] || is_only_method && earlier[0] == kind as u8 {
            return known;
        }
        if fields != span
            && kind == KeyKind::Route
            && !is_only_method
            && !has_late_route.load(Relaxed)
        {
            has_late_route.store(true, Relaxed);
        }
        if is_only_method && key.pieces[0].is_empty() {
            return known;
        }
        // A router often adds the path's template to a span that began with the method.
        if kind == KeyKind::Route && key.pieces[0].is_empty() {
            key.pieces[0] = earlier[1..].split(|&byte| byte == 0).next().unwrap_or_default();
        }
        self.find_key(span, key, now_ns).or_else(|| self.other_key(span, now_ns)).unwrap_or(known)
    }

    #[cold]
    #[inline(never)]
    fn other_key(&self, span: u16, now_ns: u64) -> Option<KeyId> {
        self.find_key(span, &Key { kind: KeyKind::Other, ..Key::default() }, now_ns)
    }

    #[inline(always)]
    fn find_key(&self, span: u16, key: &Key<'_>, now_ns: u64) -> Option<KeyId> {
        let hash = mix(key.hash(mix(span.into(), key.kind as u64)), 0) & !KEY_MASK;
        let (index, mut made) = (&self.tallies.tables.index, None);
        for probe in 0..INDEX_WORDS {
            let cell = &index[((hash >> 48) as usize + probe) % INDEX_WORDS];
            // ORDERING: pairs with the exchange below, so that the key's state is seen.
            let mut found = cell.load(Acquire);
            if found == 0 {
                made = made.or_else(|| self.add_key(span, key, hash, now_ns));
                let ours = hash | u64::from(made?.0);
                // ORDERING: pairs with the load above, and with itself.
                found = cell.compare_exchange(0, ours, AcqRel, Acquire).err().unwrap_or(ours);
            }
            if found & !KEY_MASK == hash {
                return Some(KeyId((found & KEY_MASK) as u16));
            }
        }
        None
    }

    /// A thread that then loses the race for the index leaves a tally that stays empty.
    #[cold]
    fn add_key(&self, span: u16, key: &Key<'_>, hash: u64, now_ns: u64) -> Option<KeyId> {
        let (tables, keys) =
            (self.tallies.tables, &self.state(TallyId::new(span, KeyId::NONE)).keys);
        let has_recurred = || {
            let candidate = &tables.candidates[(hash >> 32) as usize % CANDIDATES];
            let seen = Some(candidate.load(Relaxed)).filter(|seen| seen & !KEY_MASK == hash);
            let count = (seen.unwrap_or(0) & KEY_MASK).min(RECURRENCES) + 1;
            candidate.store(hash | count, Relaxed);
            count >= RECURRENCES
        };
        let is_admitted = match keys.load(Relaxed) / EAGER_KEYS {
            _ if key.kind == KeyKind::Other => true,
            0 => true,
            1 => has_recurred(),
            _ => false,
        };
        if !is_admitted
            || tables.keys_used.load(Relaxed) >= MAX_KEYS as u32
            || key.kind != KeyKind::Other && self.area(Area::Totals).quarters_used() >= 2
        {
            return None;
        }
        let (mut text, mut len) = ([0; MAX_KEY_BYTES], 0);
        key.write(|bytes| {
            let kept = bytes.len().min(MAX_KEY_BYTES - len);
            text[len..][..kept].copy_from_slice(&bytes[..kept]);
            len += kept;
        });
        let cell = self.add_tally(span, key.kind, &text[..len], now_ns)?;
        let index = tables.keys_used.fetch_add(1, Relaxed);
        let id = KeyId(Some(index).filter(|&index| index < MAX_KEYS as u32)? as u16 + 1);
        keys.fetch_add(1, Relaxed);
        let state = self.state(TallyId::new(span, id));
        let method = pack_words(key.pieces[0]).next().filter(|_| key.kind == KeyKind::Route);
        state.method.store(key.kind as u64 | method.unwrap_or(0) << 8, Relaxed);
        state.cell.store(cell + 1, Relaxed);
        Some(id)
    }

    /// Returns the index of the new tally's cell.
    fn add_tally(&self, event: u16, kind: KeyKind, key: &[u8], now_ns: u64) -> Option<u32> {
        let cell = self.area(Area::Totals).allocate(TALLY_CELLS * CELL_BYTES, now_ns)? / CELL_BYTES;
        let words = self.cell(cell)?;
        write_text(&words[tally::KEY], key);
        // ORDERING: pairs with the Acquire fence after a reader's load of the mark.
        words[0].store(mark::TALLY | (kind as u64) << 16 | u64::from(event), Release);
        Some(cell as u32)
    }

    fn cell(&self, index: usize) -> Option<&'static [AtomicU64; CELL_WORDS]> {
        self.area(Area::Totals).chunks().get(index)
    }

    /// The index of a tally's cell plus one, or 0 if it has none.
    pub(crate) fn cell_number(&self, tally: TallyId) -> u32 {
        self.state(tally).cell.load(Relaxed)
    }

    /// A new row of the tally, for one ring.
    #[cold]
    pub(crate) fn add_row(&self, tally: TallyId, now_ns: u64) -> Option<&'static Row> {
        // The last of the room is for spans themselves, which also count what their keys cannot.
        if tally.0 >= MAX_ENTRIES && self.area(Area::Totals).quarters_used() >= 3 {
            return None;
        }
        let known = &self.state(tally).cell;
        if known.load(Relaxed) == 0 {
            let cell = self.add_tally(tally.0 as u16, KeyKind::None, &[], now_ns)?;
            _ = known.compare_exchange(0, cell + 1, Relaxed, Relaxed);
        }
        let offset = self.area(Area::Totals).allocate(CELL_BYTES, now_ns)?;
        let row = Row::in_cell(self.cell(offset / CELL_BYTES)?);
        row.mark.store(mark::ROW | u64::from(known.load(Relaxed) - 1), Relaxed);
        Some(row)
    }

    /// Adds to a bucket of the histogram that all threads share.
    #[cold]
    pub(crate) fn add_to_histogram(&self, tally: TallyId, bucket: usize, count: u64) {
        let Some(cell) = self.cell_number(tally).checked_sub(1) else { return };
        let index = cell as usize * CELL_WORDS + tally::HISTOGRAM + bucket.min(BUCKETS - 1);
        self.area(Area::Totals).words[index].fetch_add(count, Relaxed);
    }
}

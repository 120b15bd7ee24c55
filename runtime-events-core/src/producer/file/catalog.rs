//! Publishes each name and event in the ring file once, without locking or allocating.
//!
//! An entry is written to the file first and added to a private hash table afterwards, so no thread
//! waits for another. A thread that loses a race leaves an unused duplicate entry in the file.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::storage::{Region, Storage, write_text};
use crate::format::catalog::{
    Entry, EntryLocation, HEAP_BYTES, LABEL_BYTES, MAX_ENTRIES, MAX_NAME_BYTES,
};
use crate::format::file::{Layout, word};
use crate::format::{WORD_BYTES, switch};
use crate::text::filter::Filter;
use crate::text::{FixedText, prefix};

/// The hash table's size: enough for every name, event, label and cached lookup.
pub(crate) const TABLE_WORDS: usize = 4 * MAX_ENTRIES;
/// The low bits of a table word hold an id plus one. The other bits hold the key's hash.
const VALUE_MASK: u64 = 2 * MAX_ENTRIES as u64 - 1;

/// An event's id in this process's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId(pub(crate) u16);

impl EventId {
    /// Returned by `Site::event_for` when the catalog is full, so only spans with fields see it.
    pub(crate) const REFUSED: Self = Self(u16::MAX);
}

#[derive(Hash)]
enum TableKey<'a> {
    Name(&'a str),
    Event(u16, u8, &'a [u8], Option<(&'a str, u32)>),
    Label(&'a str),
    Cached(usize, usize),
}

fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The file's name index or its event index.
struct CatalogIndex {
    region: Region,
    count_word: usize,
    next: AtomicUsize,
}

pub(crate) struct Catalog {
    table: &'static [AtomicU64],
    names: CatalogIndex,
    events: CatalogIndex,
    labels: Region,
    heap: Region,
    heap_used: AtomicUsize,
    cached_count: AtomicUsize,
}

impl Catalog {
    pub(crate) fn new(layout: &Layout, table: &'static [AtomicU64]) -> Self {
        let index = |offset, count_word| CatalogIndex {
            region: Region::at(offset),
            count_word,
            next: AtomicUsize::new(0),
        };
        Self {
            table,
            names: index(layout.name_index, word::NAME_COUNT),
            events: index(layout.event_index, word::EVENT_COUNT),
            labels: Region::at(layout.name_table),
            heap: Region::at(layout.heap),
            heap_used: AtomicUsize::new(0),
            cached_count: AtomicUsize::new(0),
        }
    }

    /// Returns the index of the switch for `entry`'s name, or `None` if the catalog is full.
    pub(crate) fn name(&self, storage: &Storage, entry: Entry<'_>, filter: Filter) -> Option<u16> {
        self.find_or_insert(&TableKey::Name(entry.name), || {
            let entry = Entry { schema: &[], module: "", notes: entry.notes.flags_only(), ..entry };
            let id = self.names.next_id(storage, |_| self.has_room(storage, entry))?;
            let byte = storage.switches().get(usize::from(id))?;
            let is_enabled = filter.enables(entry.name, entry.notes.is_disabled());
            let disabled = if is_enabled { 0 } else { switch::DISABLED };
            // ORDERING: pairs with `switch::set_paused`, as `follow_pause` explains.
            byte.store(switch::ON | disabled, SeqCst);
            switch::follow_pause(&storage.words_from(0)[word::PAUSED], byte);
            self.publish(storage, &self.names, id, Entry { switch: id, ..entry })
        })
    }

    /// Returns the event's id, or `None` if the catalog is full. `entry.switch` must be set.
    pub(crate) fn event(&self, storage: &Storage, entry: Entry<'_>) -> Option<u16> {
        let key = TableKey::Event(entry.switch, entry.kind as u8, entry.schema, entry.callsite());
        self.find_or_insert(&key, || {
            let id = self.events.next_id(storage, |id| {
                storage.extend(&self.labels, (id + 1) * LABEL_BYTES)
                    && self.has_room(storage, entry)
            })?;
            let label_at = usize::from(id) * LABEL_BYTES;
            let words =
                &storage.words_from(self.labels.offset + label_at)[..LABEL_BYTES / WORD_BYTES];
            write_text(words, self.label(entry)?.as_str().as_bytes());
            self.publish(storage, &self.events, id, entry)
        })
    }

    /// Calls `find`, and caches its result under this pair of addresses.
    pub(crate) fn cached_event(
        &self,
        site: usize,
        describe: usize,
        find: impl Fn() -> Option<u16>,
    ) -> Option<u16> {
        let has_room = || self.cached_count.fetch_add(1, Relaxed) < MAX_ENTRIES / 2;
        self.find_or_insert(&TableKey::Cached(site, describe), || find().filter(|_| has_room()))
            .or_else(&find)
    }

    /// A unique name for OCaml's name table, since OCaml's reader identifies events by name alone.
    fn label(&self, entry: Entry<'_>) -> Option<FixedText<MAX_NAME_BYTES>> {
        let fingerprint = (hash(&entry.schema) as u16 >> 5) << 2 | entry.kind as u16;
        let label = |number: usize| match number {
            1 => FixedText::shortened(entry.name),
            _ => {
                let suffix = FixedText::<8>::shortened(format_args!("#{number}"));
                let name = prefix(entry.name, MAX_NAME_BYTES - suffix.as_str().len());
                FixedText::shortened(format_args!("{name}{}", suffix.as_str()))
            }
        };
        (1..=MAX_ENTRIES).map(label).find(|label| {
            self.find_or_insert(&TableKey::Label(label.as_str()), || Some(fingerprint))
                == Some(fingerprint)
        })
    }

    /// Whether the heap has storage for `entry`. Another thread may still use it up first.
    fn has_room(&self, storage: &Storage, entry: Entry<'_>) -> bool {
        let end = self.heap_used.load(Relaxed) + entry.padded_len();
        end <= HEAP_BYTES && storage.extend(&self.heap, end)
    }

    /// Takes `room` bytes of the heap, and returns their offset in it.
    pub(super) fn allocate(&self, storage: &Storage, room: usize) -> Option<usize> {
        let take = |used| (used + room <= HEAP_BYTES).then_some(used + room);
        let offset = self.heap_used.fetch_update(Relaxed, Relaxed, take).ok()?;
        storage.extend(&self.heap, offset + room).then_some(offset)
    }

    fn publish(
        &self,
        storage: &Storage,
        index: &CatalogIndex,
        id: u16,
        entry: Entry<'_>,
    ) -> Option<u16> {
        let room = entry.padded_len();
        let offset = self.allocate(storage, room)?;
        let mut bytes = entry.bytes();
        for word in &storage.words_from(self.heap.offset + offset)[..room / WORD_BYTES] {
            let next_bytes = std::array::from_fn(|_| bytes.next().unwrap_or(0));
            word.store(u64::from_le_bytes(next_bytes), Relaxed);
        }
        let location = EntryLocation { offset, len: entry.len() };
        // ORDERING: both Releases pair with the Acquire fence after a reader's load of the same
        // word, so that the reader sees the complete entry.
        storage.words_from(index.region.offset)[usize::from(id)].store(location.to_word(), Release);
        storage.words_from(0)[index.count_word].fetch_max(u64::from(id) + 1, Release);
        Some(id)
    }

    fn find_or_insert(&self, key: &TableKey<'_>, make: impl Fn() -> Option<u16>) -> Option<u16> {
        let hash = hash(key);
        let mut made = None;
        for step in 0..TABLE_WORDS {
            let cell = &self.table[(hash as usize).wrapping_add(step) % TABLE_WORDS];
            // ORDERING: pairs with the exchange below, so that an id is used only once published.
            let mut found = cell.load(Acquire);
            if found == 0 {
                made = made.or_else(&make);
                let ours = hash & !VALUE_MASK | (u64::from(made?) + 1);
                // ORDERING: pairs with the load above, and with itself.
                found = cell.compare_exchange(0, ours, AcqRel, Acquire).err().unwrap_or(ours);
            }
            if (found ^ hash) & !VALUE_MASK == 0 {
                return Some((found & VALUE_MASK) as u16 - 1);
            }
        }
        None
    }
}

impl CatalogIndex {
    /// Takes an id only once it has storage, so that retries on a full disk do not use up the ids.
    fn next_id(&self, storage: &Storage, has_room: impl Fn(usize) -> bool) -> Option<u16> {
        let has_slot = |id| id < MAX_ENTRIES && storage.extend(&self.region, (id + 1) * WORD_BYTES);
        let take = |id| (has_slot(id) && has_room(id)).then_some(id + 1);
        self.next.fetch_update(Relaxed, Relaxed, take).ok().map(|id| id as u16)
    }
}

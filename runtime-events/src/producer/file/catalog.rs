//! Publishes names and events in the file, once each, with no lock and no allocation.
//!
//! An entry is written first and entered in a private table after, so no thread ever waits for
//! another. The loser of a race leaves a duplicate entry, which nothing uses.

use std::hash::{DefaultHasher, Hash, Hasher};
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

/// Room for every name, event and label, and for the shortcuts.
pub(crate) const TABLE_WORDS: usize = 4 * MAX_ENTRIES;
/// The low bits of a table word hold an id plus one, and the rest a hash.
const VALUE_MASK: u64 = 2 * MAX_ENTRIES as u64 - 1;

/// An event's id in this process's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId(pub(crate) u16);

impl EventId {
    /// What `event_for` gives when the catalog is full. Only spans with fields can meet it.
    pub(crate) const REFUSED: Self = Self(u16::MAX);
}

#[derive(Hash)]
enum Key<'a> {
    Name(&'a str),
    Event(u16, u8, &'a [u8]),
    Label(&'a str),
    Shortcut(usize, usize),
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// One of the file's two indexes.
struct CatalogIndex {
    area: Region,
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
    shortcuts: AtomicUsize,
    pub(crate) filter: Filter<'static>,
}

impl Catalog {
    pub(crate) fn new(
        layout: &Layout,
        table: &'static [AtomicU64],
        filter: Filter<'static>,
    ) -> Self {
        let index = |offset, count_word| CatalogIndex {
            area: Region::at(offset),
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
            shortcuts: AtomicUsize::new(0),
            filter,
        }
    }

    /// The index of the switch for `entry`'s name, or `None` if there is no room for it.
    pub(crate) fn name(&self, storage: &Storage, entry: Entry<'_>) -> Option<u16> {
        self.find_or_insert(&Key::Name(entry.name), || {
            let entry = Entry { schema: &[], ..entry };
            let id = self.names.next_id(storage, |_| self.has_room(storage, entry))?;
            let byte = storage.switches().get(usize::from(id))?;
            let disabled = if self.filter.includes(entry.name) { 0 } else { switch::DISABLED };
            // ORDERING: pairs with `switch::set_paused`, as `follow_pause` explains.
            byte.store(switch::ON | disabled, SeqCst);
            switch::follow_pause(&storage.words_from(0)[word::PAUSED], byte);
            self.publish(storage, &self.names, id, Entry { switch: id, ..entry })
        })
    }

    /// The id of the event, whose name must have its switch, or `None` if there is no room for it.
    pub(crate) fn event(&self, storage: &Storage, entry: Entry<'_>) -> Option<u16> {
        self.find_or_insert(&Key::Event(entry.switch, entry.kind as u8, entry.schema), || {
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

    /// What `find` gave the first time for this pair of addresses.
    pub(crate) fn shortcut(
        &self,
        site: usize,
        describe: usize,
        find: impl Fn() -> Option<u16>,
    ) -> Option<u16> {
        let has_room = || self.shortcuts.fetch_add(1, Relaxed) < MAX_ENTRIES / 2;
        self.find_or_insert(&Key::Shortcut(site, describe), || find().filter(|_| has_room()))
            .or_else(&find)
    }

    /// A name for OCaml's table that no other event has, since its reader goes by name alone.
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
            self.find_or_insert(&Key::Label(label.as_str()), || Some(fingerprint))
                == Some(fingerprint)
        })
    }

    /// Whether the heap has storage for `entry`, unless another thread takes that first.
    fn has_room(&self, storage: &Storage, entry: Entry<'_>) -> bool {
        let end = self.heap_used.load(Relaxed) + entry.padded_len();
        end <= HEAP_BYTES && storage.extend(&self.heap, end)
    }

    fn publish(
        &self,
        storage: &Storage,
        index: &CatalogIndex,
        id: u16,
        entry: Entry<'_>,
    ) -> Option<u16> {
        let room = entry.padded_len();
        let take = |used| (used + room <= HEAP_BYTES).then_some(used + room);
        let offset = self.heap_used.fetch_update(Relaxed, Relaxed, take).ok()?;
        storage.extend(&self.heap, offset + room).then_some(())?;
        let mut bytes = entry.bytes();
        for word in &storage.words_from(self.heap.offset + offset)[..room / WORD_BYTES] {
            word.store(
                u64::from_le_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))),
                Relaxed,
            );
        }
        let slot = EntryLocation { offset, len: entry.len() };
        // ORDERING: both pair with the Acquire fence after a reader's load of the same word, so
        // that it sees the entry whole.
        storage.words_from(index.area.offset)[usize::from(id)].store(slot.to_word(), Release);
        storage.words_from(0)[index.count_word].fetch_max(u64::from(id) + 1, Release);
        Some(id)
    }

    fn find_or_insert(&self, key: &Key<'_>, make: impl Fn() -> Option<u16>) -> Option<u16> {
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
    /// Takes an id only once it has storage, or attempts on a full file system would use up all.
    fn next_id(&self, storage: &Storage, has_room: impl Fn(usize) -> bool) -> Option<u16> {
        let has_slot = |id| id < MAX_ENTRIES && storage.extend(&self.area, (id + 1) * WORD_BYTES);
        let take = |id| (has_slot(id) && has_room(id)).then_some(id + 1);
        self.next.fetch_update(Relaxed, Relaxed, take).ok().map(|id| id as u16)
    }
}

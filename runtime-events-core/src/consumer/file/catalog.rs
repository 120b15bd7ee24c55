//! Reads the names and events that a ring file declares.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::geometry::Geometry;
use super::ring::load_all;
use super::ring_file::RingFile;
use crate::atomics::Relaxed;
use crate::format::catalog::{self, Entry, EntryLocation, LABEL_BYTES, MAX_ENTRIES};
use crate::format::file::word;
use crate::format::{WORD_BYTES, switch};
use crate::model::{Declaration, Meaning};

/// Finds the events that share a name. Kept small, since each open file has one.
#[derive(Debug, Default)]
pub(crate) struct NameIndex {
    /// For each switch, the id of its name's first event plus one, or 0.
    first: Vec<u16>,
    further: HashMap<u16, Vec<u16>>,
    /// The ids that were still unpublished at the last update.
    unpublished: Vec<u16>,
    ids_seen: u16,
}

impl NameIndex {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn update(&mut self, file: &RingFile) {
        let count = (file.event_count() as u16).max(self.ids_seen);
        let new = std::mem::replace(&mut self.ids_seen, count)..count;
        for id in std::mem::take(&mut self.unpublished).into_iter().chain(new) {
            let Some(switch) = file.switch_of(id.into()) else {
                self.unpublished.push(id);
                continue;
            };
            self.first.resize(self.first.len().max(usize::from(switch) + 1), 0);
            match &mut self.first[usize::from(switch)] {
                first @ 0 => *first = id + 1,
                _ => self.further.entry(switch).or_default().push(id),
            }
        }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn events_of(&self, switch: u16) -> impl Iterator<Item = usize> {
        let first = self.first.get(usize::from(switch)).and_then(|first| first.checked_sub(1));
        let further = self.further.get(&switch).into_iter().flatten().copied();
        first.into_iter().chain(further).map(usize::from)
    }
}

impl RingFile {
    /// The event that records refer to by `id`.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn event(&self, id: usize) -> Option<Declaration> {
        let Some(regions) = &self.geometry.catalog else { return self.ocaml_event(id) };
        self.entry(regions.event_index, word::EVENT_COUNT, id)
    }

    /// Every published name, with its first declaration.
    pub(crate) fn names(&self) -> impl Iterator<Item = Declaration> {
        self.names_where(|_| true)
    }

    /// Like `names`, for the switches that `is_wanted` selects.
    pub(crate) fn names_where(
        &self,
        is_wanted: impl Fn(u16) -> bool,
    ) -> impl Iterator<Item = Declaration> {
        let count = self.field(word::NAME_COUNT).min(MAX_ENTRIES as u64) as usize;
        (0..count).filter(move |&index| is_wanted(index as u16)).filter_map(|index| {
            self.entry(self.geometry.catalog.as_ref()?.name_index, word::NAME_COUNT, index)
        })
    }

    /// How many event ids have been allocated. The newest may not be published yet.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn event_count(&self) -> usize {
        self.field(word::EVENT_COUNT).min(MAX_ENTRIES as u64) as usize
    }

    /// Every published event.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn events(&self) -> Vec<Declaration> {
        if self.is_ocaml() {
            return (0..MAX_ENTRIES).map_while(|id| self.ocaml_event(id)).collect();
        }
        // Entries that overlap could otherwise add up to many times the heap.
        let mut budget = catalog::HEAP_BYTES;
        let events = (0..self.event_count()).filter_map(|id| self.event(id));
        let fits = |event: &Declaration| {
            budget.checked_sub(event.schema.len()).map(|left| budget = left).is_some()
        };
        events.take_while(fits).collect()
    }

    /// The switch bytes. Empty for OCaml's files.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn switches(&self) -> &[AtomicU8] {
        let bytes = self.geometry.catalog.as_ref().map(|regions| regions.switch_bytes.clone());
        bytes.and_then(|bytes| self.mapping.switches(bytes)).unwrap_or_default()
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_enabled(&self, declaration: &Declaration) -> Option<bool> {
        let byte = self.switches().get(usize::from(declaration.switch))?;
        Some(byte.load(Relaxed) & switch::DISABLED == 0)
    }

    /// The switch of a published event, which it shares with the other events of its name.
    #[cfg_attr(on_demand, inline)]
    fn switch_of(&self, id: usize) -> Option<u16> {
        let index = self.geometry.catalog.as_ref()?.event_index;
        let (words, _) = self.entry_words(index, word::EVENT_COUNT, id)?;
        load_all(words).next().map(|first| (first >> 16) as u16)
    }

    /// Drops the catalog's pages from resident memory. They add up over many processes.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn release_catalog(&self) {
        let Geometry { ring_data, ring_count, ring_words, .. } = self.geometry;
        self.mapping.release_from((ring_data + ring_count * ring_words) * WORD_BYTES);
    }

    /// The words of an entry, and its length in bytes.
    #[cfg_attr(on_demand, inline)]
    fn entry_words(
        &self,
        index: usize,
        count_word: usize,
        id: usize,
    ) -> Option<(&[AtomicU64], usize)> {
        if id >= MAX_ENTRIES || id as u64 >= self.field(count_word) {
            return None;
        }
        let slot = EntryLocation::from_word(self.published(index + id))?;
        let heap = &self.words()[self.geometry.catalog.as_ref()?.heap.clone()];
        // Further bytes are reserved for later releases.
        let len = slot.len.min(catalog::MAX_ENTRY_BYTES);
        Some((heap.get(slot.offset / WORD_BYTES..)?.get(..len.div_ceil(WORD_BYTES))?, len))
    }

    #[cfg_attr(on_demand, inline)]
    fn entry(&self, index: usize, count_word: usize, id: usize) -> Option<Declaration> {
        let (words, len) = self.entry_words(index, count_word, id)?;
        let bytes: Vec<_> = load_all(words).map(u64::to_le_bytes).collect();
        let entry =
            Entry::parse(&bytes.as_flattened()[..len]).filter(|entry| !entry.name.is_empty())?;
        Some(Declaration {
            name: entry.name.to_owned(),
            kind: Some(entry.kind),
            switch: entry.switch,
            file: crate::text::prefix(entry.file, catalog::MAX_FILE_BYTES).to_owned(),
            line: entry.line,
            module: entry.module.to_owned(),
            meaning: Meaning::new(entry.notes),
            schema: entry.schema.into(),
            other_schemas: Vec::new(),
        })
    }

    /// OCaml's name table holds only names, and OCaml 5.0 has no table.
    #[cfg_attr(on_demand, inline)]
    fn ocaml_event(&self, id: usize) -> Option<Declaration> {
        const LABEL_WORDS: usize = LABEL_BYTES / WORD_BYTES;
        let table = usize::try_from(self.published(word::NAME_TABLE_OFFSET)).ok()? / WORD_BYTES;
        let label = table + id * LABEL_WORDS;
        let name = (table != 0).then(|| self.text(label..label + LABEL_WORDS))?;
        (!name.is_empty()).then(|| Declaration::named(name))
    }
}

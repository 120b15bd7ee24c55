//! Reads the names and events that a ring file declares.

use std::sync::atomic::AtomicU8;

use super::ring::load_all;
use super::ring_file::RingFile;
use crate::format::catalog::{self, Entry, EntryLocation, LABEL_BYTES, MAX_ENTRIES};
use crate::format::file::word;
use crate::format::{WORD_BYTES, switch};
use crate::model::Declaration;
use crate::sys::atomics::Relaxed;

/// Enough for the longest name, path and schema. Further bytes are reserved for later releases.
const MAX_ENTRY_BYTES: usize = catalog::MAX_SCHEMA_BYTES + 512;

impl RingFile {
    /// The event that records refer to by `id`.
    pub(crate) fn event(&self, id: usize) -> Option<Declaration> {
        let Some(regions) = &self.geometry.catalog else { return self.ocaml_event(id) };
        self.entry(regions.event_index, word::EVENT_COUNT, id)
    }

    /// Every published name, with its first declaration.
    pub(crate) fn names(&self) -> impl Iterator<Item = Declaration> {
        let count = self.field(word::NAME_COUNT).min(MAX_ENTRIES as u64) as usize;
        (0..count).filter_map(|index| {
            self.entry(self.geometry.catalog.as_ref()?.name_index, word::NAME_COUNT, index)
        })
    }

    /// How many event ids have been allocated. The newest may not be published yet.
    pub(crate) fn event_count(&self) -> usize {
        self.field(word::EVENT_COUNT).min(MAX_ENTRIES as u64) as usize
    }

    /// Every published event.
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
    pub(crate) fn switches(&self) -> &[AtomicU8] {
        let bytes = self.geometry.catalog.as_ref().map(|regions| regions.switch_bytes.clone());
        bytes.and_then(|bytes| self.mapping.switches(bytes)).unwrap_or_default()
    }

    pub(crate) fn is_enabled(&self, declaration: &Declaration) -> Option<bool> {
        let byte = self.switches().get(usize::from(declaration.switch))?;
        Some(byte.load(Relaxed) & switch::DISABLED == 0)
    }

    fn entry(&self, index: usize, count_word: usize, id: usize) -> Option<Declaration> {
        if id >= MAX_ENTRIES || id as u64 >= self.field(count_word) {
            return None;
        }
        let slot = EntryLocation::from_word(self.published(index + id))?;
        let heap = &self.words()[self.geometry.catalog.as_ref()?.heap.clone()];
        let len = slot.len.min(MAX_ENTRY_BYTES);
        let words = heap.get(slot.offset / WORD_BYTES..)?.get(..len.div_ceil(WORD_BYTES))?;
        let bytes: Vec<u8> = load_all(words).flat_map(u64::to_le_bytes).take(len).collect();
        let entry = Entry::parse(&bytes).filter(|entry| !entry.name.is_empty())?;
        Some(Declaration {
            name: entry.name.to_owned(),
            kind: Some(entry.kind),
            switch: entry.switch,
            file: crate::text::prefix(entry.file, catalog::MAX_FILE_BYTES).to_owned(),
            line: entry.line,
            schema: entry.schema.into(),
            other_schemas: Vec::new(),
        })
    }

    /// OCaml's name table holds only names, and OCaml 5.0 has no table.
    fn ocaml_event(&self, id: usize) -> Option<Declaration> {
        const LABEL_WORDS: usize = LABEL_BYTES / WORD_BYTES;
        let table = usize::try_from(self.published(word::NAME_TABLE_OFFSET)).ok()? / WORD_BYTES;
        let label = table + id * LABEL_WORDS;
        let name = (table != 0).then(|| self.text(label..label + LABEL_WORDS))?;
        (!name.is_empty()).then(|| Declaration::named(name))
    }
}

//! The catalog: names, which own the switches, and events, whose ids appear in records.
//!
//! Each has an index, with one word per entry, that points into a shared, append-only heap. An
//! entry is complete before its index word is set, and the index word is set before any record uses
//! the id. Racing threads may publish the same entry twice.

use super::WORD_BYTES;

/// The most names, and the most events, in a file.
pub(crate) const MAX_ENTRIES: usize = 8192;
/// The size of a NUL-padded entry in OCaml's name table.
pub(crate) const LABEL_BYTES: usize = 128;
/// The longest name of an event.
pub const MAX_NAME_BYTES: usize = LABEL_BYTES - 1;
pub(crate) const MAX_FILE_BYTES: usize = 255;
pub(crate) const MAX_MODULE_BYTES: usize = 255;
pub(crate) const MAX_SCHEMA_BYTES: usize = 8192;
pub(crate) const MAX_UNIT_BYTES: usize = 32;
pub(crate) const MAX_DOC_BYTES: usize = 512;
pub(crate) const HEAP_BYTES: usize = 8 << 20;
/// The size of the part of an entry that precedes its name.
const FIXED_BYTES: usize = 12;
/// The size of the flags and the two lengths that precede a unit.
const NOTES_FIXED_BYTES: usize = 4;
/// The size of the longest entry.
pub(crate) const MAX_ENTRY_BYTES: usize = FIXED_BYTES
    + MAX_NAME_BYTES
    + MAX_FILE_BYTES
    + MAX_SCHEMA_BYTES
    + (1 + MAX_MODULE_BYTES)
    + (NOTES_FIXED_BYTES + MAX_UNIT_BYTES + MAX_DOC_BYTES);

/// The bits of [`Notes::flags`].
pub(crate) mod option {
    pub(crate) const ID: u8 = 1;
    pub(crate) const DISABLED: u8 = 2;
}

/// What the records of an event carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum EventKind {
    /// No payload.
    Unit = 0,
    /// One integer of up to 64 bits.
    Int = 1,
    /// A begin, with or without fields, and an end.
    Span = 2,
    /// Any other payload.
    Custom = 3,
}

impl EventKind {
    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        [Self::Unit, Self::Int, Self::Span, Self::Custom].get(usize::from(byte)).copied()
    }
}

/// An entry's location in the heap. Its index word is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryLocation {
    /// A multiple of the word size.
    pub(crate) offset: usize,
    pub(crate) len: usize,
}

impl EntryLocation {
    pub(crate) fn to_word(self) -> u64 {
        (self.len as u64) << 32 | self.offset as u64
    }

    pub(crate) fn from_word(word: u64) -> Option<Self> {
        (word != 0).then_some(Self { offset: word as u32 as usize, len: (word >> 32) as usize })
    }
}

/// A name or an event. A name's entry has no schema, and describes its first declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry<'a> {
    pub(crate) kind: EventKind,
    /// The index of the name, which is also the index of its switch byte.
    pub(crate) switch: u16,
    pub(crate) name: &'a str,
    pub(crate) file: &'a str,
    pub(crate) line: u32,
    /// Empty if there is no payload.
    pub(crate) schema: &'a [u8],
    /// The module of a `tracing` span's callsite. Empty for every other event.
    pub(crate) module: &'a str,
    pub(crate) notes: Notes<'a>,
}

/// What a declaration says besides its name and type. An entry ends early if there is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Notes<'a> {
    pub(crate) flags: u8,
    pub(crate) unit: &'a str,
    pub(crate) doc: &'a str,
}

impl<'a> Notes<'a> {
    pub(crate) fn is_disabled(&self) -> bool {
        self.flags & option::DISABLED != 0
    }

    /// The same flags, with no text.
    pub(crate) fn flags_only(&self) -> Notes<'static> {
        Notes { flags: self.flags, unit: "", doc: "" }
    }

    fn len(&self) -> usize {
        let len = NOTES_FIXED_BYTES + self.unit.len() + self.doc.len();
        if *self == Self::default() { 0 } else { len }
    }

    fn bytes(&self) -> impl Iterator<Item = u8> + use<'a> {
        [self.flags, self.unit.len() as u8]
            .into_iter()
            .chain((self.doc.len() as u16).to_le_bytes())
            .chain(self.unit.bytes())
            .chain(self.doc.bytes())
            .take(self.len())
    }

    #[cfg_attr(on_demand, inline)]
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&[flags, unit_len, low, high], rest) = bytes.split_first_chunk()?;
        let (unit, rest) = rest.split_at_checked(unit_len.into())?;
        let doc = rest.get(..u16::from_le_bytes([low, high]).into())?;
        let text = |bytes| std::str::from_utf8(bytes).unwrap_or_default();
        Some(Self { flags, unit: text(unit), doc: text(doc) })
    }
}

impl<'a> Entry<'a> {
    pub(crate) fn len(&self) -> usize {
        let rest = usize::from(self.has_module_length()) + self.module.len() + self.notes.len();
        FIXED_BYTES + self.name.len() + self.file.len() + self.schema.len() + rest
    }

    fn has_module_length(&self) -> bool {
        self.module.len() + self.notes.len() > 0
    }

    /// What tells apart the callsites of `tracing` spans that have the same name.
    pub(crate) fn callsite(&self) -> Option<(&'a str, u32)> {
        (!self.module.is_empty()).then_some((self.module, self.line))
    }

    /// The space that the entry occupies in the heap.
    pub(crate) fn padded_len(&self) -> usize {
        self.len().next_multiple_of(WORD_BYTES)
    }

    /// Encodes the entry. Its fields must be within the limits above.
    pub(crate) fn bytes(&self) -> impl Iterator<Item = u8> + use<'a> {
        [self.kind as u8, self.name.len() as u8]
            .into_iter()
            .chain(self.switch.to_le_bytes())
            .chain(self.line.to_le_bytes())
            .chain((self.file.len() as u16).to_le_bytes())
            .chain((self.schema.len() as u16).to_le_bytes())
            .chain(self.name.bytes())
            .chain(self.file.bytes())
            .chain(self.schema.iter().copied())
            .chain(self.has_module_length().then_some(self.module.len() as u8))
            .chain(self.module.bytes())
            .chain(self.notes.bytes())
    }

    /// Ignores any bytes after the notes, which are reserved for later releases.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (fixed, rest) = bytes.split_first_chunk::<FIXED_BYTES>()?;
        let short_at = |at: usize| u16::from_le_bytes([fixed[at], fixed[at + 1]]);
        let (name, rest) = rest.split_at_checked(fixed[1].into())?;
        let (file, rest) = rest.split_at_checked(short_at(8).into())?;
        let (schema, rest) = rest.split_at_checked(short_at(10).into())?;
        let module = rest.split_first().and_then(|(&len, rest)| rest.split_at_checked(len.into()));
        let (module, rest) = module.unwrap_or_default();
        Some(Self {
            kind: EventKind::from_byte(fixed[0])?,
            switch: short_at(2),
            name: std::str::from_utf8(name).ok()?,
            file: std::str::from_utf8(file).ok()?,
            line: u32::from_le_bytes([fixed[4], fixed[5], fixed[6], fixed[7]]),
            schema,
            module: std::str::from_utf8(module).ok()?,
            notes: Notes::parse(rest).unwrap_or_default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_reads_back_with_any_of_its_optional_parts_and_without_cut_notes() {
        let full = Notes { flags: option::ID, unit: "ms", doc: "Époque." };
        for module in ["", "app::db"] {
            for notes in [Notes::default(), full.flags_only(), Notes { flags: 0, ..full }, full] {
                let (kind, name, file, schema) = (EventKind::Int, "a", "a.rs", &[4][..]);
                let entry = Entry { kind, switch: 3, name, file, line: 9, schema, module, notes };
                let bytes = Vec::from_iter(entry.bytes());
                assert_eq!((bytes.len(), Entry::parse(&bytes)), (entry.len(), Some(entry)));
                if notes != Notes::default() {
                    let cut = Entry::parse(&bytes[..bytes.len() - 1]);
                    assert_eq!(cut, Some(Entry { notes: Notes::default(), ..entry }));
                }
            }
        }
    }
}

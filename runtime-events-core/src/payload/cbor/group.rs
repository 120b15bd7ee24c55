//! Writes arrays and maps. They end at a break, so their length need not be known, and they can be
//! cut after any item.

use super::writer::{Checkpoint, Failure, Writer, Written};
use super::{ARRAY, BREAK, MAP, MAX_DEPTH, UNTIL_BREAK};
use crate::text::FixedText;

/// How many items are passed over, once there is no room, before the value gets an error.
const MAX_SKIPPED_ITEMS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Container {
    Sequence,
    Map,
    /// Never loses an item, so that a shortened value still has its type.
    Tuple,
    /// Never loses a field.
    Struct,
}

impl<'e, 'a> Writer<'e, 'a> {
    /// Begins an array or a map, as the fields of `variant` if there is one.
    pub(crate) fn open(
        &mut self,
        container: Container,
        variant: Option<&str>,
    ) -> Group<'_, 'e, 'a> {
        if let Some(name) = variant {
            self.variant(name);
        }
        let levels = 1 + usize::from(variant.is_some());
        let is_map = matches!(container, Container::Map | Container::Struct);
        self.out.put(&[if is_map { MAP } else { ARRAY } | UNTIL_BREAK]);
        self.out.overflowed |= self.depth + levels > MAX_DEPTH;
        let can_cut = matches!(container, Container::Sequence | Container::Map);
        let share = self.out.share.filter(|_| can_cut && !self.out.overflowed);
        let start = self.checkpoint();
        if let Some(share) = share {
            self.out.buffer.narrow(share);
        }
        Group { writer: self, levels, share, start, key: None, is_cut: false, is_full: false }
    }

    pub(crate) fn sequence<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        write: impl Fn(&T, &mut Self) -> Written,
    ) -> Written {
        let mut group = self.open(Container::Sequence, None);
        for item in items {
            group.item(|writer| write(&item, writer))?;
            if group.is_full() {
                break;
            }
        }
        group.close()
    }

    pub(crate) fn map<K, V>(
        &mut self,
        entries: impl IntoIterator<Item = (K, V)>,
        write_key: impl Fn(&K, &mut Self) -> Written,
        write_value: impl Fn(&V, &mut Self) -> Written,
    ) -> Written {
        let mut group = self.open(Container::Map, None);
        for (key, value) in entries {
            group.key(|writer| write_key(&key, writer))?;
            group.item(|writer| write_value(&value, writer))?;
            if group.is_full() {
                break;
            }
        }
        group.close()
    }
}

/// An open array or map.
pub(crate) struct Group<'w, 'e, 'a> {
    writer: &'w mut Writer<'e, 'a>,
    levels: usize,
    /// While shortening a sequence or a map: the most bytes that its items may take.
    share: Option<usize>,
    start: Checkpoint,
    /// Where the entry began, between its key and its value.
    key: Option<Checkpoint>,
    is_cut: bool,
    is_full: bool,
}

impl<'e, 'a> Group<'_, 'e, 'a> {
    /// Whether all further items will be left out.
    #[inline]
    fn is_full(&self) -> bool {
        self.is_full || self.writer.out.overflowed
    }

    pub(crate) fn field(
        &mut self,
        name: &str,
        write: impl Fn(&mut Writer<'e, 'a>) -> Written,
    ) -> Written {
        self.key(|writer| {
            writer.name(name);
            Ok(())
        })?;
        self.item(write)
    }

    /// Writes the key of the next item. A key is never shortened.
    pub(crate) fn key(&mut self, write: impl Fn(&mut Writer<'e, 'a>) -> Written) -> Written {
        if self.is_full() {
            return Ok(());
        }
        let start = self.writer.checkpoint();
        if self.attempt(None, start, &write)? {
            self.key = Some(start);
        } else {
            self.cut_at(start);
        }
        Ok(())
    }

    /// Writes an item, or the value of the last key.
    pub(crate) fn item(&mut self, write: impl Fn(&mut Writer<'e, 'a>) -> Written) -> Written {
        if self.is_full() {
            return self.skip();
        }
        if let Some(share) = self.share {
            return self.item_within(share, &write);
        }
        let start = self.key.take().unwrap_or_else(|| self.writer.checkpoint());
        self.attempt(start.share, start, write).map(drop)
    }

    /// A sequence keeps its first whole items or, if none fits, a shortened first item. A map may be
    /// a flattened struct or a JSON object, so it shortens any value and goes on to the next entry.
    #[cold]
    fn item_within(
        &mut self,
        share: usize,
        write: &dyn Fn(&mut Writer<'e, 'a>) -> Written,
    ) -> Written {
        let (key, item) = (self.key.take(), self.writer.checkpoint());
        let start = key.unwrap_or(item);
        if self.attempt(None, start, write)? {
            return Ok(());
        }
        if share > 0 && (key.is_some() || item.len == self.start.len) {
            // The item's own strings and sequences divide the share: assume one, then several.
            for inner in [share / 2, share / 8] {
                self.writer.rewind(item);
                if self.attempt(Some(inner), start, write)? {
                    (self.is_cut, self.is_full) = (true, key.is_none());
                    return Ok(());
                }
            }
        }
        self.cut_at(start);
        Ok(())
    }

    pub(crate) fn close(self) -> Written {
        if self.share.is_some() {
            self.writer.restore_shares(self.start);
            if self.is_cut {
                self.writer.out.note_shortened(self.writer.out.buffer.len() - self.start.len);
            }
        }
        self.writer.out.put(&[BREAK]);
        Ok(())
    }

    /// Runs `write` with `share`, and returns whether it fitted. A failure leaves nothing after
    /// `start`, so the bytes stay valid even if the caller ignores it.
    fn attempt(
        &mut self,
        share: Option<usize>,
        start: Checkpoint,
        write: impl FnOnce(&mut Writer<'e, 'a>) -> Written,
    ) -> Result<bool, Failure> {
        self.writer.out.share = share;
        self.writer.nested(self.levels, write).inspect_err(|_| self.writer.rewind(start))?;
        self.writer.out.share = start.share;
        Ok(!self.writer.out.overflowed)
    }

    /// Leaves out everything from `start`, if this group is being shortened.
    fn cut_at(&mut self, start: Checkpoint) {
        if self.share.is_some() {
            self.writer.rewind(start);
            (self.is_cut, self.is_full) = (true, true);
        }
    }

    fn skip(&mut self) -> Written {
        self.writer.skipped_items += 1;
        if self.writer.skipped_items > MAX_SKIPPED_ITEMS {
            return Err(Failure(FixedText::shortened("it has too many items")));
        }
        Ok(())
    }
}

//! What an [`EventPayload`] writes to, and how text and sequences give way when room runs out.

use std::{fmt, io};

use super::EventPayload;
use super::buffer::Buffer;
use super::formatted::{MAX_DISCARDED_BYTES, format_into};
use super::texts::{Texts, whole_characters};
use crate::format::schema::{MAX_VALUE_DEPTH, has_wide_index};

/// Bytes of the count before text, a sequence, a map or nested opaque bytes.
const COUNT_BYTES: usize = 2;

/// Where [`EventPayload::encode`] writes: a buffer on the emitting thread's stack.
///
/// Writing never fails. A payload that outgrows the buffer is shortened or left out.
pub struct Encoder<'a> {
    pub(super) buffer: Buffer<'a>,
    /// Something did not fit, so the bytes are of no use.
    pub(super) overflowed: bool,
    /// While shortening: the most bytes that each text or sequence may take.
    share: Option<usize>,
    /// How many texts and sequences were held to their share.
    pub(super) shortened: usize,
    /// The bytes of those shares that went unused, because items and characters come whole.
    pub(super) slack: usize,
    pub(super) depth: usize,
    /// The payload is one opaque value.
    pub(super) bare: bool,
    pub(super) texts: Option<&'a mut Texts<'a>>,
    /// A value was to be formatted and there were no `texts`, so encoding has to start over.
    pub(super) lacks_texts: bool,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(super) fn new(buffer: Buffer<'a>, depth: usize, bare: bool) -> Self {
        Self {
            buffer,
            overflowed: false,
            share: None,
            shortened: 0,
            slack: 0,
            depth,
            bare,
            texts: None,
            lacks_texts: false,
        }
    }

    /// Writes the bytes of a [`Type::opaque`](super::Type::opaque). Call it once for each value.
    ///
    /// Opaque bytes are never shortened: if they do not fit, or `write` fails, they are left out
    /// with the payload or sequence item that holds them.
    pub fn opaque(&mut self, write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) {
        let start = (!self.bare).then(|| self.open_count());
        self.overflowed |= write(&mut Sink { out: self, discarded: 0 }).is_err();
        if let Some(start) = start {
            self.close_count(start, self.buffer.len() - start);
        }
    }

    /// Writes which variant of an enum follows.
    #[doc(hidden)]
    #[inline]
    pub fn __variant(&mut self, index: u16, variants: usize) {
        if has_wide_index(variants) { index.encode(self) } else { (index as u8).encode(self) }
    }

    #[inline(always)]
    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.overflowed |= !self.buffer.push(bytes);
    }

    /// Discards what was written, to try again with a `share` for each text and sequence.
    pub(super) fn restart(&mut self, share: usize) {
        self.buffer.truncate(0);
        self.with_texts(Texts::rewind);
        (self.overflowed, self.share, self.shortened, self.slack) = (false, Some(share), 0, 0);
    }

    #[inline]
    fn with_texts(&mut self, action: impl FnOnce(&mut Texts<'a>)) {
        if let Some(texts) = &mut self.texts {
            action(texts);
        }
    }

    /// Notes that a text or sequence was cut off after `kept` bytes.
    #[cold]
    fn note_shortened(&mut self, kept: usize) {
        self.shortened += 1;
        self.slack += self.share.unwrap_or(0).saturating_sub(kept);
    }

    #[inline]
    fn open_count(&mut self) -> usize {
        self.put(&[0; COUNT_BYTES]);
        self.buffer.len()
    }

    #[inline]
    fn close_count(&mut self, start: usize, count: usize) {
        if !self.overflowed {
            let slot = &mut self.buffer.written()[start - COUNT_BYTES..start];
            slot.copy_from_slice(&(count as u16).to_le_bytes());
        }
    }

    #[inline]
    pub(super) fn text(&mut self, text: &str) {
        let kept = self.share.map_or(text, |share| crate::text::prefix(text, share));
        self.counted(kept.as_bytes(), text.len());
    }

    /// Writes UTF-8 that was formatted earlier, and may have lost its end then.
    fn kept_text(&mut self, text: &[u8], is_cut: bool) {
        let kept = self.share.map_or(text.len(), |share| whole_characters(text, share));
        self.counted(&text[..kept], text.len() + usize::from(is_cut));
    }

    #[inline]
    fn counted(&mut self, kept: &[u8], whole_len: usize) {
        if kept.len() < whole_len {
            self.note_shortened(kept.len());
        }
        self.put(&(kept.len() as u16).to_le_bytes());
        self.put(kept);
    }

    /// Writes what `text` formats to. If formatting fails, the text so far stands.
    pub(crate) fn formatted(&mut self, text: fmt::Arguments<'_>) {
        // An overflow skips other values too, after which `texts` would be out of step.
        if self.overflowed {
            return;
        }
        let Some(texts) = self.texts.take() else {
            (self.lacks_texts, self.overflowed) = (true, true);
            return;
        };
        match texts.next(text) {
            Some((kept, is_cut)) => self.kept_text(kept, is_cut),
            None => self.formatted_in_place(text),
        }
        self.texts = Some(texts);
    }

    fn formatted_in_place(&mut self, text: fmt::Arguments<'_>) {
        let start = self.open_count();
        if self.overflowed {
            return;
        }
        let (share, mut is_cut) = (self.share.unwrap_or(usize::MAX), false);
        format_into(text, |piece| {
            let kept = crate::text::prefix(piece, share - (self.buffer.len() - start));
            self.put(kept.as_bytes());
            is_cut = kept.len() < piece.len();
            !is_cut && !self.overflowed
        });
        if is_cut {
            self.note_shortened(self.buffer.len() - start);
        }
        self.close_count(start, self.buffer.len() - start);
    }

    /// Runs `encode` that many `levels` further down, unless that is too deep or already in vain.
    #[inline]
    pub(super) fn nested(&mut self, levels: usize, encode: impl FnOnce(&mut Self)) {
        self.depth += levels;
        self.overflowed |= self.depth > MAX_VALUE_DEPTH;
        if !self.overflowed {
            encode(self);
        }
        self.depth -= levels;
    }

    /// Writes an item of a sequence, map or array. It takes at least a byte, so that a reader's work
    /// is bounded by the payload's size.
    #[inline]
    pub(super) fn item(&mut self, encode: impl FnOnce(&mut Self)) {
        let start = self.buffer.len();
        encode(self);
        if self.buffer.len() == start {
            self.put(&[0]);
        }
    }

    #[inline]
    pub(super) fn slice<T: EventPayload>(&mut self, items: &[T]) {
        match T::__as_bytes(items) {
            Some(bytes) => {
                let kept = self.share.and_then(|share| bytes.get(..share)).unwrap_or(bytes);
                self.counted(kept, bytes.len());
            }
            None => self.sequence(T::TYPE.levels, items, T::encode),
        }
    }

    /// Writes a count and the items, each of which nests `levels` deep.
    #[inline]
    pub(super) fn sequence<I: Copy>(
        &mut self,
        levels: usize,
        items: impl IntoIterator<Item = I>,
        encode: impl Fn(I, &mut Self),
    ) {
        let start = self.open_count();
        if self.overflowed {
            return;
        }
        let encode =
            |item, out: &mut Self| out.nested(levels, |out| out.item(|out| encode(item, out)));
        self.with_texts(|texts| texts.open_sequences += 1);
        let count = match self.share {
            Some(share) => self.items_within(share, items, encode),
            None => {
                let written = items.into_iter().take_while(|&item| {
                    encode(item, self);
                    !self.overflowed
                });
                written.count()
            }
        };
        self.with_texts(|texts| texts.open_sequences -= 1);
        self.close_count(start, count);
    }

    /// Writes as many whole items as fit in `share` bytes; if none does, the first, shortened.
    #[cold]
    fn items_within<I: Copy>(
        &mut self,
        share: usize,
        items: impl IntoIterator<Item = I>,
        encode: impl Fn(I, &mut Self),
    ) -> usize {
        let (start, limit) = (self.buffer.len(), self.buffer.narrow(share));
        let before = (self.shortened, self.slack);
        let attempt = |out: &mut Self, item, share| {
            let start = out.buffer.len();
            out.share = share;
            encode(item, out);
            let fits = !std::mem::take(&mut out.overflowed);
            if !fits {
                out.buffer.truncate(start);
            }
            fits
        };
        let (mut count, mut is_cut) = (0, false);
        for item in items {
            is_cut = !attempt(self, item, None);
            // The item's own texts and sequences have to divide the share: try for one, then several.
            let mut inner_shares =
                [share / 2, share / 8].into_iter().filter(|_| count == 0 && share > 0);
            count +=
                usize::from(!is_cut || inner_shares.any(|inner| attempt(self, item, Some(inner))));
            if is_cut {
                break;
            }
        }
        (self.share, (self.shortened, self.slack)) = (Some(share), before);
        if is_cut {
            self.note_shortened(self.buffer.len() - start);
        }
        self.buffer.widen(limit);
        count
    }
}

impl fmt::Debug for Encoder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder").field("len", &self.buffer.len()).finish_non_exhaustive()
    }
}

/// Hides a full record from the writer, as [`format_into`] does.
struct Sink<'e, 'a> {
    out: &'e mut Encoder<'a>,
    discarded: usize,
}

impl io::Write for Sink<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.out.overflowed {
            self.out.put(bytes);
        } else if self.discarded > MAX_DISCARDED_BYTES {
            return Err(io::ErrorKind::WriteZero.into());
        } else {
            self.discarded += bytes.len();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

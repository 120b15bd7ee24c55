//! The output of [`EventPayload::encode`], and how it shortens strings and sequences to fit.

use std::{fmt, io};

use super::EventPayload;
use super::buffer::Buffer;
use super::format_cache::{FormatCache, MAX_DISCARDED_BYTES, floor_char_boundary, format_into};
use crate::format::schema::{MAX_VALUE_DEPTH, has_wide_index};

/// The size of the count that precedes a string, a sequence, a map or nested opaque bytes.
const COUNT_BYTES: usize = 2;

/// The output of [`EventPayload::encode`]: a buffer on the emitting thread's stack.
///
/// Writing never fails. A payload that is too large for the buffer is shortened or omitted.
pub struct Encoder<'a> {
    pub(crate) buffer: Buffer<'a>,
    /// Whether a write did not fit, which makes the buffer's contents invalid.
    pub(crate) overflowed: bool,
    /// While shortening: the most bytes that each string or sequence may take.
    pub(crate) share: Option<usize>,
    /// How many strings and sequences were cut to their share.
    pub(crate) shortened: usize,
    /// The bytes of those shares that went unused, because items and characters are never split.
    pub(crate) slack: usize,
    pub(crate) depth: usize,
    /// Whether the whole payload is one opaque value, and so has no length prefix.
    pub(crate) bare: bool,
    pub(crate) cache: Option<&'a mut FormatCache<'a>>,
    /// Whether a value had to be formatted while `cache` was `None`, so encoding must start over.
    pub(crate) needs_cache: bool,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub(crate) fn new(buffer: Buffer<'a>, depth: usize, bare: bool) -> Self {
        Self {
            buffer,
            overflowed: false,
            share: None,
            shortened: 0,
            slack: 0,
            depth,
            bare,
            cache: None,
            needs_cache: false,
        }
    }

    /// Writes the bytes of a [`Type::opaque`](super::Type::opaque). Call it once for each value.
    ///
    /// Opaque bytes are never shortened. If they do not fit, or `write` fails, the whole payload or
    /// sequence item that contains them is omitted.
    pub fn opaque(&mut self, write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) {
        let start = (!self.bare).then(|| self.open_count());
        self.overflowed |= write(&mut OpaqueWriter { out: self, discarded: 0 }).is_err();
        if let Some(start) = start {
            self.close_count(start, self.buffer.len() - start);
        }
    }

    /// Writes an enum's variant index.
    #[doc(hidden)]
    #[inline]
    pub fn __variant(&mut self, index: u16, variants: usize) {
        if has_wide_index(variants) { index.encode(self) } else { (index as u8).encode(self) }
    }

    #[inline(always)]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.overflowed |= !self.buffer.push(bytes);
    }

    /// Discards what was written, to try again with a `share` for each string and sequence.
    pub(crate) fn restart(&mut self, share: usize) {
        if let Some(cache) = &mut self.cache {
            cache.rewind(&mut self.buffer);
        }
        self.buffer.truncate(0);
        self.overflowed = false;
        self.share = Some(share);
        self.shortened = 0;
        self.slack = 0;
    }

    #[inline]
    fn with_cache(&mut self, action: impl FnOnce(&mut FormatCache<'a>)) {
        if let Some(cache) = &mut self.cache {
            action(cache);
        }
    }

    /// Records that a string or sequence was cut after `kept` bytes.
    #[cold]
    pub(crate) fn note_shortened(&mut self, kept: usize) {
        self.shortened += 1;
        self.slack += self.share.unwrap_or(0).saturating_sub(kept);
    }

    #[inline]
    pub(crate) fn open_count(&mut self) -> usize {
        self.put(&[0; COUNT_BYTES]);
        self.buffer.len()
    }

    #[inline]
    pub(crate) fn close_count(&mut self, start: usize, count: usize) {
        if !self.overflowed {
            let slot = &mut self.buffer.written()[start - COUNT_BYTES..start];
            slot.copy_from_slice(&(count as u16).to_le_bytes());
        }
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) {
        let kept = self.share.map_or(text, |share| crate::text::prefix(text, share));
        self.length_prefixed(kept.as_bytes(), text.len());
    }

    /// Writes UTF-8 from the format cache. `is_cut` means that the cache has already truncated it.
    fn cached_text(&mut self, text: &[u8], is_cut: bool) {
        let kept = self.share.map_or(text.len(), |share| floor_char_boundary(text, share));
        self.length_prefixed(&text[..kept], text.len() + usize::from(is_cut));
    }

    #[inline]
    fn length_prefixed(&mut self, kept: &[u8], whole_len: usize) {
        if kept.len() < whole_len {
            self.note_shortened(kept.len());
        }
        self.put(&(kept.len() as u16).to_le_bytes());
        self.put(kept);
    }

    /// Writes the formatted `text`. If formatting fails, the output so far is kept.
    pub(crate) fn formatted(&mut self, text: fmt::Arguments<'_>) {
        let cache = self.cache.as_mut().filter(|cache| !self.overflowed && cache.is_first_round());
        let Some(cache) = cache else { return self.formatted_slowly(text) };
        let start = self.buffer.len() + COUNT_BYTES;
        self.overflowed = !(self.buffer.push(&[0; COUNT_BYTES])
            && cache.format_in_payload(&mut self.buffer, text));
        self.close_count(start, self.buffer.len().wrapping_sub(start));
    }

    #[cold]
    fn formatted_slowly(&mut self, text: fmt::Arguments<'_>) {
        // After an overflow other values are skipped too, so the cache would get out of step.
        if self.overflowed {
            return;
        }
        let Some(cache) = self.cache.take() else {
            self.needs_cache = true;
            self.overflowed = true;
            return;
        };
        match cache.next(text) {
            Some((kept, is_cut)) => self.cached_text(kept, is_cut),
            None => self.formatted_in_place(text),
        }
        self.cache = Some(cache);
    }

    pub(crate) fn formatted_in_place(&mut self, text: fmt::Arguments<'_>) {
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

    /// Runs `encode` `levels` deeper, unless that is too deep or the buffer has overflowed.
    #[inline]
    pub(crate) fn nested(&mut self, levels: usize, encode: impl FnOnce(&mut Self)) {
        self.depth += levels;
        self.overflowed |= self.depth > MAX_VALUE_DEPTH;
        if !self.overflowed {
            encode(self);
        }
        self.depth -= levels;
    }

    /// Writes an item of a sequence, map or array. An empty item is padded to one byte, so that a
    /// consumer's work is bounded by the payload's size.
    #[inline]
    pub(crate) fn item(&mut self, encode: impl FnOnce(&mut Self)) {
        let start = self.buffer.len();
        encode(self);
        if self.buffer.len() == start {
            self.put(&[0]);
        }
    }

    #[inline]
    pub(crate) fn slice<T: EventPayload>(&mut self, items: &[T]) {
        match T::__as_bytes(items) {
            Some(bytes) => {
                let kept = self.share.and_then(|share| bytes.get(..share)).unwrap_or(bytes);
                self.length_prefixed(kept, bytes.len());
            }
            None => self.sequence(T::TYPE.levels, items, T::encode),
        }
    }

    /// Writes a count and the items, each of which nests `levels` deep.
    #[inline]
    pub(crate) fn sequence<I: Copy>(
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
        self.with_cache(|cache| cache.open_sequences += 1);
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
        self.with_cache(|cache| cache.open_sequences -= 1);
        self.close_count(start, count);
    }

    /// Writes as many whole items as fit in `share` bytes or, if none does, a shortened first item.
    #[cold]
    fn items_within<I: Copy>(
        &mut self,
        share: usize,
        items: impl IntoIterator<Item = I>,
        encode: impl Fn(I, &mut Self),
    ) -> usize {
        let (start, limit) = (self.buffer.len(), self.buffer.narrow(share));
        let (shortened, slack) = (self.shortened, self.slack);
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
            // The item's own strings and sequences divide the share: assume one, then several.
            let mut inner_shares =
                [share / 2, share / 8].into_iter().filter(|_| count == 0 && share > 0);
            count +=
                usize::from(!is_cut || inner_shares.any(|inner| attempt(self, item, Some(inner))));
            if is_cut {
                break;
            }
        }
        self.share = Some(share);
        self.shortened = shortened;
        self.slack = slack;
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

/// Discards writes after an overflow instead of failing them, as [`format_into`] does.
struct OpaqueWriter<'e, 'a> {
    out: &'e mut Encoder<'a>,
    discarded: usize,
}

impl io::Write for OpaqueWriter<'_, '_> {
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

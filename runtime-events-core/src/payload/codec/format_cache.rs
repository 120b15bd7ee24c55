//! Formats each value of a record only once, however many times shortening encodes the record.
//!
//! Some values cannot be formatted twice, such as one that drains an iterator. Most records fit at
//! once, so the first round formats straight into the payload, and the cache is filled from there
//! only if that overflows.

use std::fmt;
use std::mem::MaybeUninit;

use super::buffer::Buffer;
use crate::format::record::MAX_PAYLOAD_BYTES;

/// Values beyond this many are not cached, and are formatted in every round.
const MAX_TEXTS: usize = 64;
/// How much output is discarded before the value that produces it gets a write error.
pub(super) const MAX_DISCARDED_BYTES: usize = 1 << 20;

/// The formatted values of one record, concatenated. Together they are no larger than a payload.
pub(crate) struct FormatCache<'a> {
    bytes: Buffer<'a>,
    lens: [u16; MAX_TEXTS],
    /// Where the texts are in the payload, until the cache is filled.
    starts: [u16; MAX_TEXTS],
    is_filled: bool,
    /// One bit for each text, set if the text was truncated.
    cut: u64,
    count: usize,
    /// The index of the next text in this round of encoding.
    next: usize,
    /// How many sequences the encoder is inside. Texts inside a sequence are not cached, because
    /// the number of items encoded differs between rounds.
    pub(super) open_sequences: usize,
}

impl<'a> FormatCache<'a> {
    #[inline]
    pub(crate) fn new(words: &'a mut [MaybeUninit<u64>]) -> Self {
        Self {
            bytes: Buffer::new(words),
            lens: [0; MAX_TEXTS],
            starts: [0; MAX_TEXTS],
            is_filled: false,
            cut: 0,
            count: 0,
            next: 0,
            open_sequences: 0,
        }
    }

    /// Whether the next text goes to [`Self::format_in_payload`].
    #[inline]
    pub(super) fn is_first_round(&self) -> bool {
        !self.is_filled && self.count < MAX_TEXTS && self.open_sequences == 0
    }

    /// Appends `text` to `payload`. If it does not fit, caches it and returns false.
    #[inline]
    pub(super) fn format_in_payload(
        &mut self,
        payload: &mut Buffer<'_>,
        text: fmt::Arguments<'_>,
    ) -> bool {
        let (index, start) = (self.count % MAX_TEXTS, payload.len());
        self.starts[index] = start as u16;
        self.count += 1;
        format_into(text, |piece| {
            !self.is_filled && payload.push(piece.as_bytes()) || self.overflow(payload, piece)
        });
        if !self.is_filled {
            self.lens[index] = (payload.len() - start) as u16;
        }
        !self.is_filled
    }

    /// Like `append`, for a text that began in the payload.
    #[cold]
    #[inline(never)]
    fn overflow(&mut self, payload: &mut Buffer<'_>, piece: &str) -> bool {
        if !self.is_filled {
            let last = self.count - 1;
            self.lens[last] = payload.len() as u16 - self.starts[last];
            self.fill(payload);
        }
        self.append(piece)
    }

    fn fill(&mut self, payload: &mut Buffer<'_>) {
        self.is_filled = true;
        for (&start, &len) in self.starts.iter().zip(&self.lens).take(self.count) {
            self.bytes.push(&payload.written()[start.into()..][..len.into()]);
        }
    }

    /// Begins another round of encoding, which visits the same texts in the same order. `payload`
    /// is that of the last round.
    pub(super) fn rewind(&mut self, payload: &mut Buffer<'_>) {
        if !self.is_filled {
            self.fill(payload);
        }
        self.next = 0;
    }

    /// Returns the next text, formatting it on the first visit, and whether it was truncated.
    /// Returns `None` if the text cannot be cached.
    pub(super) fn next(&mut self, text: fmt::Arguments<'_>) -> Option<(&[u8], bool)> {
        let index = self.next;
        if !self.is_filled || index == MAX_TEXTS || self.open_sequences > 0 {
            return None;
        }
        self.next += 1;
        if index == self.count {
            self.count += 1;
            format_into(text, |piece| self.append(piece));
        }
        let (start, is_cut) = (self.total(index, usize::MAX), self.is_cut(index));
        Some((&self.bytes.written()[start..][..self.lens[index].into()], is_cut))
    }

    fn is_cut(&self, index: usize) -> bool {
        self.cut & 1 << index != 0
    }

    /// The total length of the first `count` texts, if each were limited to `share` bytes.
    fn total(&self, count: usize, share: usize) -> usize {
        self.lens[..count].iter().map(|&len| share.min(len.into())).sum()
    }

    /// Adds to the last text. Returns whether all of `piece` was kept.
    fn append(&mut self, piece: &str) -> bool {
        let last = self.count - 1;
        let mut kept = piece;
        if piece.len() > self.bytes.remaining() {
            let len = usize::from(self.lens[last]);
            let share = self.largest_share(len + piece.len());
            self.truncate_earlier_texts(share);
            kept = crate::text::prefix(piece, share.saturating_sub(len));
        }
        let is_whole = self.bytes.push(kept.as_bytes()) && kept.len() == piece.len();
        self.lens[last] = (self.bytes.len() - self.total(last, usize::MAX)) as u16;
        self.cut |= u64::from(!is_whole) << last;
        is_whole
    }

    /// The largest share at which all texts fit, if the last one is `wanted` bytes long.
    #[cold]
    fn largest_share(&self, wanted: usize) -> usize {
        let fits =
            |share| self.total(self.count - 1, share) + wanted.min(share) <= MAX_PAYLOAD_BYTES;
        let bits = (0..=MAX_PAYLOAD_BYTES.ilog2()).rev().map(|bit| 1 << bit);
        bits.fold(0, |share, bit| if fits(share | bit) { share | bit } else { share })
    }

    #[cold]
    fn truncate_earlier_texts(&mut self, share: usize) {
        let (mut from, mut to) = (0, 0);
        for index in 0..self.count {
            let (bytes, len) = (self.bytes.written(), usize::from(self.lens[index]));
            let is_last = index + 1 == self.count;
            let kept =
                if is_last { len } else { floor_char_boundary(&bytes[from..][..len], share) };
            bytes.copy_within(from..from + kept, to);
            self.lens[index] = kept as u16;
            self.cut |= u64::from(kept < len) << index;
            from += len;
            to += kept;
        }
        self.bytes.truncate(to);
    }
}

/// Passes the pieces of `text` to `keep` until that returns false, then discards the rest.
///
/// Discarding is not reported as an error: formatting to a `String` never fails, so some impls
/// unwrap. Only a huge or endless value gets an error, which bounds the time that a probe takes.
#[inline]
pub(super) fn format_into(text: fmt::Arguments<'_>, keep: impl FnMut(&str) -> bool) {
    struct PieceWriter<F> {
        keep: F,
        discarded: Option<usize>,
    }

    impl<F: FnMut(&str) -> bool> fmt::Write for PieceWriter<F> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            match &mut self.discarded {
                None => self.discarded = (!(self.keep)(piece)).then_some(0),
                Some(bytes) if *bytes > MAX_DISCARDED_BYTES => return Err(fmt::Error),
                Some(bytes) => *bytes += piece.len(),
            }
            Ok(())
        }
    }

    let _ = fmt::write(&mut PieceWriter { keep, discarded: None }, text);
}

/// The largest character boundary in the UTF-8 `text` that is at most `max_bytes`.
pub(super) fn floor_char_boundary(text: &[u8], max_bytes: usize) -> usize {
    let begins_character = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (0..=max_bytes.min(text.len())).rev().find(begins_character).unwrap_or(0)
}

//! Formats each value of a record once, however often shortening encodes the record.
//!
//! Some values can be formatted only once, such as one that drains an iterator.

use std::fmt;
use std::mem::MaybeUninit;

use super::buffer::Buffer;
use super::formatted::format_into;
use crate::format::record::MAX_PAYLOAD_BYTES;

/// Any further value is formatted each time.
const MAX_TEXTS: usize = 64;

/// The formatted values of one record, end to end. Together they take no more than a payload could.
pub(super) struct Texts<'a> {
    bytes: Buffer<'a>,
    lens: [u16; MAX_TEXTS],
    /// A bit for each text that has lost its end.
    cut: u64,
    count: usize,
    /// Which text this round of encoding comes to next.
    next: usize,
    /// How many sequences the encoder is inside. Their items differ from round to round, so the
    /// texts in them are not kept.
    pub(super) open_sequences: usize,
}

impl<'a> Texts<'a> {
    #[inline]
    pub(super) fn new(words: &'a mut [MaybeUninit<u64>]) -> Self {
        let bytes = Buffer::new(words);
        Self { bytes, lens: [0; MAX_TEXTS], cut: 0, count: 0, next: 0, open_sequences: 0 }
    }

    /// Begins a round of encoding, which comes to the same texts in the same order.
    pub(super) fn rewind(&mut self) {
        self.next = 0;
    }

    /// The next text, formatted now if this is the first time, and whether it has lost its end.
    /// `None` if it cannot be kept.
    pub(super) fn next(&mut self, text: fmt::Arguments<'_>) -> Option<(&[u8], bool)> {
        let index = self.next;
        if index == MAX_TEXTS || self.open_sequences > 0 {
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

    /// The bytes of the first `count` texts, were each held to `share`.
    fn total(&self, count: usize, share: usize) -> usize {
        self.lens[..count].iter().map(|&len| share.min(len.into())).sum()
    }

    /// Adds to the last text. Returns whether all of `piece` was kept.
    fn append(&mut self, piece: &str) -> bool {
        let last = self.count - 1;
        let mut kept = piece;
        if piece.len() > self.bytes.room() {
            let len = usize::from(self.lens[last]);
            let share = self.share_beside(len + piece.len());
            self.hold_earlier_texts_to(share);
            kept = crate::text::prefix(piece, share.saturating_sub(len));
        }
        let is_whole = self.bytes.push(kept.as_bytes()) && kept.len() == piece.len();
        self.lens[last] = (self.bytes.len() - self.total(last, usize::MAX)) as u16;
        self.cut |= u64::from(!is_whole) << last;
        is_whole
    }

    /// The largest share at which the earlier texts fit beside a last one of `wanted` bytes.
    #[cold]
    fn share_beside(&self, wanted: usize) -> usize {
        let fits =
            |share| self.total(self.count - 1, share) + wanted.min(share) <= MAX_PAYLOAD_BYTES;
        let bits = (0..=MAX_PAYLOAD_BYTES.ilog2()).rev().map(|bit| 1 << bit);
        bits.fold(0, |share, bit| if fits(share | bit) { share | bit } else { share })
    }

    #[cold]
    fn hold_earlier_texts_to(&mut self, share: usize) {
        let (mut from, mut to) = (0, 0);
        for index in 0..self.count {
            let (bytes, len) = (self.bytes.written(), usize::from(self.lens[index]));
            let is_last = index + 1 == self.count;
            let kept = if is_last { len } else { whole_characters(&bytes[from..][..len], share) };
            bytes.copy_within(from..from + kept, to);
            self.lens[index] = kept as u16;
            self.cut |= u64::from(kept < len) << index;
            (from, to) = (from + len, to + kept);
        }
        self.bytes.truncate(to);
    }
}

/// How many bytes of UTF-8 are left when it is cut to `max_bytes`, between characters.
pub(super) fn whole_characters(text: &[u8], max_bytes: usize) -> usize {
    let begins_character = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (0..=max_bytes.min(text.len())).rev().find(begins_character).unwrap_or(0)
}

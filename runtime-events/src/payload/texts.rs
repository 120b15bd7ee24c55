//! Formats each value of a record once, however often shortening encodes the record.
//!
//! Some values can be formatted only once, such as one that drains an iterator.

use std::cell::RefCell;
use std::fmt;
use std::mem::MaybeUninit;

use super::Encoder;
use super::buffer::Buffer;
use super::formatted::format_into;
use crate::format::WORD_BYTES;
use crate::format::record::MAX_PAYLOAD_BYTES;

/// Any further value is formatted each time.
const MAX_TEXTS: usize = 64;

/// The formatted values of one record, end to end. Together they take no more than a payload could.
pub struct Texts<'a> {
    bytes: Buffer<'a>,
    lens: [u16; MAX_TEXTS],
    /// A bit for each text that has lost its end.
    cut: u64,
    count: usize,
    /// Which text this round of encoding comes to next.
    next: usize,
}

/// Gives `then` an encoding function that keeps its [`Texts`] from one call to the next. `encode`
/// must write the same texts in the same order each time.
#[inline(never)]
pub(super) fn with_texts<R>(
    encode: impl Fn(&mut Encoder<'_>, &mut Texts<'_>),
    then: impl FnOnce(&dyn Fn(&mut Encoder<'_>)) -> R,
) -> R {
    let mut words = [MaybeUninit::uninit(); MAX_PAYLOAD_BYTES / WORD_BYTES + 1];
    let bytes = Buffer::new(&mut words);
    let texts = RefCell::new(Texts { bytes, lens: [0; MAX_TEXTS], cut: 0, count: 0, next: 0 });
    then(&|out| {
        let texts = &mut *texts.borrow_mut();
        texts.next = 0;
        encode(out, texts);
    })
}

impl Texts<'_> {
    /// Writes the next text, and formats it if this is the first time.
    pub(crate) fn encode(&mut self, text: fmt::Arguments<'_>, out: &mut Encoder<'_>) {
        let index = self.next;
        if index == MAX_TEXTS {
            return out.formatted(text);
        }
        self.next += 1;
        if index == self.count {
            self.count += 1;
            format_into(text, |piece| self.append(piece));
        }
        let (start, is_cut) = (self.total(index, usize::MAX), self.is_cut(index));
        out.kept_text(&self.bytes.written()[start..][..self.lens[index].into()], is_cut);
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

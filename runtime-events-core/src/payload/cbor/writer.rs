//! Writes CBOR to an [`Encoder`] without allocating, and shortens it by the encoder's rules.
//!
//! As with formatting, a full buffer is no error: code that writes to memory may unwrap.

use std::fmt;

use super::*;
use crate::payload::codec::Encoder;
use crate::text::FixedText;

/// Why a value could not be written.
pub(crate) struct Failure(pub(crate) FixedText<96>);

pub(crate) type Written = Result<(), Failure>;

pub(crate) struct Writer<'e, 'a> {
    pub(super) out: &'e mut Encoder<'a>,
    pub(super) depth: usize,
    pub(super) skipped_items: usize,
}

/// A state of the encoder in which it had not overflowed.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    pub(super) len: usize,
    limit: usize,
    pub(super) share: Option<usize>,
    shortened: usize,
    slack: usize,
}

impl<'e, 'a> Writer<'e, 'a> {
    /// Writes one value of [`TYPE`]. If `write` fails, its message is recorded instead.
    pub(crate) fn value(out: &'e mut Encoder<'a>, write: impl FnOnce(&mut Self) -> Written) {
        let counted_from = (!out.bare).then(|| out.open_count());
        if out.overflowed {
            return;
        }
        let mut writer = Self { out, depth: 0, skipped_items: 0 };
        let start = writer.checkpoint();
        if let Err(Failure(message)) = write(&mut writer) {
            writer.rewind(start);
            writer.out.put(&[UNDEFINED]);
            writer.out.put(message.as_str().as_bytes());
            writer.out.shortened += 1;
        }
        if let Some(start) = counted_from {
            writer.out.close_count(start, writer.out.buffer.len() - start);
        }
    }

    pub(crate) fn null(&mut self) {
        self.out.put(&[NULL]);
    }

    pub(crate) fn bool(&mut self, value: bool) {
        self.out.put(&[if value { TRUE } else { FALSE }]);
    }

    pub(crate) fn unsigned(&mut self, number: u128) {
        self.integer(UNSIGNED, TAG_BIG_UNSIGNED, number);
    }

    pub(crate) fn signed(&mut self, number: i128) {
        match number {
            0.. => self.unsigned(number as u128),
            _ => self.integer(NEGATIVE, TAG_BIG_NEGATIVE, !number as u128),
        }
    }

    pub(crate) fn f32(&mut self, number: f32) {
        self.out.put(&[F32]);
        self.out.put(&number.to_be_bytes());
    }

    pub(crate) fn f64(&mut self, number: f64) {
        self.out.put(&[F64]);
        self.out.put(&number.to_be_bytes());
    }

    /// Writes text that is never shortened.
    pub(crate) fn name(&mut self, name: &str) {
        self.string(TEXT, name.as_bytes(), name.len());
    }

    pub(crate) fn text(&mut self, text: &str) {
        let kept = self.room_for(text.len()).map_or(text, |room| crate::text::prefix(text, room));
        self.string(TEXT, kept.as_bytes(), text.len());
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        let kept = self.room_for(bytes.len()).and_then(|room| bytes.get(..room));
        self.string(BYTES, kept.unwrap_or(bytes), bytes.len());
    }

    #[cfg_attr(not(feature = "serde"), allow(dead_code))]
    pub(crate) fn formatted(&mut self, text: fmt::Arguments<'_>) {
        self.out.put(&[TEXT | TWO_BYTES]);
        let count_at = self.out.buffer.len();
        self.out.formatted_in_place(text);
        if !self.out.overflowed {
            // The encoder's count is little-endian.
            self.out.buffer.written().swap(count_at, count_at + 1);
        }
    }

    #[cfg_attr(not(feature = "serde"), allow(dead_code))]
    pub(crate) fn some(&mut self, write: impl FnOnce(&mut Self) -> Written) -> Written {
        const SOME: [u8; 2] = [TAG | ONE_BYTE, TAG_SOME];
        let start = self.out.buffer.len();
        self.nested(1, write)?;
        let written = &self.out.buffer.written()[start..];
        if written == [NULL] || written.starts_with(&SOME) {
            // The value is only tags and a `null`, so one more tag can go last.
            self.out.buffer.truncate(self.out.buffer.len() - 1);
            self.out.put(&SOME);
            self.null();
        }
        Ok(())
    }

    /// Begins a variant that has fields, which must be written next.
    pub(crate) fn variant(&mut self, name: &str) {
        self.head(MAP, 1);
        self.name(name);
    }

    /// Runs `write` `levels` deeper, unless that is too deep or the buffer has overflowed.
    pub(crate) fn nested(
        &mut self,
        levels: usize,
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        self.out.overflowed |= self.depth + levels > MAX_DEPTH;
        if self.out.overflowed {
            return Ok(());
        }
        self.depth += levels;
        let written = write(self);
        self.depth -= levels;
        written
    }

    fn integer(&mut self, major: u8, tag: u8, number: u128) {
        match u64::try_from(number) {
            Ok(number) => self.head(major, number),
            Err(_) => {
                self.out.put(&[TAG | tag, BYTES | 16]);
                self.out.put(&number.to_be_bytes());
            }
        }
    }

    fn head(&mut self, major: u8, number: u64) {
        let [a, b, c, d, e, f, g, h] = number.to_be_bytes();
        match number {
            0..24 => self.out.put(&[major | h]),
            24..=0xff => self.out.put(&[major | ONE_BYTE, h]),
            0x100..=0xffff => self.out.put(&[major | TWO_BYTES, g, h]),
            0x1_0000..=0xffff_ffff => self.out.put(&[major | FOUR_BYTES, e, f, g, h]),
            _ => self.out.put(&[major | EIGHT_BYTES, a, b, c, d, e, f, g, h]),
        }
    }

    /// How many of `len` bytes to keep, if not all. The bytes of the length count towards the share.
    fn room_for(&self, len: usize) -> Option<usize> {
        let share = self.out.share.filter(|&share| len + length_bytes(len) > share)?;
        Some(share - length_bytes(share))
    }

    fn string(&mut self, major: u8, kept: &[u8], whole_len: usize) {
        if kept.len() < whole_len {
            self.out.note_shortened(kept.len() + length_bytes(kept.len()));
        }
        self.head(major, kept.len() as u64);
        self.out.put(kept);
    }

    #[inline]
    pub(super) fn checkpoint(&self) -> Checkpoint {
        let Encoder { ref buffer, share, shortened, slack, .. } = *self.out;
        Checkpoint {
            len: buffer.len(),
            limit: buffer.len() + buffer.remaining(),
            share,
            shortened,
            slack,
        }
    }

    pub(super) fn rewind(&mut self, to: Checkpoint) {
        self.out.buffer.truncate(to.len);
        self.out.overflowed = false;
        self.restore_shares(to);
    }

    pub(super) fn restore_shares(&mut self, to: Checkpoint) {
        self.out.buffer.widen(to.limit);
        (self.out.share, self.out.shortened, self.out.slack) = (to.share, to.shortened, to.slack);
    }
}

/// The bytes that a length takes after an item's first byte, if it is short enough for a payload.
fn length_bytes(len: usize) -> usize {
    usize::from(len >= ONE_BYTE.into()) + usize::from(len > 0xff)
}

//! Encodes a payload on the stack, and makes it fit.
//!
//! A payload with a small bound is encoded inline, where the optimiser turns the buffer into
//! registers. Any other goes through one call that holds the full-size buffer.

use std::mem::MaybeUninit;

use super::buffer::Buffer;
use super::texts::Texts;
use super::ty::Shape;
use super::{Encoder, EventPayload};
use crate::format::WORD_BYTES;
use crate::format::record::MAX_PAYLOAD_BYTES;

/// The largest bound for which a payload is encoded inline.
const INLINE_BYTES: usize = 128;
/// The words of a [`Buffer`] that holds any payload.
const FULL_WORDS: usize = MAX_PAYLOAD_BYTES / WORD_BYTES + 1;
/// How deep a struct of numbers and text nests.
pub const FLAT_LEVELS: usize = 2;
/// How often the share of each text and sequence is raised towards a full payload.
const SHORTENING_ROUNDS: usize = 4;

/// How much of a value is in its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// All of it.
    Whole,
    /// Text or sequences were shortened.
    Truncated,
    /// Nothing.
    Omitted,
}

/// A payload that is ready for the ring.
#[derive(Clone, Copy, Debug)]
pub struct Encoded<'a> {
    /// `len / 8 + 1` words of little-endian bytes, zero past `len`.
    pub words: &'a [u64],
    /// The payload's bytes, at most 3,968.
    pub len: usize,
    /// How much of the value these are.
    pub fit: Fit,
}

/// Encodes `value` and hands the result to `then`.
#[inline(always)]
pub fn with_encoded<T: EventPayload, R>(value: &T, then: impl FnOnce(Encoded<'_>) -> R) -> R {
    if const { is_inline(T::TYPE.max_bytes) } {
        encode_inline(|out| value.encode(out), then)
    } else if const { T::TYPE.has_texts } {
        with_encoded_texts(T::TYPE.levels, |out| value.encode(out), then)
    } else {
        encode_outlined(|| (T::TYPE.levels, T::TYPE.is_bare()), |out| value.encode(out), then)
    }
}

/// Like [`with_encoded`], for the fields of a [`describe_struct`](super::describe_struct), which
/// `encode` writes in order. It may be called several times.
#[inline]
pub fn with_encoded_by<R>(
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    encode_outlined(|| (FLAT_LEVELS, false), encode, then)
}

/// Like [`with_encoded_by`], for a payload that nests `levels` deep and has values to be formatted.
#[inline]
pub fn with_encoded_texts<R>(
    levels: usize,
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    encode_with_texts((levels, false), encode, |out| then(finish(out)))
}

#[inline(never)]
fn encode_with_texts<R>(
    (levels, bare): (usize, bool),
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoder<'_>) -> R,
) -> R {
    let mut words = [MaybeUninit::uninit(); FULL_WORDS];
    let mut text_words = [MaybeUninit::uninit(); FULL_WORDS];
    let mut texts = Texts::new(&mut text_words);
    let mut out = Encoder::new(Buffer::new(&mut words), levels, bare);
    out.texts = Some(&mut texts);
    encode(&mut out);
    if out.overflowed {
        out = shorten(out, &encode);
    }
    then(out)
}

/// The word of an int record, for a `T` of that kind.
#[inline(always)]
pub fn int_word<T: EventPayload>(value: &T) -> u64 {
    let word = encode_inline(|out| value.encode(out), |encoded| encoded.words[0]);
    let sign_shift = const {
        match T::TYPE.unwrapped().shape {
            Shape::Scalar(scalar) if scalar.is_signed_word() => 64 - 8 * scalar.max_bytes(),
            _ => 0,
        }
    };
    ((word << sign_shift) as i64 >> sign_shift) as u64
}

pub(super) const fn is_inline(max_bytes: usize) -> bool {
    max_bytes <= INLINE_BYTES
}

#[inline(always)]
pub(super) fn encode_inline<R>(
    encode: impl FnOnce(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    let mut words = [MaybeUninit::uninit(); INLINE_BYTES / WORD_BYTES + 1];
    let mut out = Encoder::new(Buffer::new(&mut words), 0, false);
    encode(&mut out);
    then(finish(out))
}

/// `root` gives the levels of the payload's type and whether it is bare. As a closure, it is
/// constant in here.
#[inline(never)]
pub(super) fn encode_outlined<R>(
    root: impl FnOnce() -> (usize, bool),
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    let mut words = [MaybeUninit::uninit(); FULL_WORDS];
    let (levels, bare) = root();
    let mut out = Encoder::new(Buffer::new(&mut words), levels, bare);
    encode(&mut out);
    if out.overflowed {
        out = try_again(out, &encode);
    }
    then(finish(out))
}

/// The payload is too long, or has a value to be formatted that its type did not tell of: one
/// behind a pointer, in a sequence or in a hand-written impl.
#[cold]
fn try_again<'a>(mut out: Encoder<'a>, encode: &dyn Fn(&mut Encoder<'_>)) -> Encoder<'a> {
    if !out.lacks_texts {
        out = shorten(out, encode);
    }
    if out.lacks_texts {
        encode_with_texts((out.depth, out.bare), encode, |mut done| {
            out.buffer.truncate(0);
            (out.overflowed, out.shortened) = (done.overflowed, done.shortened);
            out.put(done.buffer.written());
        });
    }
    out
}

#[inline(always)]
fn finish(mut out: Encoder<'_>) -> Encoded<'_> {
    let mut fit = if out.shortened > 0 { Fit::Truncated } else { Fit::Whole };
    if out.overflowed {
        fit = Fit::Omitted;
        out.buffer.truncate(0);
    }
    Encoded { len: out.buffer.len(), words: out.buffer.into_words(), fit }
}

/// Gives every text and sequence the same share of bytes: first none, then what that left over. Short
/// ones so stay whole wherever they stand, and the long ones divide the rest.
#[cold]
fn shorten<'a>(mut out: Encoder<'a>, encode: &dyn Fn(&mut Encoder<'_>)) -> Encoder<'a> {
    let fits = |out: &mut Encoder<'_>, share| {
        out.restart(share);
        encode(out);
        !out.overflowed
    };
    let mut share = 0;
    if !fits(&mut out, share) {
        return out;
    }
    for _ in 0..SHORTENING_ROUNDS {
        let raise =
            out.buffer.room().saturating_sub(out.slack).checked_div(out.shortened).unwrap_or(0);
        if raise == 0 {
            break;
        }
        // A value that changes between rounds can outgrow the raise.
        if !fits(&mut out, share + raise) {
            fits(&mut out, share);
            break;
        }
        share += raise;
    }
    out
}

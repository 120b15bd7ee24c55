//! Encodes a payload on the stack, shortening it if it does not fit.
//!
//! A payload with a small maximum size is encoded inline, where the optimiser keeps the buffer in
//! registers. Any other is encoded by one out-of-line call that holds a full-size buffer.

mod describe;
mod fields;

pub(super) use describe::describe_type;
pub use describe::{describe, describe_struct};
pub use fields::{FieldList, FieldNames, describe_fields, with_encoded_fields};

use std::mem::MaybeUninit;

use super::codec::{Buffer, Encoder, EventPayload, FormatCache, TypeShape};
use crate::format::WORD_BYTES;
use crate::format::record::MAX_PAYLOAD_BYTES;

/// The largest maximum size at which a payload is encoded inline.
const INLINE_BYTES: usize = 128;
/// The words of a [`Buffer`] that holds any payload.
const FULL_WORDS: usize = MAX_PAYLOAD_BYTES / WORD_BYTES + 1;
/// The nesting depth of a struct of numbers and strings.
pub const FLAT_LEVELS: usize = 2;
/// How many times [`shorten`] may raise the share of each string and sequence.
const SHORTENING_ROUNDS: usize = 4;

/// How much of a value is in its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// The whole value.
    Whole,
    /// Strings or sequences were shortened.
    Truncated,
    /// Nothing: the value could not be made to fit.
    Omitted,
}

/// A payload that is ready for the ring.
#[derive(Clone, Copy, Debug)]
pub struct Encoded<'a> {
    /// `len / 8 + 1` words of little-endian bytes, zero past `len`.
    pub words: &'a [u64],
    /// The payload's length in bytes, at most 3,968.
    pub len: usize,
    /// How much of the value the payload holds.
    pub fit: Fit,
}

impl Encoded<'_> {
    /// Stands for a payload that has no schema.
    #[cfg(any(feature = "log", feature = "tracing"))]
    pub(crate) const OMITTED: Self = Self { words: &[0], len: 0, fit: Fit::Omitted };
}

/// Encodes `value` and passes the result to `then`.
#[inline(always)]
pub fn with_encoded<T: EventPayload, R>(value: &T, then: impl FnOnce(Encoded<'_>) -> R) -> R {
    if const { T::TYPE.max_bytes <= INLINE_BYTES } {
        encode_inline(|out| value.encode(out), then)
    } else if const { T::TYPE.formats } {
        with_encoded_formatted(T::TYPE.levels, |out| value.encode(out), then)
    } else {
        encode_outlined(|| (T::TYPE.levels, T::TYPE.is_bare()), |out| value.encode(out), then)
    }
}

/// Like [`with_encoded`], for a struct described by [`describe_struct`]. `encode` writes the fields
/// in order, and may be called several times.
#[inline]
pub fn with_encoded_by<R>(
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    encode_outlined(|| (FLAT_LEVELS, false), encode, then)
}

/// Like [`with_encoded_by`], for a payload that nests `levels` deep and formats some values.
#[inline]
pub fn with_encoded_formatted<R>(
    levels: usize,
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    encode_with_cache((levels, false), encode, |out| then(finish(out)))
}

#[inline(never)]
fn encode_with_cache<R>(
    (levels, bare): (usize, bool),
    encode: impl Fn(&mut Encoder<'_>),
    then: impl FnOnce(Encoder<'_>) -> R,
) -> R {
    let mut words = [MaybeUninit::uninit(); FULL_WORDS];
    let mut cache_words = [MaybeUninit::uninit(); FULL_WORDS];
    let mut cache = FormatCache::new(&mut cache_words);
    let mut out = Encoder::new(Buffer::new(&mut words), levels, bare);
    out.cache = Some(&mut cache);
    encode(&mut out);
    if out.overflowed {
        out = shorten(out, &encode);
    }
    then(out)
}

/// Encodes `value` as the word of an int record. `T` must be of the int kind.
#[inline(always)]
pub fn int_word<T: EventPayload>(value: &T) -> u64 {
    let word = encode_inline(|out| value.encode(out), |encoded| encoded.words[0]);
    let sign_shift = const {
        match T::TYPE.unwrapped().shape {
            TypeShape::Scalar(scalar) if scalar.is_signed_word() => 64 - 8 * scalar.max_bytes(),
            _ => 0,
        }
    };
    ((word << sign_shift) as i64 >> sign_shift) as u64
}

#[inline(always)]
fn encode_inline<R>(
    encode: impl FnOnce(&mut Encoder<'_>),
    then: impl FnOnce(Encoded<'_>) -> R,
) -> R {
    let mut words = [MaybeUninit::uninit(); INLINE_BYTES / WORD_BYTES + 1];
    let mut out = Encoder::new(Buffer::new(&mut words), 0, false);
    encode(&mut out);
    then(finish(out))
}

/// `root` returns the type's nesting depth and whether it is bare. Passing a closure lets the
/// optimiser treat both as constants inside this function.
#[inline(never)]
fn encode_outlined<R>(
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

/// Retries a payload that was too long, or that needs a [`FormatCache`] which its type could not
/// predict: the formatted value is behind a pointer, in a sequence or in a hand-written impl.
#[cold]
fn try_again<'a>(mut out: Encoder<'a>, encode: &dyn Fn(&mut Encoder<'_>)) -> Encoder<'a> {
    if !out.needs_cache {
        out = shorten(out, encode);
    }
    if out.needs_cache {
        encode_with_cache((out.depth, out.bare), encode, |mut done| {
            out.buffer.truncate(0);
            out.overflowed = done.overflowed;
            out.shortened = done.shortened;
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

/// Limits every string and sequence to an equal share of bytes, starting at zero and raising it as
/// space allows. Short ones stay whole wherever they appear, and the long ones divide the rest.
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
        let spare_bytes = out.buffer.remaining().saturating_sub(out.slack);
        let raise = spare_bytes.checked_div(out.shortened).unwrap_or(0);
        if raise == 0 {
            break;
        }
        // A value that changes between rounds may no longer fit at the raised share.
        if !fits(&mut out, share + raise) {
            fits(&mut out, share);
            break;
        }
        share += raise;
    }
    out
}

//! The [`EventPayload`] trait and the types in its signatures, which all refer to each other.

mod buffer;
mod decoder;
mod encoder;
mod error;
mod format_cache;
mod interned;
mod ty;

pub(super) use buffer::Buffer;
pub use decoder::Decoder;
pub(super) use decoder::Shift;
pub use encoder::Encoder;
pub use error::DecodeError;
pub(super) use error::Escaped;
pub(super) use format_cache::FormatCache;
pub use ty::{Fields, Type, kind_of};
pub(super) use ty::{TypeShape, deferred, max};

/// A type that records can carry.
///
/// Derive this trait, or implement it in one of two ways. With a schema, `encode` and `decode`
/// handle the types that [`TYPE`](Self::TYPE) lists, in order, and any tool can show the fields:
///
/// ```
/// use runtime_events::payload::{Decoder, Encoder, Type};
/// use runtime_events::{DecodeError, EventPayload};
///
/// struct Version(u32);
///
/// impl EventPayload for Version {
///     type Of<'a> = Self;
///     const TYPE: Type = Type::structure("Version", &[("major", u16::TYPE), ("minor", u16::TYPE)]);
///     fn encode(&self, out: &mut Encoder<'_>) {
///         ((self.0 >> 16) as u16, self.0 as u16).encode(out);
///     }
///     fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
///         let (major, minor) = input.read::<(u16, u16)>()?;
///         Ok(Self(u32::from(major) << 16 | u32::from(minor)))
///     }
/// }
/// ```
///
/// An opaque type defines its own encoding. Tools can show only its raw bytes, but such a type can
/// exchange custom events with an OCaml program:
///
/// ```
/// # use runtime_events::payload::{Decoder, Encoder, Type};
/// # use runtime_events::{DecodeError, EventPayload};
/// struct Rgb([u8; 3]);
///
/// impl EventPayload for Rgb {
///     type Of<'a> = Self;
///     const TYPE: Type = Type::opaque("Rgb");
///     fn encode(&self, out: &mut Encoder<'_>) {
///         out.opaque(|bytes| bytes.write_all(&self.0));
///     }
///     fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
///         input.opaque()?.try_into().map(Self).map_err(DecodeError::custom)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be recorded, because it does not implement `EventPayload`",
    label = "not a payload type",
    note = "add `#[derive(EventPayload)]` to the type; or give the field `#[payload(..)]` with \
            `serde`, `from_str`, `display`, `debug`, `skip` or `with = module`; or in \
            `fields(..)` write `%` or `?`",
    note = "for a type of bytes, chrono, http, indexmap, jiff 1, smallvec 1, time or uuid, turn on \
            the feature of that name in runtime-events"
)]
pub trait EventPayload: Sized {
    /// The decoded form: this type with each lifetime replaced by the record's lifetime, `'a`.
    type Of<'a>: 'a;

    /// Describes what `encode` writes. Determines the event's schema and its kind.
    const TYPE: Type;

    /// Writes the value. Runs on the emitting thread before the ring is touched, so it may emit
    /// events or panic. May run several times per record, for example to shorten the payload.
    fn encode(&self, out: &mut Encoder<'_>);

    /// Reads what `encode` wrote.
    ///
    /// # Errors
    ///
    /// Fails if the bytes are not a valid value, or if this type can only be encoded.
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError>;

    /// Returns the items as bytes if `Self` is `u8`, so that byte sequences are copied in one step.
    #[doc(hidden)]
    #[inline]
    fn __as_bytes(_items: &[Self]) -> Option<&[u8]> {
        None
    }

    /// The inverse of `__as_bytes`, which lets `&[u8]` borrow from a record.
    #[doc(hidden)]
    #[inline]
    fn __from_bytes(_bytes: &[u8]) -> Option<&[Self::Of<'_>]> {
        None
    }
}

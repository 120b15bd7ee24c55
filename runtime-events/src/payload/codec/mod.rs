//! What a record carries, and the parts of a hand-written [`EventPayload`].
//!
//! Most types need only `#[derive(EventPayload)]`. `docs/payloads.md` is the guide, and gives the bytes.

mod buffer;
mod decoder;
mod derived;
mod describe;
mod encode;
mod encoder;
mod error;
mod fields;
mod formatted;
mod impls;
mod interned;
mod json;
mod plan;
mod schema;
mod texts;
mod ty;
mod value;
mod value_reader;
mod value_text;

pub use decoder::Decoder;
pub use encoder::Encoder;
pub use formatted::{Debugged, Displayed};
pub use ty::Type;

pub(crate) use internal::*;

/// What the rest of the crate and generated code use.
pub(crate) mod internal {
    pub use super::derived::{NoDefault, Skipped, in_field};
    pub use super::describe::{describe, describe_struct};
    pub use super::encode::{Encoded, Fit, int_word, with_encoded, with_encoded_by};
    #[cfg(any(feature = "log", feature = "tracing"))]
    pub use super::encode::{FLAT_LEVELS, with_encoded_texts};
    pub use super::error::DecodeError;
    pub use super::fields::{FieldList, FieldNames, describe_fields, with_encoded_fields};
    pub use super::formatted::{DebuggedField, DisplayedField};
    pub use super::plan::Plan;
    pub use super::schema::Schema;
    pub use super::ty::{Fields, kind_of};
    pub use super::value::Value;
}

/// A type that records can carry.
///
/// Derive it, or write it by hand in one of two ways. With a schema, `encode` and `decode` go through
/// the types that [`TYPE`](Self::TYPE) lists, in order, and any tool can show the fields:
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
/// An opaque type chooses its own bytes. Tools show only those, and it can exchange custom events
/// with an OCaml program:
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
            `display`, `debug`, `skip` or `with = module`; or in `fields(..)` write `%` or `?`"
)]
pub trait EventPayload: Sized {
    /// This type with `'a` for its lifetimes: what is decoded from a record that lives for `'a`.
    type Of<'a>: 'a;

    /// What `encode` writes. It becomes the event's schema, and decides its kind.
    const TYPE: Type;

    /// Writes the value. This runs on the emitting thread before its ring is touched, so it may emit
    /// or panic. It may run several times for one record, as when a payload has to be shortened.
    fn encode(&self, out: &mut Encoder<'_>);

    /// Reads what `encode` wrote.
    ///
    /// # Errors
    ///
    /// Fails if the bytes are no value of this type, or if the type cannot be built from a record.
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError>;

    /// The items as bytes, if that is what they are. Lets `u8` sequences be copied whole.
    #[doc(hidden)]
    #[inline]
    fn __as_bytes(_items: &[Self]) -> Option<&[u8]> {
        None
    }

    /// The converse of `__as_bytes`, which lets `&[u8]` borrow from a record.
    #[doc(hidden)]
    #[inline]
    fn __from_bytes(_bytes: &[u8]) -> Option<&[Self::Of<'_>]> {
        None
    }
}

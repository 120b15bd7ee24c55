//! `EventPayload` for the standard library's types, and helpers for derived and hand-written impls.

mod collections;
mod compound;
mod derived;
mod formatted;
mod net;
mod numbers;
mod pointers;
mod text;
mod time;

#[cfg(feature = "indexmap")]
pub(super) use collections::maps;
pub use derived::{NoDefault, Skipped, in_field};
pub use formatted::{Debugged, DebuggedField, Displayed, DisplayedField, NoMessage, ParseError};
pub(super) use time::since_epoch;

use super::codec::DecodeError;

/// Implements the trait for a type that decodes as itself, given its scalar kind and two closures.
macro_rules! scalar_payload {
    ($ty:ty as $scalar:ident, |$value:ident, $out:ident| $encode:expr, |$input:ident| $decode:expr $(, $($more:item)*)?) => {
        impl $crate::payload::codec::EventPayload for $ty {
            type Of<'a> = Self;
            const TYPE: $crate::payload::codec::Type =
                $crate::payload::codec::Type::scalar($crate::format::schema::Scalar::$scalar);

            #[inline]
            fn encode(&self, $out: &mut $crate::payload::codec::Encoder<'_>) {
                let $value = self;
                $encode;
            }

            #[inline]
            fn decode(
                $input: &mut $crate::payload::codec::Decoder<'_, '_>,
            ) -> Result<Self, $crate::payload::codec::DecodeError> {
                $decode
            }

            $($($more)*)?
        }
    };
}

use scalar_payload;

/// The error for bytes that are well formed, but not a valid value of the type.
#[cold]
pub(super) fn invalid(found: impl std::fmt::Display, ty: &str) -> DecodeError {
    DecodeError::custom(format_args!("{found} is not a valid `{ty}`"))
}

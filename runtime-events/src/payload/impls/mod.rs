//! [`EventPayload`](super::EventPayload) for the standard library's types.

mod collections;
mod compound;
mod net;
mod numbers;
mod pointers;
mod text;
mod time;

pub(super) use time::since_epoch;

/// Implements the trait for a type that is its own `Of`, from a scalar and two closures.
macro_rules! scalar_payload {
    ($ty:ty as $scalar:ident, |$value:ident, $out:ident| $encode:expr, |$input:ident| $decode:expr $(, $($more:item)*)?) => {
        impl $crate::payload::EventPayload for $ty {
            type Of<'a> = Self;
            const TYPE: $crate::payload::Type =
                $crate::payload::Type::scalar($crate::format::schema::Scalar::$scalar);

            #[inline]
            fn encode(&self, $out: &mut $crate::payload::Encoder<'_>) {
                let $value = self;
                $encode;
            }

            #[inline]
            fn decode(
                $input: &mut $crate::payload::Decoder<'_, '_>,
            ) -> Result<Self, $crate::payload::DecodeError> {
                $decode
            }

            $($($more)*)?
        }
    };
}

use scalar_payload;

/// The error for bytes that are well formed, but no value of the type.
#[cold]
fn invalid(found: impl std::fmt::Display, ty: &str) -> super::DecodeError {
    super::DecodeError::custom(format_args!("{found} is no `{ty}`"))
}

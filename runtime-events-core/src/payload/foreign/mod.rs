//! `EventPayload` for the types of other crates, each behind the feature of its crate's name.
//!
//! Values are recorded in binary under the schema's reserved names, and formatted by the reader.

/// Implements the trait for a type that is recorded as `$parts`, which `$description` describes.
/// `$build` returns `None` for parts that the type cannot hold.
#[allow(unused_macros, reason = "depends on the features")]
macro_rules! recorded_as {
    ($($ty:ty as $description:ident $parts:ty, $split:expr, $build:expr;)*) => {$(
        impl $crate::payload::codec::EventPayload for $ty {
            type Of<'a> = Self;
            const TYPE: $crate::payload::codec::Type = $description;

            #[inline]
            fn encode(&self, out: &mut $crate::payload::codec::Encoder<'_>) {
                let split: fn(&Self) -> $parts = $split;
                $crate::payload::codec::EventPayload::encode(&split(self), out);
            }

            fn decode(
                input: &mut $crate::payload::codec::Decoder<'_, '_>,
            ) -> Result<Self, $crate::payload::codec::DecodeError> {
                let (build, parts): (fn($parts) -> Option<Self>, _) = ($build, input.read::<$parts>()?);
                build(parts).ok_or_else(|| {
                    $crate::payload::impls::invalid(format_args!("{parts:?}"), stringify!($ty))
                })
            }
        }
    )*};
}

#[cfg(feature = "bytes")]
mod bytes;
#[cfg(feature = "chrono")]
mod chrono;
#[cfg(any(feature = "chrono", feature = "jiff", feature = "time"))]
mod dates;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "indexmap")]
mod indexmap;
#[cfg(feature = "jiff")]
mod jiff;
#[cfg(feature = "smallvec")]
mod smallvec;
#[cfg(feature = "time")]
mod time;
#[cfg(feature = "uuid")]
mod uuid;

//! Values that are recorded as their `Display` or `Debug` text.

use std::fmt;

use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};

/// Records a value as its `Display` text, without allocating. It decodes as a `&str`.
///
/// In a hand-written impl, use `Displayed(self).encode(out)` with `String::TYPE`. For a derived
/// field, write `#[payload(display)]` instead, and in `fields(..)` write `%value`.
#[derive(Clone, Copy, Debug)]
pub struct Displayed<T>(pub T);

/// Records a value as its `Debug` text. See [`Displayed`].
#[derive(Clone, Copy, Debug)]
pub struct Debugged<T>(pub T);

macro_rules! formatted {
    ($($wrapper:ident $codec:ident $format:ident $template:literal;)*) => {$(
        impl<T: fmt::$format> EventPayload for $wrapper<T> {
            type Of<'a> = &'a str;
            const TYPE: Type = String::TYPE.with_formats(true);

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                out.formatted(format_args!($template, self.0));
            }

            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<&'a str, DecodeError> {
                <&str>::decode(input)
            }
        }

        /// The codec of a field that is recorded as text. It has the same items as a `with` module.
        #[derive(Debug)]
        pub struct $codec;

        #[allow(missing_docs)]
        impl $codec {
            pub const TYPE: Type = String::TYPE.with_formats(true);

            #[inline]
            pub fn encode(field: &impl fmt::$format, out: &mut Encoder<'_>) {
                $wrapper(field).encode(out);
            }

            pub fn decode<T>(_: &mut Decoder<'_, '_>) -> Result<T, DecodeError> {
                Err(DecodeError::custom(
                    "the field is recorded as text; read it into a `&str` field, or call `Record::value`",
                ))
            }
        }
    )*};
}

formatted! {
    Displayed DisplayedField Display "{}";
    Debugged DebuggedField Debug "{:?}";
}

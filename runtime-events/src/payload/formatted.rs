//! Values recorded as the text that they format to.

use std::fmt;

use super::{DecodeError, Decoder, Encoder, EventPayload, Type};

/// Records a value as its `Display` text, without allocating. It decodes as a `&str`.
///
/// This is what `%value` does in `fields(..)`. In a hand-written impl, `Displayed(self).encode(out)`
/// goes with `String::TYPE`. It is no type for a derived field: give that `#[payload(display)]`.
#[derive(Clone, Copy, Debug)]
pub struct Displayed<T>(pub T);

/// Records a value as its `Debug` text, as `?value` does in `fields(..)`. See [`Displayed`].
#[derive(Clone, Copy, Debug)]
pub struct Debugged<T>(pub T);

macro_rules! formatted {
    ($($wrapper:ident $codec:ident $format:ident $template:literal;)*) => {$(
        impl<T: fmt::$format> EventPayload for $wrapper<T> {
            type Of<'a> = &'a str;
            const TYPE: Type = String::TYPE;

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                out.formatted(format_args!($template, self.0));
            }

            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<&'a str, DecodeError> {
                <&str>::decode(input)
            }
        }

        /// The codec of a field that is recorded as text, shaped like a `with` module.
        #[derive(Debug)]
        pub struct $codec;

        impl $codec {
            /// Text.
            pub const TYPE: Type = String::TYPE;

            /// Formats the field.
            #[inline]
            pub fn encode(field: &impl fmt::$format, out: &mut Encoder<'_>) {
                $wrapper(field).encode(out);
            }

            /// Reports that text does not give the value back.
            ///
            /// # Errors
            ///
            /// Always fails.
            pub fn decode<T>(_: &mut Decoder<'_, '_>) -> Result<T, DecodeError> {
                Err(DecodeError::custom(
                    "it is recorded as text; read it into a `&str` field, or call `Record::value`",
                ))
            }
        }
    )*};
}

formatted! {
    Displayed DisplayedField Display "{}";
    Debugged DebuggedField Debug "{:?}";
}

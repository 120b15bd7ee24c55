//! Values that are recorded as their `Display` or `Debug` text.

use std::fmt;
use std::str::FromStr;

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
    ($($wrapper:ident $codec:ident $format:ident $template:literal $other_fix:literal;)*) => {$(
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
                Err(DecodeError::custom(concat!(
                    "the field is recorded as text; read it into a `&str` field, or call `Record::value`",
                    $other_fix
                )))
            }
        }
    )*};
}

formatted! {
    Displayed DisplayedField Display "{}"
        "; if its type implements `FromStr`, write `#[payload(from_str)]` instead of `display`";
    Debugged DebuggedField Debug "{:?}" "";
}

impl DisplayedField {
    /// Decodes a `from_str` field. `explain` says what is wrong with text that does not parse.
    pub fn parse<T: FromStr>(
        input: &mut Decoder<'_, '_>,
        explain: impl FnOnce(T::Err) -> Option<String>,
    ) -> Result<T, DecodeError> {
        const MAX_QUOTED_BYTES: usize = 64;
        let text = input.read::<&str>()?;
        text.parse().map_err(|error| {
            let quoted = crate::text::prefix(text, MAX_QUOTED_BYTES);
            let more = if quoted.len() < text.len() { "…" } else { "" };
            let cause = explain(error).map(|cause| format!(": {cause}")).unwrap_or_default();
            let ty = std::any::type_name::<T>();
            DecodeError::custom(format_args!("cannot parse \"{quoted}{more}\" as `{ty}`{cause}"))
        })
    }
}

/// The error of a `FromStr`, which is often `()`. `ParseError(error).message()` resolves to the
/// inherent method if the error implements `Display`, and otherwise to [`NoMessage`]'s.
#[derive(Debug)]
pub struct ParseError<E>(pub E);

impl<E: fmt::Display> ParseError<E> {
    /// The error's text.
    pub fn message(self) -> Option<String> {
        Some(self.0.to_string())
    }
}

/// See [`ParseError`].
pub trait NoMessage: Sized {
    /// Always `None`.
    fn message(self) -> Option<String> {
        None
    }
}

impl<E> NoMessage for ParseError<E> {}

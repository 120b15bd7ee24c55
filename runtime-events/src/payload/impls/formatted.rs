//! Values recorded as the text that they format to.

use std::fmt;

use super::{DecodeError, Decoder, Encoder, EventPayload, Type};

/// Records a value as its `Display` text, without allocating. It decodes as a `&str`.
///
/// In a hand-written impl, `Displayed(self).encode(out)` goes with `String::TYPE`. For a derived field
/// write `#[payload(display)]` instead, and in `fields(..)` write `%value`.
#[derive(Clone, Copy, Debug)]
pub struct Displayed<T>(pub T);

/// Records a value as its `Debug` text. See [`Displayed`].
#[derive(Clone, Copy, Debug)]
pub struct Debugged<T>(pub T);

/// How much text is formatted and thrown away before a value is told to stop.
pub(super) const MAX_DISCARDED_BYTES: usize = 1 << 20;

/// Gives `keep` the pieces of `text` until it returns false.
///
/// The value is not told of that: formatting to a `String` never fails, so some impls unwrap. Only
/// a huge or endless value gets an error, which bounds the time that a probe takes.
pub(super) fn format_into(text: fmt::Arguments<'_>, keep: impl FnMut(&str) -> bool) {
    struct Sink<F> {
        keep: F,
        discarded: Option<usize>,
    }

    impl<F: FnMut(&str) -> bool> fmt::Write for Sink<F> {
        fn write_str(&mut self, piece: &str) -> fmt::Result {
            match &mut self.discarded {
                None => self.discarded = (!(self.keep)(piece)).then_some(0),
                Some(bytes) if *bytes > MAX_DISCARDED_BYTES => return Err(fmt::Error),
                Some(bytes) => *bytes += piece.len(),
            }
            Ok(())
        }
    }

    let _ = fmt::write(&mut Sink { keep, discarded: None }, text);
}

macro_rules! formatted {
    ($($wrapper:ident $codec:ident $format:ident $template:literal;)*) => {$(
        impl<T: fmt::$format> EventPayload for $wrapper<T> {
            type Of<'a> = &'a str;
            const TYPE: Type = String::TYPE.with_texts(true);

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
            pub const TYPE: Type = String::TYPE.with_texts(true);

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

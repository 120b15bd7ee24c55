//! Strings and paths: a byte count, then UTF-8. Invalid UTF-8 in a path becomes U+FFFD.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::scalar_payload;
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};

#[inline]
fn utf8(bytes: &[u8]) -> Result<&str, DecodeError> {
    // For a short string, this check is much faster than full validation.
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Ok(unsafe { std::str::from_utf8_unchecked(bytes) });
    }
    std::str::from_utf8(bytes).map_err(DecodeError::custom)
}

#[inline]
fn encode_str(text: &str, out: &mut Encoder<'_>) {
    out.text(text);
}

fn encode_path(path: &(impl AsRef<Path> + ?Sized), out: &mut Encoder<'_>) {
    let path = path.as_ref();
    match path.to_str() {
        Some(text) => out.text(text),
        None => out.formatted(format_args!("{}", path.display())),
    }
}

macro_rules! text {
    ($($borrowed:ident $owned:ident $encode:ident;)*) => {$(
        impl EventPayload for &$borrowed {
            type Of<'a> = &'a $borrowed;
            const TYPE: Type = $owned::TYPE;

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                $encode(*self, out);
            }

            #[inline(always)]
            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                utf8(input.borrow_bytes()?).map(AsRef::as_ref)
            }
        }

        impl EventPayload for Cow<'_, $borrowed> {
            type Of<'a> = Cow<'a, $borrowed>;
            const TYPE: Type = $owned::TYPE;

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                $encode(&**self, out);
            }

            #[inline]
            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                if input.can_borrow() {
                    <&$borrowed>::decode(input).map(Cow::Borrowed)
                } else {
                    $owned::decode(input).map(Cow::Owned)
                }
            }
        }

        text!(@owned $borrowed $encode: $owned, Box<$borrowed>, Rc<$borrowed>, Arc<$borrowed>);
    )*};
    (@owned $borrowed:ident $encode:ident: $($ty:ty),*) => {$(
        scalar_payload!($ty as Text, |text, out| $encode(&**text, out), |input| {
            input.read::<&$borrowed>().map(Self::from)
        });
    )*};
}

text! {
    str String encode_str;
    Path PathBuf encode_path;
    OsStr OsString encode_path;
}

//! The anonymous struct that `fields(..)` records. Its values' types have no names to write down.

use std::fmt;

use super::encode::{encode_inline, encode_outlined, is_inline, with_encoded_texts};
use super::{Debugged, Displayed, Encoded, Encoder, EventPayload, Texts, Type, describe_struct};

/// Carries the fields' names into a plain function pointer.
pub trait FieldNames {
    /// One name for each value, in order.
    const NAMES: &'static [&'static str];
}

/// The values, nested as `(&a, (Displayed(&b), ()))`.
pub trait FieldList {
    /// The most bytes that the values take together.
    const MAX_BYTES: usize;
    /// How deep the deepest of them nests.
    const LEVELS: usize;
    /// Whether any of them is to be formatted.
    const HAS_TEXTS: bool;

    /// The type of the value at `position`.
    fn type_at(position: usize) -> Type;

    /// Writes the values in order.
    fn encode(&self, out: &mut Encoder<'_>, texts: Option<&mut Texts<'_>>);
}

impl FieldList for () {
    const MAX_BYTES: usize = 0;
    const LEVELS: usize = 0;
    const HAS_TEXTS: bool = false;

    fn type_at(_: usize) -> Type {
        <()>::TYPE
    }

    #[inline]
    fn encode(&self, _: &mut Encoder<'_>, _: Option<&mut Texts<'_>>) {}
}

/// The items of a list that opens with a `$payload`.
macro_rules! list_type {
    ($payload:ty) => {
        const MAX_BYTES: usize = <$payload>::TYPE.max_bytes.saturating_add(Rest::MAX_BYTES);
        const LEVELS: usize = super::ty::max(<$payload>::TYPE.levels, Rest::LEVELS);

        fn type_at(position: usize) -> Type {
            position.checked_sub(1).map_or(<$payload>::TYPE, Rest::type_at)
        }
    };
}

macro_rules! payload_first {
    ($(<$($param:ident)?> $first:ty as $payload:ty, |$list:ident| $value:expr;)*) => {$(
        impl<$($param: EventPayload,)? Rest: FieldList> FieldList for (&$first, Rest) {
            const HAS_TEXTS: bool = Rest::HAS_TEXTS;
            list_type!($payload);

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>, texts: Option<&mut Texts<'_>>) {
                let $list = self;
                <$payload as EventPayload>::encode($value, out);
                self.1.encode(out, texts);
            }
        }
    )*};
}

payload_first! {
    <T> T as T, |list| list.0;
    <> str as &str, |list| &list.0;
    <T> [T] as &[T], |list| &list.0;
}

macro_rules! text_first {
    ($($wrapper:ident $format:ident $template:literal;)*) => {$(
        impl<T: fmt::$format, Rest: FieldList> FieldList for ($wrapper<T>, Rest) {
            const HAS_TEXTS: bool = true;
            list_type!(String);

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>, mut texts: Option<&mut Texts<'_>>) {
                match &mut texts {
                    Some(texts) => texts.encode(format_args!($template, self.0.0), out),
                    None => self.0.encode(out),
                }
                self.1.encode(out, texts);
            }
        }
    )*};
}

text_first! {
    Displayed Display "{}";
    Debugged Debug "{:?}";
}

/// The function that writes the schema of these values under the names of `N`.
#[inline]
pub fn describe_fields<N: FieldNames, L: FieldList>(_: &L) -> fn(&mut [u8]) -> Option<usize> {
    |out| {
        let names = N::NAMES.iter().enumerate();
        describe_struct(out, "", names.map(|(position, &name)| (name, L::type_at(position))))
    }
}

/// Encodes `values` and hands the result to `then`.
#[inline(always)]
pub fn with_encoded_fields<L: FieldList, R>(values: &L, then: impl FnOnce(Encoded<'_>) -> R) -> R {
    if const { is_inline(L::MAX_BYTES) } {
        encode_inline(|out| values.encode(out, None), then)
    } else if L::HAS_TEXTS {
        with_encoded_texts(L::LEVELS + 1, |out, texts| values.encode(out, Some(texts)), then)
    } else {
        encode_outlined(|| (L::LEVELS + 1, false), |out| values.encode(out, None), then)
    }
}

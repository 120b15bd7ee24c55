//! The anonymous struct that `fields(..)` records, as a list whose value types are inferred.

use std::fmt;

use super::{
    Encoded, INLINE_BYTES, describe_struct, encode_inline, encode_outlined, with_encoded_formatted,
};
use crate::payload::codec::{Encoder, EventPayload, Type, max};
use crate::payload::impls::{Debugged, Displayed};

/// Holds the field names in a type, so that a plain function pointer can reach them.
pub trait FieldNames {
    /// One name for each value, in order.
    const NAMES: &'static [&'static str];
}

/// The values, nested as `(&a, (Displayed(&b), ()))`.
pub trait FieldList {
    /// The maximum total size of the values.
    const MAX_BYTES: usize;
    /// The nesting depth of the deepest value.
    const LEVELS: usize;
    /// Whether any value is recorded by formatting it.
    const HAS_TEXTS: bool;

    /// The type of the value at `position`.
    fn type_at(position: usize) -> Type;

    /// Writes the values in order.
    fn encode(&self, out: &mut Encoder<'_>);
}

impl FieldList for () {
    const MAX_BYTES: usize = 0;
    const LEVELS: usize = 0;
    const HAS_TEXTS: bool = false;

    fn type_at(_: usize) -> Type {
        <()>::TYPE
    }

    #[inline]
    fn encode(&self, _: &mut Encoder<'_>) {}
}

macro_rules! lists {
    ($(<$($param:ident: $bound:path)?> $first:ty as $payload:ty, |$list:ident| $value:expr;)*) => {$(
        impl<$($param: $bound,)? Rest: FieldList> FieldList for ($first, Rest) {
            const MAX_BYTES: usize = <$payload>::TYPE.max_bytes.saturating_add(Rest::MAX_BYTES);
            const LEVELS: usize = max(<$payload>::TYPE.levels, Rest::LEVELS);
            const HAS_TEXTS: bool = <$payload>::TYPE.formats || Rest::HAS_TEXTS;

            fn type_at(position: usize) -> Type {
                position.checked_sub(1).map_or(<$payload>::TYPE, Rest::type_at)
            }

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                let $list = self;
                <$payload as EventPayload>::encode($value, out);
                self.1.encode(out);
            }
        }
    )*};
}

lists! {
    <T: EventPayload> &T as T, |list| list.0;
    <> &str as &str, |list| &list.0;
    <T: EventPayload> &[T] as &[T], |list| &list.0;
    <T: fmt::Display> Displayed<T> as Displayed<T>, |list| &list.0;
    <T: fmt::Debug> Debugged<T> as Debugged<T>, |list| &list.0;
}

/// Returns the function that writes the schema of these values, with the names in `N`.
#[inline]
pub fn describe_fields<N: FieldNames, L: FieldList>(_: &L) -> fn(&mut [u8]) -> Option<usize> {
    |out| {
        let names = N::NAMES.iter().enumerate();
        describe_struct(out, "", names.map(|(position, &name)| (name, L::type_at(position))))
    }
}

/// Encodes `values` and passes the result to `then`.
#[inline(always)]
pub fn with_encoded_fields<L: FieldList, R>(values: &L, then: impl FnOnce(Encoded<'_>) -> R) -> R {
    if const { L::MAX_BYTES <= INLINE_BYTES } {
        encode_inline(|out| values.encode(out), then)
    } else if L::HAS_TEXTS {
        with_encoded_formatted(L::LEVELS + 1, |out| values.encode(out), then)
    } else {
        encode_outlined(|| (L::LEVELS + 1, false), |out| values.encode(out), then)
    }
}

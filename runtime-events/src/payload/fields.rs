//! The anonymous struct that `fields(..)` records. Its values' types have no names to write down.

use super::encode::{encode_inline, encode_outlined, is_inline};
use super::{Encoded, Encoder, EventPayload, Type, describe_struct};

/// Carries the fields' names into a plain function pointer.
pub trait FieldNames {
    /// One name for each value, in order.
    const NAMES: &'static [&'static str];
}

/// References to the values, nested as `(&a, (&b, ()))`.
pub trait FieldList {
    /// The most bytes that the values take together.
    const MAX_BYTES: usize;
    /// How deep the deepest of them nests.
    const LEVELS: usize;

    /// The type of the value at `position`.
    fn type_at(position: usize) -> Type;

    /// Writes the values in order.
    fn encode(&self, out: &mut Encoder<'_>);
}

impl FieldList for () {
    const MAX_BYTES: usize = 0;
    const LEVELS: usize = 0;

    fn type_at(_: usize) -> Type {
        <()>::TYPE
    }

    #[inline]
    fn encode(&self, _: &mut Encoder<'_>) {}
}

macro_rules! field_list {
    ($(<$($param:ident)?> $first:ty as $payload:ty, |$list:ident| $value:expr;)*) => {$(
        impl<$($param: EventPayload,)? Rest: FieldList> FieldList for (&$first, Rest) {
            const MAX_BYTES: usize = <$payload>::TYPE.max_bytes.saturating_add(Rest::MAX_BYTES);
            const LEVELS: usize = super::ty::max(<$payload>::TYPE.levels, Rest::LEVELS);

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

field_list! {
    <T> T as T, |list| list.0;
    <> str as &str, |list| &list.0;
    <T> [T] as &[T], |list| &list.0;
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
        encode_inline(|out| values.encode(out), then)
    } else {
        encode_outlined(|| (L::LEVELS + 1, false), |out| values.encode(out), then)
    }
}

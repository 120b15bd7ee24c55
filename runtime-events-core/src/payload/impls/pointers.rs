//! References and smart pointers, which are recorded as what they point to.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};

#[inline]
fn encode_target<T: EventPayload>(target: &T, out: &mut Encoder<'_>) {
    out.nested(T::TYPE.levels, |out| target.encode(out));
}

macro_rules! owning {
    ($(<T $(: $bound:ident)?> $ty:ty => $of:ty, $new:path;)*) => {$(
        impl<T: EventPayload $(+ $bound)?> EventPayload for $ty $(where for<'a> T::Of<'a>: $bound)? {
            type Of<'a> = $of;
            const TYPE: Type = Type::pointer::<T>();

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                encode_target::<T>(self, out);
            }

            #[inline]
            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                input.nested(T::TYPE.levels, T::decode).map($new)
            }
        }
    )*};
}

owning! {
    <T> Box<T> => Box<T::Of<'a>>, Box::new;
    <T> Rc<T> => Rc<T::Of<'a>>, Rc::new;
    <T> Arc<T> => Arc<T::Of<'a>>, Arc::new;
    <T: Clone> Cow<'_, T> => Cow<'a, T::Of<'a>>, Cow::Owned;
}

/// References that can be recorded but not decoded, since a record has nothing for them to borrow.
macro_rules! write_only {
    ($(<$($param:ident)?> $ty:ty => $of:ty, $description:expr, $encode:expr;)*) => {$(
        impl<$($param: EventPayload)?> EventPayload for $ty {
            type Of<'a> = $of;
            const TYPE: Type = $description;

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                $encode(&**self, out);
            }

            fn decode<'a>(_: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                Err(DecodeError::custom(
                    "this reference cannot borrow from a record; make it a `Cow` or an owned value, \
                     which are encoded the same way, or call `Record::value`",
                ))
            }
        }
    )*};
}

write_only! {
    <T> &T => &'a T::Of<'a>, Type::pointer::<T>(), encode_target::<T>;
    <T> &mut T => &'a mut T::Of<'a>, Type::pointer::<T>(), encode_target::<T>;
    <T> &mut [T] => &'a mut [T::Of<'a>], Type::sequence::<T>(), |items, out| Encoder::slice::<T>(out, items);
    <> &mut str => &'a mut str, String::TYPE, |text, out| Encoder::text(out, text);
}

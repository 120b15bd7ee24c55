//! Sequences, sets and maps: a count, then the items.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type, max};

/// Implements the trait for collections that are built from a `Vec` of their items.
macro_rules! sequences {
    ($($encode:ident $(with $hasher:ident)?: $ty:ty => $of:ty $(where $($bound:path),+)?;)*) => {$(
        impl<T: EventPayload $(, $hasher: BuildHasher + Default + 'static)?> EventPayload for $ty
        $(where $(for<'a> T::Of<'a>: $bound),+)?
        {
            type Of<'a> = $of;
            const TYPE: Type = Type::sequence::<T>();

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                $encode::<T>(self, out);
            }

            #[inline]
            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                Ok(input.sequence(T::TYPE.levels, T::decode)?.into_iter().collect())
            }
        }
    )*};
}

sequences! {
    encode_slice: Vec<T> => Vec<T::Of<'a>>;
    encode_slice: Box<[T]> => Box<[T::Of<'a>]>;
    encode_slice: Rc<[T]> => Rc<[T::Of<'a>]>;
    encode_slice: Arc<[T]> => Arc<[T::Of<'a>]>;
    encode_items: VecDeque<T> => VecDeque<T::Of<'a>>;
    encode_items: BTreeSet<T> => BTreeSet<T::Of<'a>> where Ord;
    encode_items with S: HashSet<T, S> => HashSet<T::Of<'a>, S> where Hash, Eq;
}

#[inline]
fn encode_slice<T: EventPayload>(items: &[T], out: &mut Encoder<'_>) {
    out.slice(items);
}

#[inline]
fn encode_items<'i, T: EventPayload + 'i>(
    items: impl IntoIterator<Item = &'i T>,
    out: &mut Encoder<'_>,
) {
    out.sequence(T::TYPE.levels, items, T::encode);
}

/// Any slice can be recorded, but only a byte slice can be decoded: a record's items are unaligned.
impl<T: EventPayload> EventPayload for &[T] {
    type Of<'a> = &'a [T::Of<'a>];
    const TYPE: Type = Type::sequence::<T>();

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.slice(self);
    }

    #[inline]
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        let bytes = T::__as_bytes(&[]).map(|_| input.borrow_bytes()).transpose()?;
        bytes.and_then(T::__from_bytes).ok_or_else(|| {
            DecodeError::custom(
                "only a slice of bytes can borrow from a record; make it a `Cow<[T]>` or a `Vec<T>`, \
                 which are encoded the same way, or call `Record::value`",
            )
        })
    }
}

impl<T: EventPayload + Clone> EventPayload for Cow<'_, [T]>
where
    for<'a> T::Of<'a>: Clone,
{
    type Of<'a> = Cow<'a, [T::Of<'a>]>;
    const TYPE: Type = Type::sequence::<T>();

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.slice(self);
    }

    #[inline]
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        if input.can_borrow() && T::__as_bytes(&[]).is_some() {
            <&[T]>::decode(input).map(Cow::Borrowed)
        } else {
            Vec::<T>::decode(input).map(Cow::Owned)
        }
    }
}

macro_rules! maps {
    ($($map:ident $(<$hasher:ident>)? where $($bound:path),+;)*) => {$(
        impl<K: EventPayload, V: EventPayload $(, $hasher: BuildHasher + Default + 'static)?>
            EventPayload for $map<K, V $(, $hasher)?>
        where
            $(for<'a> K::Of<'a>: $bound),+
        {
            type Of<'a> = $map<K::Of<'a>, V::Of<'a> $(, $hasher)?>;
            const TYPE: Type = Type::map::<K, V>();

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                out.sequence(max(K::TYPE.levels, V::TYPE.levels), self, |(key, value), out| {
                    key.encode(out);
                    value.encode(out);
                });
            }

            #[inline]
            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                let levels = max(K::TYPE.levels, V::TYPE.levels);
                Ok(input.sequence(levels, <(K, V)>::decode)?.into_iter().collect())
            }
        }
    )*};
}

#[cfg(feature = "indexmap")]
pub(in crate::payload) use maps;

maps! {
    BTreeMap where Ord;
    HashMap<S> where Hash, Eq;
}

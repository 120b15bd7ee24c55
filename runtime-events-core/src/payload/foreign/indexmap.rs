//! The `indexmap` crate. Its collections have the schemas of the standard ones, and keep their order.

use std::hash::{BuildHasher, Hash};

use ::indexmap::{IndexMap, IndexSet};

use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type, max};
use crate::payload::impls::maps;

maps! {
    IndexMap<S> where Hash, Eq;
}

impl<T: EventPayload, S: BuildHasher + Default + 'static> EventPayload for IndexSet<T, S>
where
    for<'a> T::Of<'a>: Hash + Eq,
{
    type Of<'a> = IndexSet<T::Of<'a>, S>;
    const TYPE: Type = Type::sequence::<T>();

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.sequence(T::TYPE.levels, self, T::encode);
    }

    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        Ok(Vec::<T>::decode(input)?.into_iter().collect())
    }
}

//! The `smallvec` crate. Its vector has the schema of a `Vec`.

use ::smallvec::SmallVec;

use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};

impl<T: EventPayload, const N: usize> EventPayload for SmallVec<[T; N]> {
    type Of<'a> = SmallVec<[T::Of<'a>; N]>;
    const TYPE: Type = Type::sequence::<T>();

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.slice::<T>(self);
    }

    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        Ok(Vec::<T>::decode(input)?.into_iter().collect())
    }
}

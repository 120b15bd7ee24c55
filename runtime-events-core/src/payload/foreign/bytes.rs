//! The `bytes` crate. Its buffers have the schema of a `Vec<u8>`.

use ::bytes::{Bytes, BytesMut};

use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};

macro_rules! buffers {
    ($($ty:ident $copy:ident),*) => {$(
        impl EventPayload for $ty {
            type Of<'a> = Self;
            const TYPE: Type = Type::sequence::<u8>();

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                out.slice::<u8>(self);
            }

            fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
                input.length_prefixed().map(Self::$copy)
            }
        }
    )*};
}

buffers!(Bytes copy_from_slice, BytesMut from);

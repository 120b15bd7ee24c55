//! Records any `Serialize` type as CBOR, and decodes it through `Deserialize`.

mod deserializer;
mod serializer;

use std::marker::PhantomData;

use ::serde::{Deserialize, Serialize};

use super::cbor::{self, Writer};
use super::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};
use super::dynamic::Value;

/// Records a value through its `Serialize` impl, without allocating. It decodes as a [`Value`].
///
/// Use it in a span's fields, as `fields(order = Serialized(order))`. For a derived field, write
/// `#[payload(serde)]` instead. Needs the feature `serde`.
#[derive(Clone, Copy, Debug)]
pub struct Serialized<T>(pub T);

impl<T: Serialize> EventPayload for Serialized<T> {
    type Of<'a> = Value;
    const TYPE: Type = cbor::TYPE;

    fn encode(&self, out: &mut Encoder<'_>) {
        SerdeField::encode(&self.0, out);
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Value, DecodeError> {
        Value::decode(input)
    }
}

/// The codec of a `serde` field. [`Deserialized`] decodes it.
#[derive(Debug)]
pub struct SerdeField;

#[allow(missing_docs)]
impl SerdeField {
    pub const TYPE: Type = cbor::TYPE;

    pub fn encode(field: &impl Serialize, out: &mut Encoder<'_>) {
        Writer::value(out, |writer| field.serialize(writer));
    }
}

/// Decodes a `serde` field. `Deserialized::<T>::decode` resolves to the inherent function if
/// `T: Deserialize`, and otherwise to [`NoDeserialize`]'s.
#[derive(Debug)]
pub struct Deserialized<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialized<T> {
    /// Fails if the recorded value is not a `T`.
    pub fn decode(input: &mut Decoder<'de, '_>) -> Result<T, DecodeError> {
        let bytes = input.opaque()?;
        deserializer::from_bytes(bytes, input.last_in_record(bytes.len()))
    }
}

/// See [`Deserialized`].
pub trait NoDeserialize<T> {
    /// Always fails.
    fn decode(_: &mut Decoder<'_, '_>) -> Result<T, DecodeError> {
        Err(DecodeError::custom(
            "the field's type has no `Deserialize`; derive it, bound a type parameter by \
             `DeserializeOwned`, read the field as a `Value`, or call `Record::value`",
        ))
    }
}

impl<T> NoDeserialize<T> for Deserialized<T> {}

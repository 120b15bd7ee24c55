//! Feeds CBOR to a `Deserialize` impl. Text and bytes borrow from the record where they may.

use std::fmt;

use ::serde::de::value::{MapAccessDeserializer, StrDeserializer};
use ::serde::de::{self, Deserialize, DeserializeSeed, Deserializer, Visitor};

use crate::payload::cbor::{Length, Reader, Token};
use crate::payload::codec::DecodeError;

/// `in_record` is a copy of `bytes` that the value may borrow from.
pub(super) fn from_bytes<'de, T: Deserialize<'de>>(
    bytes: &[u8],
    in_record: Option<&'de [u8]>,
) -> Result<T, DecodeError> {
    let reader = Reader::new(bytes).map_err(DecodeError::custom)?;
    T::deserialize(&mut Input { reader, in_record }).map_err(|Error(error)| error)
}

/// Keeps serde's trait out of the public API of [`DecodeError`].
#[derive(Debug)]
struct Error(DecodeError);

impl de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self(DecodeError::custom(cause))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.cause())
    }
}

impl std::error::Error for Error {}

struct Input<'de, 'b> {
    reader: Reader<'b>,
    in_record: Option<&'de [u8]>,
}

impl<'de, 'b> Input<'de, 'b> {
    fn peek(&self) -> Option<Token<'b>> {
        { self.reader }.token().ok()
    }

    /// The last `len` bytes that were read, if they may be borrowed.
    fn borrow_last(&self, len: usize) -> Option<&'de [u8]> {
        let bytes = self.in_record?;
        let end = bytes.len() - self.reader.rest.len();
        Some(&bytes[end - len..end])
    }

    /// Options and newtypes count too: a type can recurse through them without reading a byte.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let value = self.reader.descend().map_err(Error).and_then(|()| read(self));
        self.reader.ascend();
        value
    }

    fn items<T>(
        &mut self,
        length: Length,
        read: impl FnOnce(&mut Items<'_, 'de, 'b>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.nested(|input| {
            let mut items = Items { input, length, key: None };
            let value = read(&mut items)?;
            if items.input.reader.has_next(&mut items.length) {
                return Err(de::Error::custom("the value has more items than its type takes"));
            }
            Ok(value)
        })
    }
}

// Rust 1.85 needs the bound on `'de`.
impl<'de: 'b, 'b> Deserializer<'de> for &mut Input<'de, 'b> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.reader.token().map_err(Error)? {
            Token::Null => visitor.visit_unit(),
            Token::Bool(value) => visitor.visit_bool(value),
            // Most visitors take no 128-bit integer, however small.
            Token::Unsigned(number) => match number.try_into() {
                Ok(number) => visitor.visit_u64(number),
                Err(_) => visitor.visit_u128(number),
            },
            Token::Negative(number) => match number.try_into() {
                Ok(number) => visitor.visit_i64(number),
                Err(_) => visitor.visit_i128(number),
            },
            Token::F32(number) => visitor.visit_f32(number),
            Token::F64(number) => visitor.visit_f64(number),
            Token::Text(text) => match self.borrow_last(text.len()).map(std::str::from_utf8) {
                Some(Ok(text)) => visitor.visit_borrowed_str(text),
                _ => visitor.visit_str(text),
            },
            Token::Bytes(bytes) => match self.borrow_last(bytes.len()) {
                Some(bytes) => visitor.visit_borrowed_bytes(bytes),
                None => visitor.visit_bytes(bytes),
            },
            Token::Some => self.nested(|input| visitor.visit_some(input)),
            Token::Array(length) => self.items(length, |items| visitor.visit_seq(items)),
            Token::Map(length) => self.items(length, |entries| visitor.visit_map(entries)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.peek() {
            Some(Token::Null) => {
                self.reader.token().map_err(Error).and_then(|_| visitor.visit_none())
            }
            Some(Token::Some) => self.deserialize_any(visitor),
            _ => self.nested(|input| visitor.visit_some(input)),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.nested(|input| visitor.visit_newtype_struct(input))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let before = self.reader;
        match self.reader.token().map_err(Error)? {
            Token::Text(name) => visitor.visit_enum(StrDeserializer::new(name)),
            Token::Map(length) => {
                self.items(length, |entry| visitor.visit_enum(MapAccessDeserializer::new(entry)))
            }
            _ => {
                // The visitor words the error.
                self.reader = before;
                self.deserialize_any(visitor)
            }
        }
    }

    ::serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// The rest of an array or a map.
struct Items<'i, 'de, 'b> {
    input: &'i mut Input<'de, 'b>,
    length: Length,
    /// The last key, if it was text. It names the field in an error.
    key: Option<&'b str>,
}

impl<'de: 'b, 'b> de::SeqAccess<'de> for Items<'_, 'de, 'b> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let has_next = self.input.reader.has_next(&mut self.length);
        has_next.then(|| seed.deserialize(&mut *self.input)).transpose()
    }
}

impl<'de: 'b, 'b> de::MapAccess<'de> for Items<'_, 'de, 'b> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if !self.input.reader.has_next(&mut self.length) {
            return Ok(None);
        }
        self.key = if let Some(Token::Text(key)) = self.input.peek() { Some(key) } else { None };
        seed.deserialize(&mut *self.input).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let value = seed.deserialize(&mut *self.input);
        value.map_err(|Error(error)| Error(error.in_fields(self.key.as_slice())))
    }
}

//! Maps serde's data model to CBOR, with the same structure that `serde_json` gives it.

use std::fmt;

use ::serde::ser::{self, Serialize, Serializer};

use crate::payload::cbor::{Container, Failure, Group, Writer, Written};
use crate::text::FixedText;

impl ser::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(FixedText::shortened(message))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str())
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.0.as_str(), f)
    }
}

impl std::error::Error for Failure {}

macro_rules! scalars {
    ($($method:ident $ty:ty => $write:ident;)*) => {$(
        fn $method(self, value: $ty) -> Written {
            self.$write(value.into());
            Ok(())
        }
    )*};
}

type Opened<'w, 'e, 'a> = Result<Group<'w, 'e, 'a>, Failure>;

impl<'w, 'e, 'a> Serializer for &'w mut Writer<'e, 'a> {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Group<'w, 'e, 'a>;
    type SerializeTuple = Group<'w, 'e, 'a>;
    type SerializeTupleStruct = Group<'w, 'e, 'a>;
    type SerializeTupleVariant = Group<'w, 'e, 'a>;
    type SerializeMap = Group<'w, 'e, 'a>;
    type SerializeStruct = Group<'w, 'e, 'a>;
    type SerializeStructVariant = Group<'w, 'e, 'a>;

    scalars! {
        serialize_bool bool => bool;
        serialize_i8 i8 => signed;
        serialize_i16 i16 => signed;
        serialize_i32 i32 => signed;
        serialize_i64 i64 => signed;
        serialize_i128 i128 => signed;
        serialize_u8 u8 => unsigned;
        serialize_u16 u16 => unsigned;
        serialize_u32 u32 => unsigned;
        serialize_u64 u64 => unsigned;
        serialize_u128 u128 => unsigned;
        serialize_f32 f32 => f32;
        serialize_f64 f64 => f64;
        serialize_str &str => text;
        serialize_bytes &[u8] => bytes;
    }

    fn serialize_char(self, character: char) -> Written {
        self.name(character.encode_utf8(&mut [0; 4]));
        Ok(())
    }

    /// The default would allocate a `String`.
    fn collect_str<T: fmt::Display + ?Sized>(self, value: &T) -> Written {
        self.formatted(format_args!("{value}"));
        Ok(())
    }

    fn serialize_unit(self) -> Written {
        self.null();
        Ok(())
    }

    fn serialize_none(self) -> Written {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        self.some(|writer| value.serialize(writer))
    }

    fn serialize_unit_struct(self, _: &str) -> Written {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Written {
        self.name(variant);
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Written {
        self.nested(1, |writer| value.serialize(writer))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Written {
        self.variant(variant);
        self.nested(1, |writer| value.serialize(writer))
    }

    fn serialize_seq(self, _: Option<usize>) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Sequence, None))
    }

    fn serialize_tuple(self, _: usize) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Tuple, None))
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Tuple, None))
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Tuple, Some(variant)))
    }

    fn serialize_map(self, _: Option<usize>) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Map, None))
    }

    fn serialize_struct(self, _: &str, _: usize) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Struct, None))
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Opened<'w, 'e, 'a> {
        Ok(self.open(Container::Struct, Some(variant)))
    }

    /// Unlike the default, stops at the first item that does not fit.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Written {
        self.sequence(items, |item, writer| item.serialize(writer))
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Written {
        self.map(
            entries,
            |key, writer| key.serialize(writer),
            |value, writer| value.serialize(writer),
        )
    }
}

macro_rules! arrays {
    ($($trait:ident $method:ident;)*) => {$(
        impl ser::$trait for Group<'_, '_, '_> {
            type Ok = ();
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Written {
                self.item(|writer| item.serialize(writer))
            }

            fn end(self) -> Written {
                self.close()
            }
        }
    )*};
}

arrays! {
    SerializeSeq serialize_element;
    SerializeTuple serialize_element;
    SerializeTupleStruct serialize_field;
    SerializeTupleVariant serialize_field;
}

macro_rules! structs {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Group<'_, '_, '_> {
            type Ok = ();
            type Error = Failure;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &str, value: &T) -> Written {
                self.field(name, |writer| value.serialize(writer))
            }

            fn end(self) -> Written {
                self.close()
            }
        }
    )*};
}

structs!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Group<'_, '_, '_> {
    type Ok = ();
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Written {
        self.key(|writer| key.serialize(writer))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.item(|writer| value.serialize(writer))
    }

    fn end(self) -> Written {
        self.close()
    }
}

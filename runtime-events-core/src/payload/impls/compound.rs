//! Types with a fixed number of parts: `()`, `Option`, `Result`, tuples and arrays.

use super::scalar_payload;
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Fields, Type};

scalar_payload!(() as Unit, |_unit, _out| {}, |_input| Ok(()));

impl<T: EventPayload> EventPayload for Option<T> {
    type Of<'a> = Option<T::Of<'a>>;
    const TYPE: Type = Type::option::<T>();

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        self.is_some().encode(out);
        if let Some(value) = self {
            value.encode(out);
        }
    }

    #[inline]
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        if bool::decode(input)? { T::decode(input).map(Some) } else { Ok(None) }
    }
}

impl<T: EventPayload, E: EventPayload> EventPayload for Result<T, E> {
    type Of<'a> = Result<T::Of<'a>, E::Of<'a>>;
    const TYPE: Type = Type::__enum(
        "Result",
        &[("Ok", Fields::Unnamed(&[T::TYPE])), ("Err", Fields::Unnamed(&[E::TYPE]))],
    );

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        out.__variant(self.is_err().into(), 2);
        match self {
            Ok(value) => value.encode(out),
            Err(error) => error.encode(out),
        }
    }

    #[inline]
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        if input.__variant(2)? == 0 { T::decode(input).map(Ok) } else { E::decode(input).map(Err) }
    }
}

impl<T: EventPayload, const N: usize> EventPayload for [T; N] {
    type Of<'a> = [T::Of<'a>; N];
    const TYPE: Type = Type::array::<T>(N);

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        if let Some(bytes) = T::__as_bytes(self) {
            return out.put(bytes);
        }
        for item in self {
            out.item(|out| item.encode(out));
            if out.overflowed {
                break;
            }
        }
    }

    #[inline]
    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
        let mut items = [const { None }; N];
        for item in &mut items {
            *item = Some(input.item(T::decode)?);
        }
        Ok(items.map(|item| item.expect("the loop filled every item")))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_value:ident $($ty:ident $value:ident)*) => {
        tuples!(@one $first $first_value $($ty $value)*);
        tuples!($($ty $value)*);
    };
    (@one $($ty:ident $value:ident)*) => {
        impl<$($ty: EventPayload),*> EventPayload for ($($ty,)*) {
            type Of<'a> = ($($ty::Of<'a>,)*);
            const TYPE: Type = Type::tuple(&[$($ty::TYPE),*]);

            #[inline]
            fn encode(&self, out: &mut Encoder<'_>) {
                let ($($value,)*) = self;
                $($value.encode(out);)*
            }

            #[inline]
            fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<Self::Of<'a>, DecodeError> {
                Ok(($($ty::decode(input)?,)*))
            }
        }
    };
}

tuples!(A a B b C c D d E e F f G g H h I i J j K k L l);

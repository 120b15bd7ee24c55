//! Integers, floats, `bool` and `char`: fixed width, little-endian.

use std::num::NonZero;

use super::{invalid, scalar_payload};

macro_rules! numbers {
    ($($ty:ident $scalar:ident),*) => {$(
        scalar_payload!($ty as $scalar, |number, out| out.put(&number.to_le_bytes()), |input| {
            Ok($ty::from_le_bytes(*input.array()?))
        });
    )*};
}

numbers!(u16 U16, u32 U32, u64 U64, u128 U128, i8 I8, i16 I16, i32 I32, i64 I64, i128 I128);
numbers!(f32 F32, f64 F64);

scalar_payload! {
    u8 as U8, |byte, out| out.put(&[*byte]), |input| input.array().map(|&[byte]| byte),

    #[inline]
    fn __as_bytes(items: &[u8]) -> Option<&[u8]> {
        Some(items)
    }

    #[inline]
    fn __from_bytes(bytes: &[u8]) -> Option<&[u8]> {
        Some(bytes)
    }
}

/// Types that are encoded as another type, and validated when decoded.
macro_rules! checked {
    ($($ty:ty as $scalar:ident $written:ident, $write:expr, $check:expr;)*) => {$(
        scalar_payload!($ty as $scalar, |value, out| $write(*value).encode(out), |input| {
            let written = $written::decode(input)?;
            $check(written).ok_or_else(|| invalid(written, stringify!($ty)))
        });
    )*};
}

checked! {
    usize as U64 u64, |size| size as u64, |size| usize::try_from(size).ok();
    isize as I64 i64, |size| size as i64, |size| isize::try_from(size).ok();
    bool as Bool u8, u8::from, |byte| (byte < 2).then_some(byte == 1);
    char as Char u32, u32::from, char::from_u32;
}

macro_rules! non_zero {
    ($($ty:ident $scalar:ident),*) => {
        checked! { $(NonZero<$ty> as $scalar $ty, NonZero::<$ty>::get, NonZero::new;)* }
    };
}

non_zero!(u8 U8, u16 U16, u32 U32, u64 U64, u128 U128, usize U64);
non_zero!(i8 I8, i16 I16, i32 I32, i64 I64, i128 I128, isize I64);

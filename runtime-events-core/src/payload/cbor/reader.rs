//! Reads CBOR one token at a time. Every token takes at least a byte, which bounds the work.

use super::*;
use crate::payload::codec::DecodeError;

/// How many items or entries remain in an array or a map, or `None` if it ends at a break.
pub(crate) type Length = Option<u64>;

pub(crate) enum Token<'b> {
    Null,
    Bool(bool),
    Unsigned(u128),
    Negative(i128),
    F32(f32),
    F64(f64),
    Text(&'b str),
    Bytes(&'b [u8]),
    /// Precedes the value inside a `Some`.
    Some,
    Array(Length),
    Map(Length),
}

#[derive(Clone, Copy)]
pub(crate) struct Reader<'b> {
    pub(crate) rest: &'b [u8],
    depth: usize,
}

impl<'b> Reader<'b> {
    /// An error is the message that was recorded in place of a value that failed to serialise.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(bytes: &'b [u8]) -> Result<Self, String> {
        match bytes {
            [UNDEFINED, message @ ..] => {
                Err(format!("the value was not recorded: {}", String::from_utf8_lossy(message)))
            }
            _ => Ok(Self { rest: bytes, depth: 0 }),
        }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn token(&mut self) -> Result<Token<'b>, DecodeError> {
        let [first] = self.array()?;
        Ok(match (first, first & MAJOR_BITS) {
            (NULL, _) => Token::Null,
            (FALSE | TRUE, _) => Token::Bool(first == TRUE),
            (F32, _) => Token::F32(f32::from_be_bytes(self.array()?)),
            (F64, _) => Token::F64(f64::from_be_bytes(self.array()?)),
            (_, UNSIGNED) => Token::Unsigned(self.number(first)?.into()),
            (_, NEGATIVE) => Token::Negative(!i128::from(self.number(first)?)),
            (_, BYTES) => Token::Bytes(self.string(first)?),
            (_, TEXT) => {
                Token::Text(std::str::from_utf8(self.string(first)?).map_err(DecodeError::custom)?)
            }
            (_, ARRAY) => Token::Array(self.length(first)?),
            (_, MAP) => Token::Map(self.length(first)?),
            (_, TAG) => match u8::try_from(self.number(first)?) {
                Ok(TAG_SOME) => Token::Some,
                Ok(TAG_BIG_UNSIGNED) => Token::Unsigned(self.big_number()?),
                Ok(TAG_BIG_NEGATIVE) => {
                    let number = i128::try_from(self.big_number()?);
                    Token::Negative(!number.map_err(DecodeError::custom)?)
                }
                _ => return Err(unexpected(first)),
            },
            _ => return Err(unexpected(first)),
        })
    }

    /// Whether an array or a map has another item or entry. If it has none, moves past its end.
    pub(crate) fn has_next(&mut self, length: &mut Length) -> bool {
        match (*length, self.rest) {
            (Some(0), _) => return false,
            (Some(left), _) => *length = Some(left - 1),
            (None, [BREAK, rest @ ..]) => {
                (self.rest, *length) = (rest, Some(0));
                return false;
            }
            (None, _) => {}
        }
        true
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn descend(&mut self) -> Result<(), DecodeError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let cause = format!("the serde value nests more than {MAX_DEPTH} levels deep");
            return Err(DecodeError::custom(cause));
        }
        Ok(())
    }

    pub(crate) fn ascend(&mut self) {
        self.depth -= 1;
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(ends_too_soon)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[cfg_attr(on_demand, inline)]
    fn number(&mut self, first: u8) -> Result<u64, DecodeError> {
        Ok(match first & !MAJOR_BITS {
            small @ ..ONE_BYTE => small.into(),
            ONE_BYTE => u8::from_be_bytes(self.array()?).into(),
            TWO_BYTES => u16::from_be_bytes(self.array()?).into(),
            FOUR_BYTES => u32::from_be_bytes(self.array()?).into(),
            EIGHT_BYTES => u64::from_be_bytes(self.array()?),
            _ => return Err(unexpected(first)),
        })
    }

    #[cfg_attr(on_demand, inline)]
    fn big_number(&mut self) -> Result<u128, DecodeError> {
        match self.array()? {
            [first] if first == BYTES | 16 => self.array().map(u128::from_be_bytes),
            [first] => Err(unexpected(first)),
        }
    }

    #[cfg_attr(on_demand, inline)]
    fn length(&mut self, first: u8) -> Result<Length, DecodeError> {
        if first & !MAJOR_BITS == UNTIL_BREAK { Ok(None) } else { self.number(first).map(Some) }
    }

    #[cfg_attr(on_demand, inline)]
    fn string(&mut self, first: u8) -> Result<&'b [u8], DecodeError> {
        let len = usize::try_from(self.number(first)?).unwrap_or(usize::MAX);
        let (bytes, rest) = self.rest.split_at_checked(len).ok_or_else(ends_too_soon)?;
        self.rest = rest;
        Ok(bytes)
    }
}

#[cold]
#[cfg_attr(on_demand, inline)]
fn ends_too_soon() -> DecodeError {
    DecodeError::custom("the serde value ends too soon")
}

#[cold]
#[cfg_attr(on_demand, inline)]
fn unexpected(first: u8) -> DecodeError {
    DecodeError::custom(format_args!(
        "the serde value is damaged, or newer than this reader: an item begins with {first:#04x}"
    ))
}

//! The part of CBOR (RFC 8949) in which serde values are recorded.
//!
//! No CBOR crate serves here: their serialisers ask types for a compact form, in which a date or a
//! UUID is unreadable, and cannot shorten a value. Every reader must also show these values, and
//! the default build has no room for a dependency.

mod group;
mod reader;
mod writer;

pub(super) use group::Container;
#[cfg(feature = "serde")]
pub(super) use group::Group;
pub(super) use reader::{Length, Reader, Token};
#[cfg(feature = "serde")]
pub(super) use writer::Failure;
pub(super) use writer::{Writer, Written};

use super::codec::Type;
use crate::format::schema::reserved;

pub(super) const TYPE: Type = Type::opaque(reserved::SERDE);

/// How deep a value may nest. A derived `Deserialize` takes much stack for each level.
const MAX_DEPTH: usize = 128;

// An item's first byte has its major type in the top three bits.
const UNSIGNED: u8 = 0 << 5;
const NEGATIVE: u8 = 1 << 5;
const BYTES: u8 = 2 << 5;
pub(super) const TEXT: u8 = 3 << 5;
const ARRAY: u8 = 4 << 5;
const MAP: u8 = 5 << 5;
const TAG: u8 = 6 << 5;
const MAJOR_BITS: u8 = 7 << 5;

// The other bits hold a number below 24, or say how many bytes of number follow.
const ONE_BYTE: u8 = 24;
const TWO_BYTES: u8 = 25;
const FOUR_BYTES: u8 = 26;
const EIGHT_BYTES: u8 = 27;
const UNTIL_BREAK: u8 = 31;

const FALSE: u8 = 0xf4;
const TRUE: u8 = 0xf5;
const NULL: u8 = 0xf6;
const UNDEFINED: u8 = 0xf7;
const F32: u8 = 0xfa;
const F64: u8 = 0xfb;
pub(super) const BREAK: u8 = 0xff;

const TAG_BIG_UNSIGNED: u8 = 2;
const TAG_BIG_NEGATIVE: u8 = 3;
/// Tells `Some(None)` and `Some(())` from `None`.
const TAG_SOME: u8 = 122;

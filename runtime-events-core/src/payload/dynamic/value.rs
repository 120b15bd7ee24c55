//! A payload of any type, decoded by its schema.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// A decoded payload, for consumers that do not have its Rust type.
///
/// As in serde, `Some`, pointers and newtypes are transparent: each is represented by the value
/// inside. `Display` gives one line of Rust-like text with control characters escaped, so it is
/// safe to print; [`json`](Self::json) gives JSON.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `()`, a unit struct, or no payload.
    Unit,
    /// An `Option` that is `None`; in a serde value, also `()`.
    None,
    /// A `bool`.
    Bool(bool),
    /// An unsigned integer of any width.
    Unsigned(u128),
    /// A signed integer of any width.
    Signed(i128),
    /// An `f32`.
    F32(f32),
    /// An `f64`.
    F64(f64),
    /// A `char`.
    Char(char),
    /// Text, a path, a network address, a UUID, or a date or time from a date library.
    Text(String),
    /// A sequence or array of `u8`, or the bytes of an opaque type.
    Bytes(Vec<u8>),
    /// A `Duration`.
    Duration(Duration),
    /// A `SystemTime`.
    SystemTime(SystemTime),
    /// A sequence, set or array.
    Sequence(Vec<Value>),
    /// A tuple, or unnamed fields.
    Tuple(Vec<Value>),
    /// A map's keys and values, in the order that they were written.
    Map(Vec<(Value, Value)>),
    /// Named fields, in declaration order; in a serde value, also a map whose keys are text.
    Struct(Vec<(Arc<str>, Value)>),
    /// An enum's variant by name, with its fields unless it is a unit variant.
    Variant(Arc<str>, Option<Box<Value>>),
}

impl Value {
    /// Returns the named field, if this is a struct that has it.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub fn get(&self, field: &str) -> Option<&Value> {
        let Self::Struct(fields) = self else { return None };
        fields.iter().find(|(name, _)| **name == *field).map(|(_, value)| value)
    }

    /// Returns the integer, if this is one that fits in an `i128`.
    #[must_use]
    pub fn as_i128(&self) -> Option<i128> {
        match *self {
            Self::Unsigned(number) => number.try_into().ok(),
            Self::Signed(number) => Some(number),
            _ => None,
        }
    }

    /// Returns the nearest `f64`, if this is an integer or a float.
    #[must_use]
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Unsigned(number) => Some(number as f64),
            Self::Signed(number) => Some(number as f64),
            Self::F32(number) => Some(number.into()),
            Self::F64(number) => Some(number),
            _ => None,
        }
    }

    /// Returns the string, if this is a [`Text`](Self::Text).
    #[must_use]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Displays the value as one line of JSON, as `serde_json` would write the recorded type.
    ///
    /// Two cases that `serde_json` rejects are also handled: a map key that has no string form is
    /// written as its `Display` text, and a time before 1970 has negative seconds. A key that an
    /// object already has gets a suffix: `id`, `id#2`.
    #[must_use]
    pub fn json(&self) -> impl fmt::Display + '_ {
        super::Json(self, super::Numbers::AsSerde)
    }
}

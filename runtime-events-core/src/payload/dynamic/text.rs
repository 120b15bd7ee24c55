//! Formats a [`Value`] as Rust-like text that is safe to print on a terminal.

use std::fmt::{self, Display};
use std::time::SystemTime;

use super::Value;
use super::calendar::{SECS_PER_DAY, date_of};
use crate::payload::codec::Escaped;
use crate::payload::impls::since_epoch;

impl Display for Value {
    #[allow(clippy::recursive_format_impl, reason = "the inner call has no width")]
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_some() {
            return f.pad(&self.to_string());
        }
        let write_value = |f: &mut fmt::Formatter<'_>, value: &Self| value.fmt(f);
        match self {
            Value::Sequence(items) => separated(f, ["[", ", ", "]"], items, write_value),
            Value::Tuple(items) => separated(f, ["(", ", ", ")"], items, write_value),
            Value::Map(entries) => separated(f, ["{", ", ", "}"], entries, |f, (key, value)| {
                write_entry(f, key, value)
            }),
            Value::Struct(fields) if fields.is_empty() => f.write_str("{}"),
            Value::Struct(fields) => {
                separated(f, ["{ ", ", ", " }"], fields, |f, (name, value)| {
                    write_entry(f, &Escaped(name), value)
                })
            }
            Value::Variant(name, Some(fields)) => {
                Escaped(name).fmt(f)?;
                let brackets = match **fields {
                    Value::Tuple(_) => ["", "", ""],
                    Value::Struct(_) => [" ", "", ""],
                    _ => ["(", "", ")"],
                };
                separated(f, brackets, [&**fields], write_value)
            }
            leaf => write_leaf(f, leaf),
        }
    }
}

#[cfg_attr(on_demand, inline)]
fn write_entry(f: &mut fmt::Formatter<'_>, key: &dyn Display, value: &Value) -> fmt::Result {
    key.fmt(f)?;
    f.write_str(": ")?;
    value.fmt(f)
}

/// A separate function, so that each level of a deeply nested value uses little stack.
#[cfg_attr(on_demand, inline)]
fn write_leaf(f: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    match value {
        Value::None => f.write_str("None"),
        Value::Bool(value) => write!(f, "{value}"),
        Value::Unsigned(number) => write!(f, "{number}"),
        Value::Signed(number) => write!(f, "{number}"),
        Value::F32(number) => write!(f, "{number:?}"),
        Value::F64(number) => write!(f, "{number:?}"),
        Value::Char(character) => write!(f, "{character:?}"),
        Value::Text(text) => write!(f, "{text:?}"),
        Value::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
        Value::Duration(duration) => write!(f, "{duration:?}"),
        Value::SystemTime(time) => write_utc(f, *time),
        Value::Variant(name, _) => Escaped(name).fmt(f),
        _ => f.write_str("()"),
    }
}

/// Writes a time in RFC 3339 format.
#[cfg_attr(on_demand, inline)]
fn write_utc(f: &mut fmt::Formatter<'_>, time: SystemTime) -> fmt::Result {
    let (secs, nanos) = since_epoch(time);
    let (year, month, day) = date_of(secs.div_euclid(SECS_PER_DAY));
    let second = secs.rem_euclid(SECS_PER_DAY);
    let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
    write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{nanos:09}Z")
}

/// Writes `items` between `open` and `close`, with `separator` between them.
pub(super) fn separated<T>(
    f: &mut fmt::Formatter<'_>,
    [open, separator, close]: [&str; 3],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    f.write_str(open)?;
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            f.write_str(separator)?;
        }
        write(f, item)?;
    }
    f.write_str(close)
}

//! Formats a [`Value`] as JSON, following serde's conventions.

use std::fmt::{self, Display, Write};

use super::Value;
use super::text::separated;
use crate::payload::impls::since_epoch;

const ARRAY: [&str; 3] = ["[", ",", "]"];
const OBJECT: [&str; 3] = ["{", ",", "}"];

pub(super) struct Json<'a>(pub(super) &'a Value);

impl Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Sequence(items) | Value::Tuple(items) => {
                separated(f, ARRAY, items, |f, item| Json(item).fmt(f))
            }
            Value::Map(entries) => separated(f, OBJECT, entries, |f, (key, value)| {
                write_key(f, key)?;
                f.write_char(':')?;
                Json(value).fmt(f)
            }),
            Value::Struct(fields) => {
                separated(f, OBJECT, fields, |f, (name, value)| write_member(f, name, value))
            }
            Value::Variant(name, Some(fields)) => {
                separated(f, OBJECT, [fields], |f, fields| write_member(f, name, fields))
            }
            leaf => write_leaf(f, leaf),
        }
    }
}

/// A separate function, so that each level of a deeply nested value uses little stack.
fn write_leaf(f: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    match value {
        Value::Bool(value) => write!(f, "{value}"),
        Value::Unsigned(number) => write!(f, "{number}"),
        Value::Signed(number) => write!(f, "{number}"),
        Value::F32(number) if number.is_finite() => write!(f, "{number:?}"),
        Value::F64(number) if number.is_finite() => write!(f, "{number:?}"),
        Value::Char(character) => write_string(f, character.encode_utf8(&mut [0; 4])),
        Value::Text(text) => write_string(f, text),
        Value::Variant(name, _) => write_string(f, name),
        Value::Bytes(bytes) => separated(f, ARRAY, bytes, |f, byte| write!(f, "{byte}")),
        Value::Duration(duration) => {
            write!(f, r#"{{"secs":{},"nanos":{}}}"#, duration.as_secs(), duration.subsec_nanos())
        }
        Value::SystemTime(time) => {
            let (secs, nanos) = since_epoch(*time);
            write!(f, r#"{{"secs_since_epoch":{secs},"nanos_since_epoch":{nanos}}}"#)
        }
        _ => f.write_str("null"),
    }
}

fn write_member(f: &mut fmt::Formatter<'_>, name: &str, value: &Value) -> fmt::Result {
    write_string(f, name)?;
    f.write_char(':')?;
    Json(value).fmt(f)
}

/// A key that is not a JSON string is written as its `Display` text. Quoting its JSON instead would
/// double the output for each map that is nested as a key of another.
fn write_key(f: &mut fmt::Formatter<'_>, key: &Value) -> fmt::Result {
    match key {
        Value::Char(_) | Value::Text(_) | Value::Variant(_, None) => write_leaf(f, key),
        _ => write_string(f, &key.to_string()),
    }
}

fn write_string(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    f.write_char('"')?;
    let mut plain_from = 0;
    for (at, special) in text.match_indices(|c: char| c.is_control() || c == '"' || c == '\\') {
        f.write_str(&text[plain_from..at])?;
        plain_from = at + special.len();
        match special {
            "\"" | "\\" => write!(f, "\\{special}"),
            "\n" => f.write_str("\\n"),
            "\r" => f.write_str("\\r"),
            "\t" => f.write_str("\\t"),
            _ => special.encode_utf16().try_for_each(|unit| write!(f, "\\u{unit:04x}")),
        }?;
    }
    f.write_str(&text[plain_from..])?;
    f.write_char('"')
}

//! Formats a [`Value`] as JSON, following serde's conventions.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use super::Value;
use super::keys::distinct_keys;
use super::text::separated;
use crate::payload::impls::since_epoch;

const ARRAY: [&str; 3] = ["[", ",", "]"];
const OBJECT: [&str; 3] = ["{", ",", "}"];

/// Which numbers the reader of the JSON can hold. The others are written as strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// Every integer, and every finite float.
    Any,
    /// Integers in the range of `i64`, and every finite float.
    Int64,
    /// Like `Any`, except that a float which is not finite becomes `null`.
    AsSerde,
}

/// Displays a value as one line of JSON, in which no object has a key twice.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(pub &'a Value, pub Numbers);

impl Display for Json<'_> {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(value, numbers) = *self;
        let members = match value {
            Value::Sequence(items) | Value::Tuple(items) => {
                return separated(f, ARRAY, items, |f, item| Json(item, numbers).fmt(f));
            }
            _ => members(value),
        };
        let Some(members) = members else { return write_leaf(f, value, numbers) };
        separated(f, OBJECT, &members, |f, (key, value)| {
            write_string(f, key)?;
            f.write_char(':')?;
            Json(value, numbers).fmt(f)
        })
    }
}

/// The text that stands for NaN or an infinity. Rust, JavaScript, Python and SQL can parse it.
#[must_use]
pub fn non_finite_name(number: f64) -> Option<&'static str> {
    match number {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        _ => number.is_nan().then_some("NaN"),
    }
}

/// The keys and values, if `value` is written as an object.
#[cfg_attr(on_demand, inline)]
fn members(value: &Value) -> Option<Vec<(Cow<'_, str>, &Value)>> {
    Some(match value {
        Value::Map(entries) => {
            distinct_keys(entries.iter().map(|(key, value)| (key_text(key), value)))
        }
        Value::Struct(fields) => distinct_keys(fields.iter().map(|(name, value)| (&**name, value))),
        Value::Variant(name, Some(fields)) => vec![(Cow::Borrowed(&**name), &**fields)],
        _ => return None,
    })
}

/// A key that is not a JSON string is written as its `Display` text. Quoting its JSON instead would
/// double the output for each map that is nested as a key of another.
#[cfg_attr(on_demand, inline)]
fn key_text(key: &Value) -> Cow<'_, str> {
    match key {
        Value::Char(character) => character.to_string().into(),
        Value::Text(text) => text.into(),
        Value::Variant(name, None) => Cow::Borrowed(name),
        _ => key.to_string().into(),
    }
}

/// A separate function, so that each level of a deeply nested value uses little stack.
#[cfg_attr(on_demand, inline)]
fn write_leaf(f: &mut fmt::Formatter<'_>, value: &Value, numbers: Numbers) -> fmt::Result {
    match value {
        Value::Bool(value) => write!(f, "{value}"),
        Value::Unsigned(number) => write_integer(f, *number, numbers),
        Value::Signed(number) => write_integer(f, *number, numbers),
        Value::F32(number) if number.is_finite() => write!(f, "{number:?}"),
        Value::F64(number) if number.is_finite() => write!(f, "{number:?}"),
        Value::Char(character) => write_string(f, character.encode_utf8(&mut [0; 4])),
        Value::Text(text) => write_string(f, text),
        Value::Variant(name, _) => write_string(f, name),
        Value::Bytes(bytes) => separated(f, ARRAY, bytes, |f, byte| write!(f, "{byte}")),
        Value::Duration(duration) => {
            f.write_str(r#"{"secs":"#)?;
            write_integer(f, duration.as_secs(), numbers)?;
            write!(f, r#","nanos":{}}}"#, duration.subsec_nanos())
        }
        Value::SystemTime(time) => {
            let (secs, nanos) = since_epoch(*time);
            write!(f, r#"{{"secs_since_epoch":{secs},"nanos_since_epoch":{nanos}}}"#)
        }
        _ => match value.as_f64().and_then(non_finite_name) {
            Some(name) if numbers != Numbers::AsSerde => write_string(f, name),
            _ => f.write_str("null"),
        },
    }
}

fn write_integer(
    f: &mut fmt::Formatter<'_>,
    number: impl Copy + Display + TryInto<i64>,
    numbers: Numbers,
) -> fmt::Result {
    match numbers == Numbers::Int64 && number.try_into().is_err() {
        true => write!(f, "\"{number}\""),
        false => write!(f, "{number}"),
    }
}

#[cfg_attr(on_demand, inline)]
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

//! A [`Value`] as Rust-like text that is safe to print on a terminal.

use std::fmt::{self, Display, Write};
use std::time::SystemTime;

use super::Value;
use super::impls::since_epoch;

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_some() { f.pad(&Text(self).to_string()) } else { Text(self).fmt(f) }
    }
}

struct Text<'a>(&'a Value);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Sequence(items) => {
                separated(f, ["[", ", ", "]"], items, |f, item| Text(item).fmt(f))
            }
            Value::Tuple(items) => {
                separated(f, ["(", ", ", ")"], items, |f, item| Text(item).fmt(f))
            }
            Value::Map(entries) => separated(f, ["{", ", ", "}"], entries, |f, (key, value)| {
                write_entry(f, &Text(key), value)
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
                separated(f, brackets, [fields], |f, fields| Text(fields).fmt(f))
            }
            leaf => write_leaf(f, leaf),
        }
    }
}

fn write_entry(f: &mut fmt::Formatter<'_>, key: &dyn Display, value: &Value) -> fmt::Result {
    key.fmt(f)?;
    f.write_str(": ")?;
    Text(value).fmt(f)
}

/// Apart from the above, so that each level of a deep value takes little stack.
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

/// Writes a time in the form of RFC 3339.
fn write_utc(f: &mut fmt::Formatter<'_>, time: SystemTime) -> fmt::Result {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let (secs, nanos) = since_epoch(time);
    let (days, second) = (secs.div_euclid(86_400), secs.rem_euclid(86_400));
    // The calendar repeats every 400 years, so few months are left to count off.
    let (mut year, mut month) = (1970 + 400 * days.div_euclid(DAYS_IN_400_YEARS), 1);
    let mut day = days.rem_euclid(DAYS_IN_400_YEARS);
    loop {
        let month_days = match month {
            2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if day < month_days {
            break;
        }
        day -= month_days;
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    let (day, hour, minute, second) = (day + 1, second / 3600, second / 60 % 60, second % 60);
    write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{nanos:09}Z")
}

/// Text from a file, without quotes, with whatever does not print escaped.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            ' '..='~' => f.write_char(character),
            _ => write!(f, "{}", character.escape_debug()),
        })
    }
}

/// Writes `items` between an opening and a closing text, with a separator.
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

//! The value in a condition, and how a recorded value of any type compares with it.

use std::cmp::Ordering;

use runtime_events::Value;
use runtime_events::tools::glob_matches;
use runtime_events::tools::reserved::REDACTED_TEXT;

use super::number::Decimal;
use crate::comparison::{QUOTES, Relation, parse_integer};
use crate::parse;

/// The endings of the names of numeric fields that hold a time, with its unit as a power of ten
/// nanoseconds.
const TIME_UNITS: [(&str, i32); 4] = [("_ns", 0), ("_us", 3), ("_ms", 6), ("_secs", 9)];
/// Shorter text of hex digits may be a word, such as `Dec`.
const LEAST_HEX_DIGITS: usize = 8;

/// Every way in which the user's text can be read. The recorded value's type chooses among them.
#[derive(Clone, Debug)]
pub struct Literal {
    pub text: String,
    is_glob: bool,
    /// Quotes ask for text as it is, so that `"007"` differs from `"7"`.
    is_quoted: bool,
    number: Option<Decimal>,
    floats: Option<(f32, f64)>,
    duration_ns: Option<u128>,
    hex: Option<String>,
}

impl Literal {
    /// `field` may say that its numbers are times.
    pub fn new(typed: &str, field: &str) -> Result<Self, String> {
        let typed = inside(typed, "Some(", ")").unwrap_or(typed);
        let opened =
            QUOTES.into_iter().find_map(|(open, close)| Some((typed.strip_prefix(open)?, close)));
        let text = match opened {
            Some((rest, close)) => rest.strip_suffix(close).ok_or("a quote is not closed")?,
            None if typed.is_empty() => return Err("the value is missing".into()),
            None => typed,
        };
        let plain = text.replace('−', "-");
        let in_hex = || u128::from_str_radix(plain.to_lowercase().strip_prefix("0x")?, 16).ok();
        let number = Decimal::parse(&plain)
            .or_else(|| in_hex().map(Decimal::unsigned))
            .or_else(|| parse_integer(&plain).map(Decimal::signed));
        let duration_ns = parse::duration(text).ok().map(|duration| duration.as_nanos());
        let in_unit_of_field = || {
            let (_, power) = TIME_UNITS.into_iter().find(|(ending, _)| field.ends_with(ending))?;
            Decimal::unsigned(duration_ns?).scaled(-power)
        };
        let number = number.or_else(in_unit_of_field);
        let digits = number.as_ref().map_or(plain, Decimal::to_text);
        Ok(Self {
            text: text.into(),
            is_glob: text.contains(['*', '?']),
            is_quoted: opened.is_some(),
            number,
            floats: digits.parse().ok().zip(digits.parse().ok()),
            duration_ns,
            hex: hex_digits(text),
        })
    }

    /// Whether `<` and `>` mean anything with it: it is a number, a duration, a date or in quotes.
    pub fn has_order(&self) -> bool {
        let is_date =
            self.text.starts_with(|c: char| c.is_ascii_digit()) && self.text.contains(['-', ':']);
        self.is_amount() || self.is_quoted || is_date
    }

    fn is_amount(&self) -> bool {
        self.number.is_some() || self.floats.is_some() || self.duration_ns.is_some()
    }

    /// Whether `value` has this relation to the literal. For a list, one item is enough.
    pub fn holds(&self, relation: Relation, value: &Value) -> bool {
        match (relation, value) {
            (_, Value::Variant(name, _)) if &**name == REDACTED_TEXT => false,
            (_, Value::Text(text)) if text == REDACTED_TEXT => false,
            (Relation::Equal, _) => self.equals(value),
            // What was cut off may have made it equal.
            (Relation::Unequal, Value::Text(text)) if self.may_continue(text) => false,
            (Relation::Unequal, _) => !self.equals(value),
            (_, Value::Sequence(items)) => items.iter().any(|item| self.holds(relation, item)),
            _ => self.order_of(value).is_some_and(|ordering| relation.holds(ordering)),
        }
    }

    fn may_continue(&self, text: &str) -> bool {
        text.strip_suffix('…').is_some_and(|start| self.is_glob || self.text.starts_with(start))
    }

    fn equals(&self, value: &Value) -> bool {
        let is_word = |word: &str| self.text.eq_ignore_ascii_case(word);
        let is_equal = match value {
            Value::None => return is_word("none") || is_word("null"),
            Value::Bool(flag) => is_word(if *flag { "true" } else { "false" }),
            Value::Text(text) => return self.is_text(text) || self.equals_text(unwrapped(text)),
            Value::Char(letter) => self.is_text(letter.encode_utf8(&mut [0; 4])),
            Value::Variant(name, _) => {
                self.is_text(name)
                    || self
                        .text
                        .rsplit("::")
                        .next()
                        .is_some_and(|last| last.eq_ignore_ascii_case(name))
            }
            Value::Sequence(items) => items.iter().any(|item| self.equals(item)),
            Value::Bytes(bytes) => self.hex.as_ref().is_some_and(|hex| {
                *hex == String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")))
            }),
            Value::Unsigned(_) | Value::Signed(_) if !self.is_glob => {
                return self.order_of(value).is_some_and(Ordering::is_eq);
            }
            _ => self.order_of(value).is_some_and(Ordering::is_eq),
        };
        is_equal || self.is_text(&value.to_string())
    }

    fn is_text(&self, text: &str) -> bool {
        self.text == text || self.is_glob && glob_matches(&self.text, text)
    }

    fn equals_text(&self, text: &str) -> bool {
        let is_same_amount = || self.order_of_amount(text).is_some_and(Ordering::is_eq);
        self.is_text(text)
            || !self.is_quoted && is_same_amount()
            || self.hex.is_some() && self.hex == hex_digits(text)
    }

    /// How `value` compares with the literal, if it can.
    fn order_of(&self, value: &Value) -> Option<Ordering> {
        match value {
            Value::Unsigned(number) => self.order_of_number(&Decimal::unsigned(*number)),
            Value::Signed(number) => self.order_of_number(&Decimal::signed(*number)),
            Value::F32(number) => number.partial_cmp(&self.floats?.0),
            Value::F64(number) => number.partial_cmp(&self.floats?.1),
            Value::Duration(duration) => Some(duration.as_nanos().cmp(&self.duration_ns?)),
            Value::Text(text) if self.is_amount() => self.order_of_amount(unwrapped(text)),
            Value::Text(text) => Some(unwrapped(text).cmp(&self.text)),
            Value::SystemTime(_) if !self.is_amount() => Some(value.to_string().cmp(&self.text)),
            _ => None,
        }
    }

    fn order_of_number(&self, number: &Decimal) -> Option<Ordering> {
        match &self.number {
            Some(own) => Some(number.compare(own)),
            // Only a float has room for this literal, so it is beyond every integer.
            None => 0.0.partial_cmp(&self.floats?.1),
        }
    }

    /// For a number or a duration that was recorded as text.
    fn order_of_amount(&self, text: &str) -> Option<Ordering> {
        let as_number = || Some(Decimal::parse_recorded(text)?).zip(self.number.as_ref());
        match self.number.is_some().then(as_number).flatten() {
            Some((number, own)) => Some(number.compare(own)),
            None => {
                let own_ns = self.duration_ns?;
                Some(parse::duration(text).ok()?.as_nanos().cmp(&own_ns))
            }
        }
    }
}

fn inside<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

/// The value in text that `Debug` wrote: `7` for `Some(UserId(7))`, and `a` for `"a"`.
fn unwrapped(mut text: &str) -> &str {
    let is_type = |name: &str| {
        name.starts_with(char::is_uppercase) && name.chars().all(char::is_alphanumeric)
    };
    while let Some((name, rest)) = text.strip_suffix(')').and_then(|text| text.split_once('('))
        && is_type(name)
    {
        text = rest;
    }
    inside(text, "\"", "\"").unwrap_or(text)
}

/// The digits of a trace id or a UUID, in lower case and without a UUID's hyphens.
pub fn hex_digits(text: &str) -> Option<String> {
    let is_uuid = text.len() == 36 && text.matches('-').count() == 4;
    let is_hex = text.chars().all(|c| c.is_ascii_hexdigit() || is_uuid && c == '-');
    (is_hex && text.len() >= LEAST_HEX_DIGITS).then(|| text.replace('-', "").to_ascii_lowercase())
}

//! Decimal numbers that compare exactly, however they were written.

use std::cmp::Ordering;

/// More digits than any `u128` or `f64` needs, so that `1e999999` takes no memory.
const MAX_EXPONENT: i32 = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decimal {
    is_negative: bool,
    whole: u128,
    /// The digits after the point, without trailing zeros.
    fraction: String,
}

impl Decimal {
    pub fn unsigned(whole: u128) -> Self {
        Self { is_negative: false, whole, fraction: String::new() }
    }

    pub fn signed(number: i128) -> Self {
        Self { is_negative: number < 0, ..Self::unsigned(number.unsigned_abs()) }
    }

    /// Reads `007`, `-1.50` or `1e3`. `None` if the whole part needs more than 128 bits.
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_digits = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        if !is_digits || whole.len() + fraction.len() == 0 {
            return None;
        }
        let exponent =
            exponent.parse().ok().filter(|e| (-MAX_EXPONENT..MAX_EXPONENT).contains(e))?;
        Self::shifted(text.starts_with('-'), (whole, fraction), exponent)
    }

    /// Like [`Self::parse`], for recorded text. There, `12e3` is more likely an id in hex.
    pub fn parse_recorded(text: &str) -> Option<Self> {
        Self::parse(text).filter(|_| !text.contains(['e', 'E']) || text.contains(['.', '-', '+']))
    }

    /// This number times ten to the power of `exponent`.
    pub fn scaled(&self, exponent: i32) -> Option<Self> {
        Self::shifted(self.is_negative, (&self.whole.to_string(), &self.fraction), exponent)
    }

    fn shifted(is_negative: bool, (whole, fraction): (&str, &str), exponent: i32) -> Option<Self> {
        let zeros = "0".repeat(exponent.unsigned_abs() as usize);
        let (digits, point) = match exponent < 0 {
            true => (["0", &zeros, whole, fraction].concat(), 1 + whole.len()),
            false => (["0", whole, fraction, &zeros].concat(), 1 + whole.len() + zeros.len()),
        };
        let (whole, fraction) =
            (digits[..point].parse().ok()?, digits[point..].trim_end_matches('0'));
        let is_negative = is_negative && (whole > 0 || !fraction.is_empty());
        Some(Self { is_negative, whole, fraction: fraction.into() })
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let size = (self.whole, &self.fraction).cmp(&(other.whole, &other.fraction));
        let by_sign = other.is_negative.cmp(&self.is_negative);
        by_sign.then(if self.is_negative { size.reverse() } else { size })
    }

    /// A spelling that Rust's floats parse.
    pub fn to_text(&self) -> String {
        format!("{}{}.{}0", if self.is_negative { "-" } else { "" }, self.whole, self.fraction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_ordered_by_value() {
        let max = u128::MAX.to_string();
        let ascending = ["-1e3", "-2.5", "-2.25", "-0", "1e-3", ".5", "007", "7.000001", &max];
        let numbers = ascending.map(|text| Decimal::parse(text).unwrap());
        assert!(numbers.is_sorted_by(|a, b| a.compare(b).is_lt()), "{numbers:?}");
        assert_eq!(Decimal::parse("73.510e2"), Some(Decimal::unsigned(7351)));
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", ".", "-", "e3", "1e", "1.2.3", "1e39", "1e-2147483648", "NaN", "٣"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
        assert_eq!(Decimal::parse_recorded("12e3"), None);
    }
}

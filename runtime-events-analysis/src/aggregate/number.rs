//! The value of a counter.

use std::cmp::Ordering;
use std::fmt;

use runtime_events::Record;
use runtime_events::tools::Measure;
use serde::Serialize;

use crate::units::{count, duration, float};

/// A counter's value. In JSON it is a plain number, and it displays as in `rte`'s tables.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Number {
    /// The value of an int event.
    Int(i128),
    /// The value of an event that is one `f32` or `f64`.
    Float(f64),
    /// The value of an event that is one `Duration`.
    Nanoseconds(i128),
}

impl Number {
    /// The value of a record, if its event is a counter. An `id` event is not one.
    #[doc(hidden)]
    #[inline(always)]
    pub fn of(record: &Record<'_>) -> Option<Self> {
        match record.int() {
            Some(value) => (!record.event().is_id()).then_some(Self::Int(value)),
            None => Self::decode(record.event().measure()?, record.bytes()),
        }
    }

    fn decode(measure: Measure, bytes: &[u8]) -> Option<Self> {
        match measure {
            Measure::F32 => widened(f32::from_le_bytes(*bytes.first_chunk()?)).map(Self::Float),
            Measure::F64 => Some(Self::Float(f64::from_le_bytes(*bytes.first_chunk()?))),
            Measure::Duration => {
                let (seconds, rest) = bytes.split_first_chunk()?;
                let ns = i128::from(u32::from_le_bytes(*rest.first_chunk()?));
                let whole_ns = i128::from(u64::from_le_bytes(*seconds)) * 1_000_000_000;
                (ns < 1_000_000_000).then_some(Self::Nanoseconds(whole_ns + ns))
            }
            Measure::Histograms => None,
        }
    }

    /// The nearest `f64`. A duration is in nanoseconds.
    #[must_use]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) | Self::Nanoseconds(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Compares by value. `None` for NaN, and between a duration and a plain number.
    #[doc(hidden)]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) | (Self::Nanoseconds(a), Self::Nanoseconds(b)) => {
                Some(a.cmp(&b))
            }
            (Self::Nanoseconds(_), _) | (_, Self::Nanoseconds(_)) => None,
            _ => self.as_f64().partial_cmp(&other.as_f64()),
        }
    }
}

/// Converts through the shortest decimal form, so that 0.1 does not become 0.10000000149.
fn widened(value: f32) -> Option<f64> {
    use std::io::Write;
    let mut text = std::io::Cursor::new([0; 24]);
    write!(text, "{value:e}").ok()?;
    str::from_utf8(&text.get_ref()[..text.position() as usize]).ok()?.parse().ok()
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Int(value) => count(value),
            Self::Float(value) => float(value),
            Self::Nanoseconds(ns) => match u64::try_from(ns) {
                Ok(ns) => duration(ns),
                Err(_) => format!("{} s", float(ns as f64 / 1e9)),
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_f32_keeps_the_digits_that_it_was_written_with() {
        for (narrow, wide) in [(0.1, 0.1), (f32::MIN, -3.4028235e38), (1e-45, 1e-45)] {
            assert_eq!(widened(narrow), Some(wide));
        }
        assert_eq!(widened(f32::NEG_INFINITY), Some(f64::NEG_INFINITY));
        assert!(widened(f32::NAN).unwrap().is_nan());
    }
}

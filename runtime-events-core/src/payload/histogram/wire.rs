//! A histogram's schema and bytes, which `docs/formats/payload.md` specifies.

use super::Histogram;
use super::buckets::Precision;
use crate::format::schema::{Group, NodeId, Scalar, TypeNode, reserved};
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};

/// The types of all the fields but the last, which is a sequence of bytes.
const SCALARS: [Scalar; 5] = [Scalar::U64, Scalar::U128, Scalar::U64, Scalar::U64, Scalar::U8];

/// Whether a struct in a schema is a histogram. `node` looks up the type of a field.
pub(in crate::payload) fn is_histogram<'a>(
    group: &Group,
    node: impl Fn(NodeId) -> &'a TypeNode,
) -> bool {
    let is = |id, scalar| matches!(node(id), TypeNode::Scalar(found) if *found == scalar);
    let Some(((_, buckets), totals)) = group.fields.split_last() else { return false };
    *group.name == *reserved::HISTOGRAM
        && totals.len() == SCALARS.len()
        && totals.iter().zip(SCALARS).all(|((_, id), scalar)| is(*id, scalar))
        && matches!(node(*buckets), TypeNode::Sequence(item) if is(*item, Scalar::U8))
}

impl EventPayload for Histogram {
    type Of<'a> = Self;
    const TYPE: Type = Type::structure(
        reserved::HISTOGRAM,
        &[
            ("count", u64::TYPE),
            ("sum", u128::TYPE),
            ("min", u64::TYPE),
            ("max", u64::TYPE),
            ("precision", u8::TYPE),
            ("buckets", <Vec<u8>>::TYPE),
        ],
    );

    #[cfg_attr(on_demand, inline)]
    fn encode(&self, out: &mut Encoder<'_>) {
        // Dropping the last buckets, as for other sequences, would falsify every percentile.
        let mut precision = self.precision;
        let mut len = self.encoded_len(precision);
        while out.share.is_some_and(|share| len > share) && precision.0 > 0 {
            precision.0 -= 1;
            len = self.encoded_len(precision);
        }
        if precision < self.precision {
            out.note_shortened(len);
        }
        (self.count, self.sum, self.min().unwrap_or(0), self.max, precision.0).encode(out);
        (len as u16).encode(out);
        self.each_byte(precision, |byte| out.put(&[byte]));
    }

    #[cfg_attr(on_demand, inline)]
    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        let (count, sum, min, max, precision) = input.read::<(u64, u128, u64, u64, u8)>()?;
        let (precision, bytes) = (Precision(precision), input.length_prefixed()?);
        if precision > Precision::FINEST {
            let cause = "the histogram is damaged, or has finer buckets than this reader knows";
            return Err(DecodeError::custom(cause));
        }
        if count == 0 && bytes.is_empty() {
            return Ok(Self::new());
        }
        let histogram = Self { precision, count, sum, min, max, ..Self::new() };
        let cause = "the histogram is damaged: its buckets do not match its totals";
        histogram.with_buckets(bytes).ok_or_else(|| DecodeError::custom(cause))
    }
}

impl Histogram {
    #[cfg_attr(on_demand, inline)]
    fn encoded_len(&self, precision: Precision) -> usize {
        let mut len = 0;
        self.each_byte(precision, |_| len += 1);
        len
    }

    /// Encodes the count of each bucket from the minimum's to the maximum's. A run of empty buckets
    /// is a zero, and then its length.
    fn each_byte(&self, precision: Precision, mut put: impl FnMut(u8)) {
        let mut put_number = |mut number: u64| {
            while number >= 0x80 {
                put(number as u8 | 0x80);
                number >>= 7;
            }
            put(number as u8);
        };
        let mut next = precision.index(self.min);
        for (index, count) in self.counts_at(precision) {
            if index > next {
                put_number(0);
                put_number((index - next) as u64);
            }
            put_number(count);
            next = index + 1;
        }
    }

    /// Fills in the counts. `None` unless they agree with the totals.
    #[cfg_attr(on_demand, inline)]
    fn with_buckets(mut self, mut bytes: &[u8]) -> Option<Self> {
        let sums = [self.min, self.max].map(|sample| u128::from(sample) * u128::from(self.count));
        // A count that has saturated says nothing about the sum.
        let is_possible = self.count == u64::MAX || (sums[0]..=sums[1]).contains(&self.sum);
        if self.min > self.max || !is_possible {
            return None;
        }
        let (mut index, last) = (self.precision.index(self.min), self.precision.index(self.max));
        let mut count = take_number(&mut bytes).filter(|&count| count > 0)?;
        let mut total = 0_u64;
        loop {
            self.add_to_bucket(self.min.max(*self.precision.values(index).start()), count);
            total = total.saturating_add(count);
            if bytes.is_empty() {
                return (index == last && total == self.count).then_some(self);
            }
            let mut empty_buckets = 0;
            count = take_number(&mut bytes)?;
            if count == 0 {
                empty_buckets = take_number(&mut bytes)?.try_into().ok()?;
                count = take_number(&mut bytes).filter(|&count| count > 0)?;
            }
            index = (index + 1).checked_add(empty_buckets).filter(|&index| index <= last)?;
        }
    }
}

/// Reads an unsigned LEB128 number.
#[cfg_attr(on_demand, inline)]
fn take_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let (&byte, rest) = bytes.split_first()?;
        *bytes = rest;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

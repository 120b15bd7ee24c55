//! Encodes and decodes the numbers and text in a chunk's body. Invalid bytes decode as `None`.

#[derive(Debug, Default)]
pub(crate) struct BodyWriter(pub(crate) Vec<u8>);

impl BodyWriter {
    /// Clears the buffer and moves it out, so that its memory can be reused.
    pub(crate) fn take_buffer(&mut self) -> Self {
        self.0.clear();
        std::mem::take(self)
    }

    /// Writes a varint: seven bits per byte, lowest first, with the top bit set if more follow.
    #[inline(always)]
    pub(crate) fn number(&mut self, number: u64) {
        if number < 0x80 { self.0.push(number as u8) } else { self.long_number(number) }
    }

    /// Avoids branching on the length, which is hard to predict.
    fn long_number(&mut self, number: u64) {
        const MORE: u64 = 0x8080_8080_8080_8080;
        let halves = number & 0x0fff_ffff | (number & 0x00ff_ffff_f000_0000) << 4;
        let quarters = halves & 0x0000_3fff_0000_3fff | (halves & 0x0fff_c000_0fff_c000) << 2;
        let bytes = quarters & 0x007f_007f_007f_007f | (quarters & 0x3f80_3f80_3f80_3f80) << 1;
        if number >> 56 != 0 {
            self.0.extend_from_slice(&(bytes | MORE).to_le_bytes());
            return self.number(number >> 56);
        }
        let last = (bytes | 1).ilog2() / 8;
        let len = self.0.len() + last as usize + 1;
        self.0.extend_from_slice(&(bytes | MORE & ((1 << (8 * last)) - 1)).to_le_bytes());
        self.0.truncate(len);
    }

    pub(crate) fn numbers<const N: usize>(&mut self, numbers: [u64; N]) {
        numbers.into_iter().for_each(|number| self.number(number));
    }

    #[inline]
    pub(crate) fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    /// Writes the signed difference from `previous`, then sets `previous` to `value`.
    #[inline(always)]
    pub(crate) fn delta(&mut self, previous: &mut u64, value: u64) {
        let delta = value.wrapping_sub(std::mem::replace(previous, value)) as i64;
        self.number((delta << 1 ^ delta >> 63) as u64);
    }

    #[inline(always)]
    pub(crate) fn deltas(&mut self, previous: &mut [u64], values: &[u64]) {
        for (previous, &value) in previous.iter_mut().zip(values) {
            self.delta(previous, value);
        }
    }

    pub(crate) fn option(&mut self, number: Option<u64>) {
        self.number(number.is_some().into());
        number.into_iter().for_each(|number| self.number(number));
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: impl AsRef<[u8]>) {
        self.count(bytes.as_ref().len());
        self.0.extend_from_slice(bytes.as_ref());
    }

    /// Writes a count, then each item with its length, so that a later release can extend items.
    pub(crate) fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.count(items.len());
        let mut item_bytes = Self::default();
        for item in items {
            item_bytes.0.clear();
            write(&mut item_bytes, item);
            self.bytes(&item_bytes.0);
        }
    }
}

/// The longest list and text. These limit how much memory a small body can make a reader allocate.
pub(crate) const MAX_LIST: usize = 1 << 16;
pub(super) const MAX_TEXT_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BodyReader<'a>(pub(crate) &'a [u8]);

impl<'a> BodyReader<'a> {
    #[inline(always)]
    pub(crate) fn number(&mut self) -> Option<u64> {
        let (number, len) = match *self.0 {
            [only @ ..0x80, ..] => (only.into(), 1),
            [low, high @ ..0x80, ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, 2),
            _ => long_number(self.0)?,
        };
        self.0 = self.0.get(len..)?;
        Some(number)
    }

    /// A number that must fit a `T`.
    #[inline]
    pub(crate) fn number_as<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.number()?.try_into().ok()
    }

    pub(crate) fn flag(&mut self) -> Option<bool> {
        Some(self.number()? != 0)
    }

    #[inline(always)]
    pub(crate) fn delta(&mut self, previous: &mut u64) -> Option<u64> {
        let number = self.number()?;
        *previous = previous.wrapping_add(number >> 1 ^ (number & 1).wrapping_neg());
        Some(*previous)
    }

    pub(crate) fn option(&mut self) -> Option<Option<u64>> {
        if self.flag()? { self.number().map(Some) } else { Some(None) }
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.number_as()?;
        let (bytes, rest) = self.0.split_at_checked(len)?;
        self.0 = rest;
        Some(bytes)
    }

    pub(crate) fn text(&mut self) -> Option<String> {
        let bytes = self.bytes().filter(|bytes| bytes.len() <= MAX_TEXT_BYTES)?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    pub(crate) fn list<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let count = self.number_as().filter(|&count: &usize| count <= MAX_LIST)?;
        (0..count).map(|_| read(&mut Self(self.bytes()?))).collect()
    }
}

/// The varint that `bytes` start with, and its length.
fn long_number(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut number = 0;
    for (index, &byte) in bytes.iter().take(u64::BITS.div_ceil(7) as usize).enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((number, index + 1));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_take_the_fewest_bytes_and_read_back() {
        for bits in 1..=u64::BITS {
            let ones = u64::MAX >> (u64::BITS - bits);
            let top = 1 << (bits - 1);
            for number in [top, ones, top | ones & 0x9e37_79b9_7f4a_7c15] {
                let mut output = BodyWriter::default();
                output.numbers([number, 7]);
                assert_eq!(output.0.len(), bits.div_ceil(7) as usize + 1);
                let mut input = BodyReader(&output.0);
                assert_eq!([input.number(), input.number()], [Some(number), Some(7)]);
            }
        }
    }
}

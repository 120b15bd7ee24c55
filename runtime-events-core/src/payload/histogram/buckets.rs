//! Divides the values of a `u64` into buckets whose width is proportional to their values.

use std::ops::RangeInclusive;

pub(super) const BUCKET_COUNT: usize = Precision::FINEST.index(u64::MAX) + 1;

/// Each power of two is divided into `2^self.0` equal buckets, as far as it has that many values.
/// A bucket of a coarser precision is therefore a whole number of finer ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Precision(pub(super) u8);

impl Precision {
    pub(super) const FINEST: Self = Self(5);

    /// The number of the bucket that holds `value`.
    #[inline]
    pub(super) const fn index(self, value: u64) -> usize {
        let dropped_bits = (value | 1 << self.0).ilog2() - self.0 as u32;
        ((dropped_bits as usize) << self.0) + (value >> dropped_bits) as usize
    }

    /// The values in a bucket. `index` must not exceed that of `u64::MAX`.
    pub(super) fn values(self, index: usize) -> RangeInclusive<u64> {
        let dropped_bits = (index >> self.0).saturating_sub(1);
        let first = ((index - (dropped_bits << self.0)) as u64) << dropped_bits;
        first..=first + ((1 << dropped_bits) - 1)
    }

    /// How far the middle of a bucket may be from a value in it, as a fraction of that value.
    pub(super) fn relative_error(self) -> f64 {
        0.5 / f64::from(1_u32 << self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buckets_of_each_precision_cover_every_value_once() {
        for precision in (0..=Precision::FINEST.0).map(Precision) {
            let mut next = Some(0);
            for index in 0..=precision.index(u64::MAX) {
                let (first, last) = precision.values(index).into_inner();
                assert_eq!(Some(first), next);
                assert_eq!([first, last].map(|value| precision.index(value)), [index; 2]);
                assert_eq!(first.checked_ilog2(), last.checked_ilog2());
                assert!(last - first <= first >> precision.0);
                next = last.checked_add(1);
            }
            assert_eq!(next, None);
        }
    }
}

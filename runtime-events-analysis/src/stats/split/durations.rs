//! A distribution that takes memory only for the durations that occur, since most values of a field
//! and most paths have few instances.

use smallvec::SmallVec;

use crate::aggregate::{Durations, SpanTally};

pub type Tally = SpanTally<Sparse>;

/// Significant bits for an error of 0.1%, as in the rows of `stats`, and of 1%.
const FINE_BITS: u32 = 11;
const COARSE_BITS: u32 = 8;
/// With more different durations than this, the precision is coarse.
const MAX_FINE: usize = 2048;
const LEAST_COMPACTED: usize = 64;

/// Durations and how often each occurred, in any order.
#[derive(Default)]
pub struct Sparse(SmallVec<[(u64, u64); 1]>);

impl Sparse {
    pub fn memory_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(u64, u64)>()
    }

    /// For each fraction, the duration that so many of all did not exceed, rounded up.
    pub fn quantiles<const N: usize>(&mut self, fractions: [f64; N]) -> [u64; N] {
        self.compact(FINE_BITS);
        let all: u64 = self.0.iter().map(|(_, count)| count).sum();
        fractions.map(|fraction| {
            let (rank, mut seen) = ((all as f64 * fraction).ceil() as u64, 0);
            let found = self.0.iter().find(|(_, count)| {
                seen += count;
                seen >= rank
            });
            found.map_or(0, |(ns, _)| *ns)
        })
    }

    fn compact(&mut self, bits: u32) {
        for (ns, _) in &mut self.0 {
            *ns |= (1 << (u64::BITS - ns.leading_zeros()).saturating_sub(bits)) - 1;
        }
        self.0.sort_unstable_by_key(|(ns, _)| *ns);
        self.0.dedup_by(|later, first| {
            first.1 += if later.0 == first.0 { later.1 } else { 0 };
            later.0 == first.0
        });
    }
}

impl Durations for Sparse {
    #[inline]
    fn record(&mut self, ns: u64, count: u64) {
        if self.0.len() == self.0.capacity() && self.0.len() >= LEAST_COMPACTED {
            self.compact(FINE_BITS);
            if self.0.len() > MAX_FINE {
                self.compact(COARSE_BITS);
            }
            self.0.reserve(self.0.len());
        }
        self.0.push((ns, count));
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_different_durations_take_bounded_memory_and_stay_within_one_percent() {
        let mut sparse = Sparse::default();
        (1..=100_000).for_each(|step| sparse.record(step * 1009, 1));
        assert!(sparse.memory_bytes() <= 128 << 10, "{}", sparse.memory_bytes());
        let found = sparse.quantiles([0.5, 0.99]);
        for (found, exact) in found.into_iter().zip([50_000 * 1009, 99_000 * 1009]) {
            assert!((exact..exact + exact / 100).contains(&found), "{found} for {exact}");
        }
    }
}

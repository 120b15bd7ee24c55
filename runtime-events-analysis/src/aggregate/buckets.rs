//! A distribution that is small and quick enough to keep many of for one span.

/// Each doubling has 2 to the power of this many buckets, so a bucket is at most 6% wide.
const BITS: u32 = 4;

/// Counts of durations, from the lowest bucket in use to the highest.
#[derive(Clone, Default)]
pub(crate) struct Buckets {
    first: usize,
    counts: Vec<u32>,
}

impl Buckets {
    #[inline(always)]
    pub fn add(&mut self, ns: u64) {
        let shift = (ns | 1 << BITS).ilog2() - BITS;
        self.add_to(((shift as usize) << BITS) + (ns >> shift) as usize, 1);
    }

    #[inline(always)]
    fn add_to(&mut self, bucket: usize, more: u32) {
        let count = match self.counts.get_mut(bucket.wrapping_sub(self.first)) {
            Some(count) => count,
            None => self.grow_to(bucket),
        };
        *count = count.saturating_add(more);
    }

    #[cold]
    fn grow_to(&mut self, bucket: usize) -> &mut u32 {
        if self.counts.is_empty() {
            self.first = bucket;
        } else if bucket < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - bucket));
            self.first = bucket;
        }
        self.counts.resize(self.counts.len().max(bucket - self.first + 1), 0);
        &mut self.counts[bucket - self.first]
    }

    fn used(&self) -> impl Iterator<Item = (usize, u32)> {
        (self.first..).zip(self.counts.iter().copied()).filter(|&(_, count)| count > 0)
    }

    pub fn merge(&mut self, other: &Self) {
        other.used().for_each(|(bucket, count)| self.add_to(bucket, count));
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().copied().map(u64::from).sum()
    }

    /// The duration that this fraction of all did not exceed, if each bucket is filled evenly.
    pub fn quantile(&self, fraction: f64) -> u64 {
        let mut rank = (self.count() as f64 * fraction).ceil().max(1.0);
        for (bucket, count) in self.used() {
            if rank <= f64::from(count) {
                let shift = (bucket >> BITS).saturating_sub(1);
                let steps = (bucket - (shift << BITS)) as f64 + (rank - 0.5) / f64::from(count);
                return (steps * (1u64 << shift) as f64) as u64;
            }
            rank -= f64::from(count);
        }
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_close_at_every_size() {
        let durations = [u64::MAX, 1_000_000_007, 4096, 33, 16, 15, 0];
        let mut buckets = Buckets::default();
        durations.into_iter().for_each(|ns| buckets.add(ns));
        for (index, ns) in durations.into_iter().rev().enumerate() {
            let found = buckets.quantile((index as f64 + 0.5) / 7.0);
            assert!(found.abs_diff(ns) <= ns / 32, "{found} for {ns}");
        }
    }
}

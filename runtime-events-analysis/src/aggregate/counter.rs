//! Totals over the values of an int event.

/// `min`, `max` and `last` mean nothing while `count` is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CounterTally {
    pub count: u64,
    pub min: i128,
    pub max: i128,
    pub sum: i128,
    /// The sum of the positive values. It never decreases, as a Prometheus counter must not.
    pub positive_sum: u128,
    /// The value with the latest timestamp.
    pub last: i128,
    last_ns: u64,
}

impl CounterTally {
    /// The tally of one value.
    #[inline]
    pub fn of(value: i128, time_ns: u64) -> Self {
        Self {
            count: 1,
            min: value,
            max: value,
            sum: value,
            positive_sum: value.max(0) as u128,
            last: value,
            last_ns: time_ns,
        }
    }

    #[inline]
    pub fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            self.count += other.count;
            self.min = self.min.min(other.min);
            self.max = self.max.max(other.max);
            self.sum = self.sum.wrapping_add(other.sum);
            self.positive_sum += other.positive_sum;
            if other.last_ns >= self.last_ns {
                self.last = other.last;
                self.last_ns = other.last_ns;
            }
        }
    }
}

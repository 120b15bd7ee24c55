//! Totals over the values of a counter.

use serde::Serialize;

use super::Number;

/// Totals over a counter. One name may have values of several types, as when two versions of a
/// program are read together. Those are kept apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CounterTally {
    ints: Totals<i128>,
    /// Boxed, since most counters have ints.
    others: Option<Box<(Totals<f64>, Totals<i128>)>>,
    /// How many values were NaN or infinite. No other figure includes them.
    pub non_finite: u64,
}

/// The figures of a counter that has at least one value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figures {
    #[serde(skip)]
    pub count: u64,
    pub min: Number,
    pub max: Number,
    /// Not finite if a sum of floats has overflowed.
    pub sum: Number,
    /// The sum of the positive values. It never decreases, as a Prometheus counter must not.
    #[serde(skip)]
    pub positive_sum: Number,
    /// The value with the latest timestamp.
    pub last: Number,
    #[serde(skip)]
    pub last_ns: u64,
}

impl CounterTally {
    #[inline(always)]
    pub fn add(&mut self, value: Number, time_ns: u64) {
        match value {
            Number::Int(value) => self.ints.merge(Totals::of(value, time_ns)),
            Number::Float(value) if !value.is_finite() => self.non_finite += 1,
            Number::Float(value) => {
                self.others.get_or_insert_default().0.merge(Totals::of(value, time_ns));
            }
            Number::Nanoseconds(ns) => {
                self.others.get_or_insert_default().1.merge(Totals::of(ns, time_ns));
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.ints.merge(other.ints);
        if let Some(&(floats, durations)) = other.others.as_deref() {
            let ours = self.others.get_or_insert_default();
            ours.0.merge(floats);
            ours.1.merge(durations);
        }
        self.non_finite += other.non_finite;
    }

    /// The figures for each type of value that occurred, which is nearly always one.
    pub fn figures(&self) -> impl Iterator<Item = Figures> + use<> {
        let (floats, durations) = self.others.as_deref().copied().unwrap_or_default();
        let all = [
            self.ints.figures(Number::Int),
            floats.figures(Number::Float),
            durations.figures(Number::Nanoseconds),
        ];
        all.into_iter().filter(|figures| figures.count > 0)
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.others.as_deref().map_or(0, size_of_val)
    }
}

trait Amount: Copy + Default + PartialOrd {
    fn plus(self, other: Self) -> Self;
}

impl Amount for i128 {
    #[inline]
    fn plus(self, other: Self) -> Self {
        self.saturating_add(other)
    }
}

impl Amount for f64 {
    #[inline]
    fn plus(self, other: Self) -> Self {
        self + other
    }
}

/// The fields are those of [`Figures`], and mean nothing while `count` is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Totals<A> {
    count: u64,
    min: A,
    max: A,
    sum: A,
    positive_sum: A,
    last: A,
    last_ns: u64,
}

impl<A: Amount> Totals<A> {
    #[inline]
    fn of(value: A, last_ns: u64) -> Self {
        let positive_sum = if value > A::default() { value } else { A::default() };
        Self { count: 1, min: value, max: value, sum: value, positive_sum, last: value, last_ns }
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            self.count += other.count;
            self.min = if other.min < self.min { other.min } else { self.min };
            self.max = if other.max > self.max { other.max } else { self.max };
            self.sum = self.sum.plus(other.sum);
            self.positive_sum = self.positive_sum.plus(other.positive_sum);
            if other.last_ns >= self.last_ns {
                (self.last, self.last_ns) = (other.last, other.last_ns);
            }
        }
    }

    fn figures(&self, number: fn(A) -> Number) -> Figures {
        let [min, max, sum, positive_sum, last] =
            [self.min, self.max, self.sum, self.positive_sum, self.last].map(number);
        Figures { count: self.count, min, max, sum, positive_sum, last, last_ns: self.last_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_kept_apart_and_only_finite_values_count() {
        let (mut first, mut second) = (CounterTally::default(), CounterTally::default());
        first.add(Number::Float(f64::NAN), 1);
        first.add(Number::Float(0.5), 3);
        second.add(Number::Float(-2.0), 2);
        second.add(Number::Float(f64::INFINITY), 4);
        second.add(Number::Nanoseconds(7), 5);
        first.merge(&second);
        let [floats, durations] = Vec::from_iter(first.figures())[..] else { panic!("{first:?}") };
        let Figures { count, min, max, sum, positive_sum, last, .. } = floats;
        assert_eq!(
            [min, max, sum, positive_sum, last],
            [-2.0, 0.5, -1.5, 0.5, 0.5].map(Number::Float)
        );
        assert_eq!((count, first.non_finite, durations.sum), (2, 2, Number::Nanoseconds(7)));
    }
}

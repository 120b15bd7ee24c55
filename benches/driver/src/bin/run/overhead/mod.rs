//! What recording costs whole programs. Each section compares CPU times that were taken side by side.

pub mod cold;
pub mod files;
pub mod http;
pub mod services;

use std::time::{Duration, Instant};

use anyhow::Result;
use driver::table::number;
use harness::Samples;

/// Fewer rounds cannot give a 95% confidence interval.
const MIN_ROUNDS: usize = 6;

/// Calls `round` with 0, 1, 2 and so on, for about `seconds`.
fn rounds<T>(seconds: u64, round: impl FnMut(usize) -> Result<T>) -> Result<Vec<T>> {
    rounds_until(seconds, |_| false, round)
}

/// The same, but stops sooner if the results so far are enough.
fn rounds_until<T>(
    seconds: u64,
    are_enough: impl Fn(&[T]) -> bool,
    mut round: impl FnMut(usize) -> Result<T>,
) -> Result<Vec<T>> {
    let (end, mut results) = (Instant::now() + Duration::from_secs(seconds), Vec::new());
    while results.len() < MIN_ROUNDS || (Instant::now() < end && !are_enough(&results)) {
        results.push(round(results.len())?);
    }
    Ok(results)
}

/// The order in which `count` contenders take their turns in a round. Over the rounds, each has
/// every place equally often, and follows each of its two neighbours equally often.
fn order(count: usize, round: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.rotate_left(round / 2 % count);
    if round % 2 == 1 {
        order.reverse();
    }
    order
}

/// A baseline's CPU time and a contender's, from each round.
struct Pairs(Vec<[f64; 2]>);

impl Pairs {
    fn samples(&self, value: impl Fn(f64, f64) -> f64) -> Samples {
        self.0.iter().map(|&[baseline, contender]| value(baseline, contender)).collect()
    }

    fn baseline(&self) -> String {
        number(self.samples(|baseline, _| baseline).median())
    }

    /// The time that the contender adds, and its interval.
    fn added(&self) -> [String; 2] {
        with_interval(&self.samples(|baseline, contender| contender - baseline))
    }

    /// The same as a percentage of the baseline.
    fn percent(&self) -> [String; 2] {
        with_interval(&self.percentages())
    }

    fn percentages(&self) -> Samples {
        self.samples(|baseline, contender| (contender / baseline - 1.0) * 100.0)
    }
}

fn with_interval(samples: &Samples) -> [String; 2] {
    let (centre, (low, high)) = samples.centre();
    [number(centre), format!("{} to {}", number(low), number(high))]
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn each_contender_has_every_place_equally_often() {
        for count in [2, 5] {
            for place in 0..count {
                let mut takers =
                    Vec::from_iter((0..2 * count).map(|round| order(count, round)[place]));
                takers.sort();
                assert_eq!(takers, Vec::from_iter((0..2 * count).map(|taker| taker / 2)));
            }
        }
    }
}

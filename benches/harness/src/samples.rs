//! Repeated measurements of one quantity.

/// Measurements, in any order. The statistics panic if there are none.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn min(&self) -> f64 {
        self.quantile(0.0)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The nearest-rank quantile. `share` is between 0 and 1.
    pub fn quantile(&self, share: f64) -> f64 {
        let rank = ((self.0.len() - 1) as f64 * share).round() as usize;
        *self.0.clone().select_nth_unstable_by(rank, f64::total_cmp).1
    }

    /// A 95% confidence interval for the median, which assumes no particular distribution.
    pub fn median_interval(&self) -> (f64, f64) {
        // The count below the true median is binomial, with standard deviation sqrt(n) / 2.
        let margin = (1.96 / 2.0 / (self.0.len() as f64).sqrt()).min(0.5);
        (self.quantile(0.5 - margin), self.quantile(0.5 + margin))
    }

    /// The Hodges-Lehmann estimate of the centre, and its 95% confidence interval. Like the median it
    /// ignores outliers, but it needs a third fewer measurements for an interval of the same width.
    pub fn centre(&self) -> (f64, (f64, f64)) {
        let with_later = |(index, first): (usize, f64)| {
            self.0[index..].iter().map(move |second| (first + second) / 2.0)
        };
        let means: Self = self.0.iter().copied().enumerate().flat_map(with_later).collect();
        // The count of means below the true centre is Wilcoxon's signed-rank statistic.
        let count = self.0.len() as f64;
        let deviation = (count * (count + 1.0) * (2.0 * count + 1.0) / 24.0).sqrt();
        let margin = (1.96 * deviation / means.0.len() as f64).min(0.5);
        (means.median(), (means.quantile(0.5 - margin), means.quantile(0.5 + margin)))
    }

    /// Prints the statistics for the driver, as `name.min`, `name.median` and so on.
    pub fn report(&self, name: &str) {
        for (statistic, share) in
            [("min", 0.0), ("median", 0.5), ("p99.9", 0.999), ("p99.99", 0.9999)]
        {
            crate::report(&format!("{name}.{statistic}"), self.quantile(share));
        }
    }
}

impl From<Vec<f64>> for Samples {
    fn from(samples: Vec<f64>) -> Self {
        Self(samples)
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        Self(samples.into_iter().collect())
    }
}

impl Extend<f64> for Samples {
    fn extend<I: IntoIterator<Item = f64>>(&mut self, samples: I) {
        self.0.extend(samples);
    }
}

#[cfg(test)]
mod tests {
    use super::Samples;

    #[test]
    fn quantiles_use_the_nearest_rank() {
        let samples: Samples = (0..=100).rev().map(f64::from).collect();
        assert_eq!((samples.min(), samples.median(), samples.quantile(0.99)), (0.0, 50.0, 99.0));
        assert_eq!(samples.median_interval(), (40.0, 60.0));
    }

    #[test]
    fn the_centre_ignores_an_outlier() {
        let samples: Samples = (0..100).map(f64::from).chain([1e9]).collect();
        assert_eq!(samples.centre(), (50.0, (44.0, 56.0)));
    }
}

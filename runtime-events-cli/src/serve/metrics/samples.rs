//! The series of a histogram that a program records as a payload.

use runtime_events::payload::Histogram;

/// The buckets end before 2^0, 2^1 and so on up to this power, which is 18 minutes in nanoseconds.
/// No bucket of a payload straddles such a bound, so the counts are exact.
const LAST_POWER: u32 = 40;

/// The values of the label `percentile`.
pub const PERCENTILES_SHOWN: [(&str, f64); 4] =
    [("50", 50.0), ("90", 90.0), ("99", 99.0), ("99.9", 99.9)];

/// The buckets, `+Inf`, the sum and the count; the percentiles and their error.
pub const SERIES: usize = (LAST_POWER as usize + 1) + 3 + PERCENTILES_SHOWN.len() + 1;

/// Each bucket's upper bound, and how many samples do not exceed it.
pub fn cumulative_counts(samples: &Histogram) -> impl Iterator<Item = (f64, u64)> {
    let (mut buckets, mut total) = (samples.buckets().peekable(), 0_u64);
    (0..=LAST_POWER).map(move |power| {
        let bound = (1 << power) - 1;
        while let Some((_, count)) = buckets.next_if(|(values, _)| *values.end() <= bound) {
            total = total.saturating_add(count);
        }
        (bound as f64, total)
    })
}

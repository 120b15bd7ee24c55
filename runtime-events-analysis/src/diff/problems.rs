//! Whether more of a span's instances fail or hang. Its times cannot show that, and may even fall.

use serde::Serialize;

use super::statistic::Statistic;
use super::summary::SpanFigures;
use crate::records::is_default;

/// The share of errors must rise by this factor, and by this many standard errors.
const ERRORS_FACTOR: f64 = 1.25;
const STANDARD_ERRORS: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Problems {
    #[serde(skip_serializing_if = "is_default")]
    pub more_errors: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub more_unfinished: bool,
}

impl Problems {
    pub(super) fn of(runs: [&SpanFigures; 2]) -> Self {
        let is_comparable = runs[0].count > 0 && !runs[1].idle;
        Self {
            more_errors: is_comparable && runs[1].count > 0 && has_more_errors(runs),
            more_unfinished: is_comparable && has_more_unfinished(runs),
        }
    }

    pub fn any(self) -> bool {
        self.more_errors || self.more_unfinished
    }
}

fn has_more_errors(runs: [&SpanFigures; 2]) -> bool {
    let [old_errors, new_errors] = runs.map(|run| run.value(Statistic::Errors).unwrap_or(0) as f64);
    let [old_count, new_count] = runs.map(|run| run.count as f64);
    let (old, new) = (old_errors / old_count, new_errors / new_count);
    let both = (old_errors + new_errors) / (old_count + new_count);
    let error = (both * (1.0 - both) * (old_count.recip() + new_count.recip())).sqrt();
    new > old * ERRORS_FACTOR && new - old > STANDARD_ERRORS * error
}

/// A running program always has some instances open, so they must be both more and overdue.
fn has_more_unfinished([old, new]: [&SpanFigures; 2]) -> bool {
    new.still_open().is_some_and(|(open, age_ns)| {
        open > old.unfinished.saturating_mul(2) && age_ns > old.max_ns.saturating_mul(2)
    })
}

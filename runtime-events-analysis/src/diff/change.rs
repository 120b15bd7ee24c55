//! The verdict on one statistic of one span.

use serde::Serialize;

use super::drift::{Drift, Witnesses};
use super::noise::{self, log};
use super::statistic::Statistic;
use super::summary::SpanFigures;
use crate::records::is_default;

/// A smaller change is not worth reporting, however sure it is.
const NOTABLE: f64 = 0.05;

/// Changes are fractions of the old figure: 0.5 is 50% more.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub statistic: Statistic,
    pub verdict: Verdict,
    pub old: Option<u64>,
    pub new: Option<u64>,
    /// As measured. An old figure of 0 counts as 1.
    pub change: Option<f64>,
    /// The range of the true change, if it could be judged.
    pub at_least: Option<f64>,
    pub at_most: Option<f64>,
    /// Only the fastest instances show the change: the statistic itself is too noisy.
    #[serde(skip_serializing_if = "is_default")]
    pub by_fastest: bool,
    /// Part of the range is there because unrelated spans changed in the same way.
    #[serde(skip_serializing_if = "is_default")]
    pub drift: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Rose,
    Fell,
    WithinNoise,
    /// None of the new instances ended, and one has been open for longer than any old one took.
    Stuck,
    TooFew,
    /// The statistic is a sum, and records were lost.
    Incomplete,
    /// A run has no distribution, or does not have the statistic.
    NoData,
}

impl Change {
    /// How large the change is at least, as a logarithm. 0 unless it is beyond noise.
    pub fn size(&self) -> f64 {
        match (self.verdict, self.at_least, self.at_most) {
            (Verdict::Rose | Verdict::Stuck, Some(least), _) => least.ln_1p(),
            (Verdict::Fell, _, Some(most)) => -most.ln_1p(),
            _ => 0.0,
        }
    }

    pub fn is_judged(&self) -> bool {
        self.at_least.is_some()
    }
}

/// Judges one statistic of any span.
pub(super) struct Judge<'a> {
    pub statistic: Statistic,
    /// The machine's drift from the old run to the new, and from the new to the old.
    drifts: [Drift<'a>; 2],
    has_loss: bool,
}

impl<'a> Judge<'a> {
    pub fn new(statistic: Statistic, witnesses: &'a Witnesses<'a>, has_loss: bool) -> Self {
        Self { statistic, drifts: [0, 1].map(|from| witnesses.drift(statistic, from)), has_loss }
    }

    pub fn change(&self, runs: [&SpanFigures; 2]) -> Change {
        let (statistic, needed) = (self.statistic, self.statistic.instances_needed());
        let [old, new] = runs.map(|run| run.value(statistic));
        let measured = old.zip(new).map(|(old, new)| log(new as f64) - log(old as f64));
        let unjudged = |verdict| Change {
            statistic,
            verdict,
            old,
            new,
            change: measured.map(fraction),
            at_least: None,
            at_most: None,
            by_fastest: false,
            drift: false,
        };
        if let Some(least) = self.stuck(runs) {
            return Change { at_least: Some(fraction(least)), ..unjudged(Verdict::Stuck) };
        }
        let is_sum = matches!(statistic, Statistic::Count | Statistic::Total);
        // A few calls that became many are enough to judge a count.
        let counts = runs.map(|run| run.count).into_iter();
        let count = if statistic == Statistic::Count { counts.max() } else { counts.min() };
        let bounds = self.least_rise(runs, 0).zip(self.least_rise(runs, 1));
        let (rise, fall) = match bounds {
            None if runs.iter().all(|run| run.count > 0) => return unjudged(Verdict::NoData),
            _ if is_sum && self.has_loss => return unjudged(Verdict::Incomplete),
            Some(bounds) if count >= Some(needed) => bounds,
            _ => {
                let is_known = statistic.is_duration() && runs[0].count >= needed;
                let range = noise::far_beyond(runs[0], runs[1]).filter(|_| is_known);
                return range.map_or(unjudged(Verdict::TooFew), |range| {
                    let [at_least, at_most] = range.map(|end| Some(fraction(end)));
                    Change { at_least, at_most, ..unjudged(Verdict::Rose) }
                });
            }
        };
        let (least, most, measured) = (rise.0, rise.0.max(-fall.0), measured.unwrap_or(0.0));
        let verdict = match () {
            () if least > NOTABLE => Verdict::Rose,
            () if most < -NOTABLE => Verdict::Fell,
            () => Verdict::WithinNoise,
        };
        Change {
            // The range leaves out what was measured only if the verdict does.
            at_least: Some(fraction(if least > NOTABLE { least } else { least.min(measured) })),
            at_most: Some(fraction(if most < -NOTABLE { most } else { most.max(measured) })),
            by_fastest: least > measured.max(NOTABLE) || most < measured.min(-NOTABLE),
            drift: if measured > 0.0 { rise.1 } else { fall.1 },
            ..unjudged(verdict)
        }
    }

    /// The least rise from the run with the index `from`, and whether drift has lowered it.
    fn least_rise(&self, runs: [&SpanFigures; 2], from: usize) -> Option<(f64, bool)> {
        let rise = noise::rise(runs[from], runs[1 - from], self.statistic)?;
        let least = |allowed: [f64; 2]| {
            let [first, second] = [0, 1].map(|at| rise.least[at] - allowed[at].max(rise.floor));
            first.max(second)
        };
        let with_drift = least(self.drifts[from].allowance(runs));
        Some((with_drift, with_drift + NOTABLE < least([0.0; 2])))
    }

    /// How much longer the oldest open instance has taken than any old one, if none has ended.
    fn stuck(&self, [old, new]: [&SpanFigures; 2]) -> Option<f64> {
        let (_, age_ns) = new.still_open().filter(|_| new.count == 0 && old.unfinished == 0)?;
        let is_known =
            self.statistic.is_duration() && old.count >= Statistic::P50.instances_needed();
        Some(log(age_ns as f64) - log(old.max_ns as f64))
            .filter(|&least| is_known && least > NOTABLE)
    }
}

/// A logarithm as a fraction of the old figure, to a hundredth of a percent.
fn fraction(log: f64) -> f64 {
    (log.exp_m1().max(-0.9999) * 10_000.0).round() / 10_000.0 + 0.0
}

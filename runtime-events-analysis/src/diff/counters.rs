//! Counters, histograms and other events, before and after. Their noise is not known.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistic::Statistic;
use super::summary::{EventFigures, Summary};

#[derive(Clone, Debug, Serialize)]
pub struct CounterChange {
    pub name: String,
    /// The mean, or for an event without a value, the count.
    pub statistic: Statistic,
    /// As a fraction of the old figure. `None` if there is no such fraction.
    pub change: Option<f64>,
    pub old: Option<EventFigures>,
    pub new: Option<EventFigures>,
}

/// Those with values come first, and among them those that came, went or changed most.
pub(super) fn compare(sides: [&Summary; 2]) -> Vec<CounterChange> {
    let mut by_name = BTreeMap::<_, [Option<&EventFigures>; 2]>::new();
    for (side, summary) in sides.into_iter().enumerate() {
        summary
            .all_events()
            .for_each(|row| by_name.entry(&row.name).or_default()[side] = Some(row));
    }
    let mut rows = Vec::from_iter(by_name.into_iter().map(|(name, runs)| {
        let has_values = runs.iter().flatten().any(|run| run.max.is_some());
        let statistic = if has_values { Statistic::Mean } else { Statistic::Count };
        let [old, new] = runs.map(|run| Some(run?.value(statistic)?.as_f64()));
        let has_one_unit = matches!(runs, [Some(old), Some(new)] if old.unit == new.unit);
        let change = old.zip(new).filter(|_| has_one_unit).map(|(old, new)| match old == new {
            true => 0.0,
            false => ((new - old) / old.abs() * 10_000.0).round() / 10_000.0,
        });
        let [old, new] = runs.map(Option::<&_>::cloned);
        let change = change.filter(|change| change.is_finite());
        CounterChange { name: name.clone(), statistic, change, old, new }
    }));
    let size = |row: &CounterChange| row.change.map_or(f64::INFINITY, f64::abs);
    let is_count = |row: &CounterChange| row.statistic == Statistic::Count;
    rows.sort_by(|a, b| is_count(a).cmp(&is_count(b)).then(size(b).total_cmp(&size(a))));
    rows
}

//! The figures and verdicts in the tables of `rte diff`, as plain text.

use runtime_events_analysis::diff::{
    Change, CounterChange, EventFigures, SpanChange, SpanFigures, Statistic, Verdict,
};

use crate::commands::figures::mean;
use crate::statistic::shown;
use crate::term::units::{count, float};

pub const SPAN_COLUMNS: [Statistic; 8] = [
    Statistic::Count,
    Statistic::P50,
    Statistic::P99,
    Statistic::Total,
    Statistic::SelfPerCall,
    Statistic::BytesPerCall,
    Statistic::Errors,
    Statistic::Unfinished,
];
pub const COUNTER_COLUMNS: [Statistic; 3] = [Statistic::Count, Statistic::Mean, Statistic::Max];

/// Empty if the figure is not known, or is a count of problems and there are none.
pub fn span_figure(span: &SpanFigures, statistic: Statistic) -> String {
    let is_optional = matches!(statistic, Statistic::Errors | Statistic::Unfinished);
    let value = span.value(statistic).filter(|&value| value > 0 || !is_optional);
    value.map(|value| shown(statistic, value)).unwrap_or_default()
}

/// `old → new`, or one figure if it has not changed.
pub fn both([old, new]: [String; 2]) -> String {
    let or_dash = |figure: String| if figure.is_empty() { "–".into() } else { figure };
    if old == new { old } else { format!("{} → {}", or_dash(old), or_dash(new)) }
}

pub fn counter_figures(row: &CounterChange, statistic: Statistic) -> String {
    let figure = |counter| counter_figure(counter, statistic);
    both([&row.old, &row.new].map(|run| run.as_ref().map(figure).unwrap_or_default()))
}

fn counter_figure(counter: &EventFigures, statistic: Statistic) -> String {
    match (statistic, counter.value(Statistic::Total)) {
        (Statistic::Mean, Some(sum)) => mean(sum, counter.count),
        _ => counter.value(statistic).map(|value| value.to_string()).unwrap_or_default(),
    }
}

/// The unit of a counter's values, unless they are durations, which show their own.
pub fn counter_unit(row: &CounterChange) -> String {
    let units = [&row.old, &row.new].into_iter().flatten().filter(|run| run.max.is_some());
    let mut units = Vec::from_iter(units.map(|run| run.unit.as_deref().unwrap_or_default()));
    units.dedup();
    if units == ["ns"] { String::new() } else { units.join(" → ") }
}

pub fn counter_change(row: &CounterChange) -> String {
    match (&row.old, &row.new, row.change) {
        (None, ..) => "new".into(),
        (_, None, _) => "gone".into(),
        (.., change) => change.map(signed).unwrap_or_default(),
    }
}

/// A fraction as `+52%`, `-3%` or `12×`.
pub fn signed(change: f64) -> String {
    match (change * 100.0).round() {
        0.0 => "0%".into(),
        percent @ ..900.0 => format!("{percent:+}%"),
        _ if change < 1e15 => format!("{}×", count((change + 1.0).round() as i64)),
        _ => format!("{}×", float(change)),
    }
}

/// `p50 +52%`, or as much of it as is known.
pub fn measured(change: &Change) -> String {
    match change.change {
        Some(_) if change.old == Some(0) && change.new > Some(0) => {
            format!("{} from 0", change.statistic)
        }
        Some(fraction) => format!("{} {}", change.statistic, signed(fraction)),
        None => String::new(),
    }
}

pub fn verdict(span: &SpanChange) -> &'static str {
    let statistic = span.headline.statistic;
    let is_speed = statistic.is_time() && statistic != Statistic::Total;
    match span.headline.verdict {
        _ if span.idle && !span.failed => "idle",
        _ if span.problems.more_errors && !span.has_risen() => "more errors",
        _ if span.problems.more_unfinished && !span.has_risen() => "unfinished",
        Verdict::Rose if is_speed => "slower",
        Verdict::Fell if is_speed => "faster",
        Verdict::Rose => "more",
        Verdict::Fell => "less",
        Verdict::WithinNoise => "within noise",
        Verdict::Stuck => "stuck",
        Verdict::TooFew => "too few",
        Verdict::Incomplete | Verdict::NoData => "not judged",
    }
}

/// Where the true change lies: `+41% to +60%`. Or the least change of the fastest instances.
pub fn range(change: &Change) -> String {
    let ends = change.at_least.zip(change.at_most);
    match ends {
        None => String::new(),
        Some((least, most)) if change.by_fastest => {
            format!("fastest {}", signed(if least > 0.0 { least } else { most }))
        }
        Some((least, most)) => format!("{} to {}", signed(least), signed(most)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn changes_of_any_size_are_short() {
        let changes = [-0.004, 0.516, -0.9999, 8.99, 11.0, 1e20];
        assert_eq!(changes.map(super::signed), ["0%", "+52%", "-100%", "+899%", "12×", "1e20×"]);
    }
}

//! Shows counters, histograms and doc comments, the same way in every table.

use runtime_events_analysis::stats::{HistogramRow, Number};

/// A doc comment shares its line with figures, so it is cut to this many characters.
const DOC_CHARACTERS: usize = 72;

/// The start of a doc comment, not yet escaped.
pub fn short_doc(doc: Option<&str>) -> String {
    let doc = doc.unwrap_or_default();
    match doc.char_indices().nth(DOC_CHARACTERS) {
        Some((end, _)) => format!("{}…", doc[..end].trim_end()),
        None => doc.into(),
    }
}

/// The unit to show beside `value`. A duration's text already has one.
pub fn unit_beside(value: Number, unit: Option<&str>) -> &str {
    unit.filter(|_| !matches!(value, Number::Nanoseconds(_))).unwrap_or_default()
}

/// The mean of `count` values. Empty if their sum has overflowed.
pub fn mean(sum: Number, count: u64) -> String {
    let (mean, count) = (sum.as_f64() / count.max(1) as f64, i128::from(count.max(1)));
    match sum {
        Number::Int(_) if mean.abs() < 99.95 => format!("{mean:.1}"),
        Number::Int(sum) => Number::Int(sum / count).to_string(),
        Number::Nanoseconds(sum) => Number::Nanoseconds(sum / count).to_string(),
        _ if mean.is_finite() => Number::Float(mean).to_string(),
        _ => String::new(),
    }
}

/// One of a histogram's figures. Samples in `ns` are durations.
pub fn sample(row: &HistogramRow, value: impl Into<u128>) -> Number {
    let value = value.into().try_into().unwrap_or(i128::MAX);
    if row.unit.as_deref() == Some("ns") { Number::Nanoseconds(value) } else { Number::Int(value) }
}

/// The event's name and the histogram's field, not yet escaped.
pub fn histogram_name(row: &HistogramRow) -> String {
    row.field.as_ref().map_or_else(|| row.name.clone(), |field| format!("{} {field}", row.name))
}

/// The bound on the error of a histogram's percentiles, rounded up: `±1.6%`.
pub fn error_bound(row: &HistogramRow) -> String {
    format!("±{}%", (row.relative_error * 1000.0).ceil() / 10.0)
}

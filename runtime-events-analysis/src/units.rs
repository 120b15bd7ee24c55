//! Durations, sizes and counts as people read them.

/// A duration to three significant digits: `730 ns`, `1.23 µs`, `45.6 ms`, `2m 03s`.
pub fn duration(ns: u64) -> String {
    let seconds = ns.saturating_add(500_000_000) / 1_000_000_000;
    match seconds {
        ..100 => scaled(ns, 1000.0, &["ns", "µs", "ms", "s"]),
        100..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d {:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// A size to three significant digits: `512 B`, `1.50 KiB`.
pub fn bytes(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"])
}

fn scaled(amount: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (amount as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// An integer with thousands separators: `1,234,567`.
pub fn count(number: impl Into<i128>) -> String {
    let number: i128 = number.into();
    let mut text = number.to_string();
    let first_digit = usize::from(number < 0);
    let mut at = text.len();
    while at > first_digit + 3 {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

/// A float to four significant digits, or to a whole number: `0.25`, `12.35`, `12,346`, `1.5e-7`.
pub fn float(value: f64) -> String {
    let size = value.abs();
    if (1000.0..1e15).contains(&size) || size == 0.0 {
        return count(value.round() as i64);
    }
    let rounded = format!("{value:.3e}").parse().ok().filter(|near: &f64| near.is_finite());
    match (rounded, (0.001..1000.0).contains(&size)) {
        (Some(rounded), true) => format!("{rounded}"),
        (Some(rounded), false) => format!("{rounded:e}"),
        (None, _) => format!("{value:.3e}"),
    }
}

/// A count and its noun: `1 thread`, `1,024 records`, `2 processes`.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// `part` of `whole` in percent: `12.5%`.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_three_digits_across_each_boundary() {
        for (ns, text) in [
            (0, "0 ns"),
            (999, "999 ns"),
            (1_000, "1.00 µs"),
            (9_996, "10.0 µs"),
            (999_499, "999 µs"),
            (999_500, "1.00 ms"),
            (99_400_000_000, "99.4 s"),
            (119_600_000_000, "2m 00s"),
            (3_660_000_000_000, "1h 01m"),
            (u64::MAX, "213503d 23h"),
        ] {
            assert_eq!(duration(ns), text);
        }
    }

    #[test]
    fn floats_of_any_size_are_short() {
        let values = [-0.0, 0.25, -12.3456, 12345.6, 1.5e-7, 2e20, f64::MAX, f64::INFINITY];
        let texts = ["0", "0.25", "-12.35", "12,346", "1.5e-7", "2e20", "1.798e308", "inf"];
        assert_eq!(values.map(float), texts);
    }

    #[test]
    fn sizes_and_counts() {
        assert_eq!([bytes(999), bytes(1536), bytes(64 << 20)], ["999 B", "1.50 KiB", "64.0 MiB"]);
        assert_eq!([count(-123), count(-1234), count(123_456)], ["-123", "-1,234", "123,456"]);
        assert_eq!([counted(1, "process"), counted(2, "process")], ["1 process", "2 processes"]);
    }
}

//! Parsers for command-line values: durations, globs and the bounds of a time window.

use std::time::{Duration, UNIX_EPOCH};

use runtime_events_analysis::window::{DAY_NS, TimeBound};

const MINUTE_NS: i128 = 60_000_000_000;

const FORMS: &str = "write 1.5s (after the first record), -2s (before the last), \
                     14:03:07.25 (UTC, as `rte dump` prints it) or 2026-03-01T14:03:07+01:00";

const SINCE_FORMS: &str = "write a duration such as 90s, 10m or 1h30m, or a time such as \
                           14:03 (UTC, as `rte dump` prints it) or 2026-03-01T14:03:07+01:00";

/// Reads `10s`, `1.5 ms`, `250µs`, `2 MIN` or `1m30s`.
pub fn duration(text: &str) -> Result<Duration, String> {
    // The Greek letter and the micro sign look alike, and keyboards give either.
    let mut plain = text.trim().to_lowercase().replace(['µ', 'μ'], "u");
    if plain.starts_with('.') {
        plain.insert(0, '0');
    }
    // The parser would skip a space inside a number, and read `1 5s` as 15 seconds.
    let words: Vec<_> = plain.split_whitespace().collect();
    let splits_a_number = words.windows(2).any(|pair| {
        pair[0].ends_with(|c: char| c.is_ascii_digit()) && !pair[1].starts_with(char::is_alphabetic)
    });
    let parsed = humantime::parse_duration(&words.join(" ")).ok();
    parsed
        .filter(|duration| !splits_a_number && u64::try_from(duration.as_nanos()).is_ok())
        .ok_or_else(|| "write a number and a unit, such as 250us, 10ms, 1.5s, 2m or 1h".into())
}

/// Rejects a flag after a bare `--filter`, which clap accepts because globs may start with `-`.
pub fn globs(text: &str) -> Result<String, &'static str> {
    match text.starts_with("--") {
        true => Err("write globs such as 'http.*' or '-http.noisy' after it"),
        false => Ok(text.into()),
    }
}

/// Joins the values of a repeatable glob flag with commas. `None` if the flag is absent.
pub fn joined_globs(values: &[String]) -> Option<String> {
    (!values.is_empty()).then(|| values.join(","))
}

/// Reads the value of `--from` or `--to`.
pub fn time_bound(text: &str) -> Result<TimeBound, &'static str> {
    // Documents and chat programs turn a hyphen into a minus sign or a dash.
    let text = text.trim().replace(['−', '–'], "-").to_uppercase();
    let ns = |text| duration(text).ok().map(|duration| duration.as_nanos() as i128);
    let bound = match text.strip_prefix('-') {
        _ if text.contains(':') => clock_time(&text),
        Some(before) => ns(before).map(TimeBound::BeforeLast),
        None => ns(text.strip_prefix('+').unwrap_or(&text)).map(TimeBound::AfterFirst),
    };
    bound.ok_or(FORMS)
}

/// Reads the value of `--since`: `10m`, `-10m`, `10m ago`, or a time of day.
pub fn since(text: &str) -> Result<TimeBound, &'static str> {
    let text = text.trim().to_lowercase();
    match time_bound(text.strip_suffix("ago").unwrap_or(&text)).map_err(|_| SINCE_FORMS)? {
        // After `--from`, a plus sign counts forwards.
        _ if text.starts_with('+') => Err(SINCE_FORMS),
        TimeBound::AfterFirst(ns) | TimeBound::BeforeLast(ns) => Ok(TimeBound::BeforeEnd(ns)),
        // `1:30 ago` is not a time of day, and may be hours or minutes.
        _ if text.ends_with("ago") => Err(SINCE_FORMS),
        clock_time => Ok(clock_time),
    }
}

/// Reads `[DATE] HH:MM[:SS[.FRACTION]] [ZONE]`.
fn clock_time(text: &str) -> Option<TimeBound> {
    let date = text.get(.."2026-03-01".len()).filter(|date| !date.contains(':'));
    let rest = text[date.map_or(0, str::len)..].trim_start_matches(['T', ' ']);
    let (time, zone) = rest.split_at(rest.find(['Z', 'U', 'G', '+', '-']).unwrap_or(rest.len()));
    let mut time = time.trim().replace(',', ".");
    if time.find(':') == Some(1) {
        time.insert(0, '0');
    }
    if time.len() == "14:03".len() {
        time.push_str(":00");
    }
    let whole = format!("{}T{time}Z", date.unwrap_or("1970-01-01"));
    let since_1970 = humantime::parse_rfc3339(&whole).ok()?.duration_since(UNIX_EPOCH).ok()?;
    let ns = since_1970.as_nanos() as i128 - zone_minutes(zone)? * MINUTE_NS;
    Some(date.map_or(TimeBound::TimeOfDay(ns.rem_euclid(DAY_NS)), |_| TimeBound::Utc(ns)))
}

/// The offset from UTC, in minutes, of `Z`, `UTC`, `+01`, `+0100` or `UTC-05:30`.
fn zone_minutes(zone: &str) -> Option<i128> {
    let offset = ["UTC", "GMT", "Z"].iter().find_map(|name| zone.strip_prefix(name));
    let offset = offset.unwrap_or(zone).replace(':', "");
    if offset.is_empty() {
        return Some(0);
    }
    let number: i128 = offset.parse().ok().filter(|_| offset.starts_with(['+', '-']))?;
    let (hours, minutes) =
        if offset.len() > 3 { (number / 100, number % 100) } else { (number, 0) };
    (hours.abs() < 24 && minutes.abs() < 60).then_some(hours * 60 + minutes)
}

#[cfg(test)]
mod tests {
    use super::TimeBound::*;
    use super::*;

    const MS: i128 = 1_000_000;
    const NINE: i128 = 9 * 60 * MINUTE_NS;

    #[test]
    fn durations_parse_in_all_accepted_forms() {
        for (text, ns) in [
            ("10s", 10_000_000_000),
            (" 1.5 S ", 1_500_000_000),
            (".5ms", 500_000),
            ("250µs", 250_000),
            ("250\u{a0}μs", 250_000),
            ("2M", 120_000_000_000),
            ("1m 30s", 90_000_000_000),
            ("3 seconds", 3_000_000_000),
            ("0", 0),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_nanos(ns)), "{text}");
        }
    }

    #[test]
    fn ambiguous_or_invalid_durations_are_rejected() {
        for text in ["", "10", "-1s", "1,5s", "1 5s", "s", "10 parsecs", "999999999y"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_parse_in_all_accepted_forms() {
        for (text, bound) in [
            ("0", AfterFirst(0)),
            (" +1.5 S", AfterFirst(1500 * MS)),
            ("250µs", AfterFirst(250_000)),
            ("-2s", BeforeLast(2000 * MS)),
            ("− 1m 30s", BeforeLast(90_000 * MS)),
            ("9:00", TimeOfDay(NINE)),
            ("09:00:01.250000", TimeOfDay(NINE + 1250 * MS)),
            ("09:00:01,25 utc", TimeOfDay(NINE + 1250 * MS)),
            ("00:30+01:00", TimeOfDay(DAY_NS - 30 * MINUTE_NS)),
            ("1970-01-02t09:00:00z", Utc(DAY_NS + NINE)),
            ("1970-01-02 09:00", Utc(DAY_NS + NINE)),
            ("1970-01-02 03:30:00 -0530", Utc(DAY_NS + NINE)),
            ("1970-01-02T11:00:00 UTC+2", Utc(DAY_NS + NINE)),
        ] {
            assert_eq!(time_bound(text), Ok(bound), "{text}");
        }
    }

    #[test]
    fn since_takes_a_duration_or_a_time_of_day() {
        for text in ["90m", "90 min", "1h30m", "1.5H", "-90m", "−90m", " 90 Minutes\u{a0}AGO\r"] {
            assert_eq!(since(text), Ok(BeforeEnd(90 * MINUTE_NS)), "{text}");
        }
        assert_eq!(since("9:00"), Ok(TimeOfDay(NINE)));
        for text in ["", "10", "ago", "+10m", "1,5h", "1:30 ago", "yesterday", "--json"] {
            assert_eq!(since(text), Err(SINCE_FORMS), "{text}");
        }
    }

    #[test]
    fn ambiguous_or_invalid_times_are_rejected() {
        for text in [
            "",
            "10",
            "--1s",
            "1,5s",
            "25:00",
            "9:00 pm",
            "09:00 CET",
            "09:00+25",
            "09:00Z5",
            "2026-03-01",
            "01/03/2026 09:00",
            "123456789é:",
        ] {
            assert_eq!(time_bound(text), Err(FORMS), "{text}");
        }
    }
}

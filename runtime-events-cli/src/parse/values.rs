//! Durations and globs.

use std::time::Duration;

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

#[cfg(test)]
mod tests {
    use super::*;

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
}

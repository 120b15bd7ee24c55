//! Reads the words that `--require` and `--fail-over` share, and shows a span's figures.

use runtime_events_analysis::diff::Statistic;
use runtime_events_analysis::stats::Distribution;

use crate::comparison::QUOTES;
use crate::term::units::{bytes, count, duration};

/// In lower case, with nothing between their words.
const SPELLINGS: [(Statistic, &[&str]); 14] = [
    (Statistic::P50, &["median"]),
    (Statistic::Min, &["min", "minimum", "p0"]),
    (Statistic::Mean, &["mean", "avg", "average"]),
    (Statistic::Max, &["max", "maximum", "p100"]),
    (Statistic::Count, &["count", "calls"]),
    (Statistic::Total, &["total", "totaltime", "sum"]),
    (Statistic::SelfTime, &["self", "selftime"]),
    (Statistic::SelfPerCall, &["self/call", "selfpercall", "selftimepercall"]),
    (Statistic::Bytes, &["bytes", "allocated", "allocatedbytes", "alloc"]),
    (Statistic::BytesPerCall, &["bytes/call", "bytespercall", "allocated/call"]),
    (Statistic::Errors, &["errors", "failures", "failed"]),
    (Statistic::Cancelled, &["cancelled", "canceled"]),
    (Statistic::Unfinished, &["unfinished", "open"]),
    (Statistic::Last, &["last"]),
];
const SEPARATORS: [char; 3] = ['.', ':', ','];

/// Reads `p99`, `P99.9`, `median`, `self time`, or a key of the JSON such as `p999_ns`.
pub fn named(text: &str) -> Result<Option<Statistic>, String> {
    let lowercase = text.trim().to_lowercase();
    let word =
        lowercase.trim_end_matches("_ns").replace(|c: char| c.is_whitespace() || c == '_', "");
    if let Some((statistic, _)) = SPELLINGS.iter().find(|(_, words)| words.contains(&&*word)) {
        return Ok(Some(*statistic));
    }
    let Some(digits) = word.strip_prefix('p').filter(|rest| rest.starts_with(char::is_numeric))
    else {
        return Ok(None);
    };
    match digits.replace("999", "99.9").replace(',', ".").parse::<f64>() {
        Ok(percent) if Distribution::PERCENTILES[1..].contains(&percent) && percent < 100.0 => {
            Ok(Some(Statistic::Percentile(percent)))
        }
        Ok(_) => {
            Err(format!("`{word}` is not measured, but p25, p50, p75, p90, p95, p99 and p99.9 are"))
        }
        Err(_) => Ok(None),
    }
}

/// Splits `NAME STATISTIC`, `NAME.STATISTIC`, `STATISTIC(NAME)` or `STATISTIC of NAME`. The name
/// may hold spaces, be in quotes, or be missing.
pub fn split(text: &str) -> Result<(&str, Option<Statistic>), String> {
    let text = text.trim();
    let is_separator = |c: char| c.is_whitespace() || SEPARATORS.contains(&c);
    let places = || text.match_indices(is_separator).map(|(at, found)| (at, at + found.len()));
    for (end, start) in [(0, 0)].into_iter().chain(places()) {
        if let Some(statistic) = named(&text[start..])? {
            return Ok((unquoted(text[..end].trim_end_matches(is_separator)), Some(statistic)));
        }
    }
    let call = text.strip_suffix(')').and_then(|call| call.split_once('('));
    for (first, name) in call.into_iter().chain(text.split_once(char::is_whitespace)) {
        if let Some(statistic) = named(first)? {
            let name = name.trim_start();
            return Ok((unquoted(name.strip_prefix("of ").unwrap_or(name)), Some(statistic)));
        }
    }
    Ok((unquoted(text), None))
}

/// Without its quotes. Windows' shell passes single quotes on, and documents have curly ones.
pub fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |&(open, close): &(char, char)| {
        text.strip_prefix(open)?.strip_suffix(close).filter(|inside| !inside.contains(close))
    };
    QUOTES.iter().find_map(inside).unwrap_or(text)
}

/// Reads `20%`, `+12.5 %` or `12,5%` as a fraction.
pub fn percentage(text: &str) -> Option<f64> {
    let number = text.trim().strip_suffix(['%', '％'])?.trim_end();
    // With three digits after it, a comma may separate thousands.
    let is_decimal = number.split_once(',').is_none_or(|(_, digits)| digits.len() < 3);
    let percent = number.replace(',', ".").parse::<f64>().ok().filter(|_| is_decimal)?;
    (percent.is_finite() && percent >= 0.0).then_some(percent / 100.0)
}

/// A span's figure, with its unit.
pub fn shown(statistic: Statistic, value: u64) -> String {
    match () {
        () if statistic.is_time() => duration(value),
        () if statistic.is_size() => bytes(value),
        () => count(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_its_statistic_split_in_every_form() {
        for text in [
            "GET /a.b p99.9",
            " 'GET /a.b'\u{a0}P999 ",
            "GET /a.b.p99.9",
            "GET /a.b: p99,9",
            "“GET /a.b” p999_ns",
            "p99.9(GET /a.b)",
            "p999 of GET /a.b",
        ] {
            assert_eq!(split(text), Ok(("GET /a.b", Some(Statistic::Percentile(99.9)))), "{text}");
        }
        assert_eq!(split("count max"), Ok(("count", Some(Statistic::Max))));
        assert_eq!(split("a self time"), Ok(("a", Some(Statistic::SelfTime))));
        assert_eq!(split("median"), Ok(("", Some(Statistic::P50))));
        assert_eq!(split("p2p.send"), Ok(("p2p.send", None)));
        assert!(split("a p42").unwrap_err().contains("`p42` is not measured"));
    }

    #[test]
    fn a_percentage_may_have_a_decimal_comma() {
        for text in ["12.5%", " +12.5 % ", "12,5\u{202f}%"] {
            assert_eq!(percentage(text), Some(0.125), "{text}");
        }
        for text in ["12.5", "-5%", "1,000%", "%", "inf%", "NaN%"] {
            assert_eq!(percentage(text), None, "{text}");
        }
    }
}

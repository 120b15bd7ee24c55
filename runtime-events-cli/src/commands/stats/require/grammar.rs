//! Parses the value of `--require`.

use std::str::FromStr;

use runtime_events_analysis::aggregate::Number;
use runtime_events_analysis::diff::Statistic;

use crate::comparison::{Relation, SYMBOLS, Words, parse_integer};
use crate::parse;
use crate::statistic::{percentage, split, unquoted};

const FORMS: &str = "write 'NAME STATISTIC < LIMIT' in quotes, such as 'db.query p99 < 5ms', \
                     'db.* errors = 0' or 'render bytes/call <= 4KiB'";
const STATISTICS: &str = "p50, p90, p95, p99, p99.9, min, mean, max, count, total, self, \
                          self/call, bytes, bytes/call, errors, cancelled, unfinished and last";

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    /// As the user wrote it.
    pub text: String,
    pub glob: String,
    pub statistic: Statistic,
    pub relation: Relation,
    pub limit: Limit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Amount(Number),
    /// A fraction of the instances.
    Share(f64),
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_requirement(unquoted(text)).map_err(|cause| format!("{cause}; {FORMS}"))
    }
}

fn parse_requirement(text: &str) -> Result<Requirement, String> {
    let (subject, relation, value) = split_at_relation(text).ok_or("it has no comparison")?;
    let (glob, statistic) = split(subject)?;
    let is_requirement = |(earlier, ..): (&str, _, _)| matches!(split(earlier), Ok((_, Some(_))));
    if split_at_relation(subject).is_some_and(is_requirement) {
        return Err("it takes one comparison, so repeat the flag for more".into());
    }
    let statistic = statistic
        .ok_or_else(|| format!("`{glob}` does not end in a statistic, which are {STATISTICS}"))?;
    if glob.is_empty() {
        return Err("the name is missing (`*` matches any)".into());
    }
    let limit = parse_limit(value, statistic)?;
    Ok(Requirement { text: text.into(), glob: glob.into(), statistic, relation, limit })
}

/// Splits at the last comparison, since a name such as `<A as B>::c` may seem to have some.
fn split_at_relation(text: &str) -> Option<(&str, Relation, &str)> {
    let mut characters = text.char_indices().rev();
    characters.find_map(|(at, character)| {
        let before = text[..at].chars().next_back().unwrap_or(' ');
        let starts_word =
            before.is_whitespace() || SYMBOLS.contains(&before) != SYMBOLS.contains(&character);
        let mut words = Words(&text[at..]);
        let relation = words.relation().filter(|_| starts_word)?;
        words.skip(&["than"]);
        Some((&text[..at], relation, words.0))
    })
}

fn parse_limit(value: &str, statistic: Statistic) -> Result<Limit, String> {
    use Statistic::{Cancelled, Count, Errors, SelfPerCall, SelfTime, Unfinished};
    if let Some(share) = percentage(value) {
        return match statistic {
            Errors | Cancelled => Ok(Limit::Share(share)),
            _ => {
                Err("only errors and cancelled take a percentage; for a change, see `rte diff`"
                    .into())
            }
        };
    }
    let size = value.to_lowercase().strip_suffix("bytes").map(|number| format!("{number}b"));
    let float = || value.parse().ok().filter(|number: &f64| number.is_finite());
    let plain = parse_integer(size.as_deref().unwrap_or(value)).map(Number::Int);
    let time = || parse::duration(value).map(|time| Number::Nanoseconds(time.as_nanos() as i128));
    let number = plain.or_else(|| float().map(Number::Float)).or_else(|| time().ok());
    let is_plain =
        statistic.is_size() || matches!(statistic, Count | Errors | Cancelled | Unfinished);
    match number {
        None if value.is_empty() => Err("the limit is missing".into()),
        None if value.contains(',') => {
            Err(format!("`{value}` has a comma, where decimals take a point"))
        }
        None => Err(format!("`{value}` is not a number, a duration or a size")),
        Some(Number::Nanoseconds(_)) if is_plain => {
            Err(format!("{statistic} is not a duration, as `{value}` is"))
        }
        Some(Number::Int(1..) | Number::Float(_))
            if matches!(statistic, SelfTime | SelfPerCall) =>
        {
            Err(format!("`{value}` is not a duration with its unit"))
        }
        Some(number) => Ok(Limit::Amount(number)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_parses(expected: (&str, Statistic, Relation, Limit), spellings: &[&str]) {
        for text in spellings {
            let Requirement { glob, statistic, relation, limit, .. } = text.parse().unwrap();
            assert_eq!((&*glob, statistic, relation, limit), expected, "{text}");
        }
    }

    #[test]
    fn requirements_parse_in_all_accepted_forms() {
        let time = Limit::Amount(Number::Nanoseconds(1_500_000));
        let spellings = [
            "db.query p99 < 1.5ms",
            "db.query p99<1500us",
            "'db.query P99 under 1500 µs'\r\n",
            "p99(db.query) less than 1.5 MS",
            "“db.query”.p99\u{a0}<\t.0015s",
        ];
        assert_parses(("db.query", Statistic::P99, Relation::Below, time), &spellings);
        let odd = ["<A as B>::c over d max<=1.5ms", "'<A as B>::c over d' max ≤ 1.5ms"];
        assert_parses(("<A as B>::c over d", Statistic::Max, Relation::AtMost, time), &odd);
        let size = Limit::Amount(Number::Int(2048));
        let sizes = ["* bytes >= 2KiB", "* allocated => 2,048", "* bytes ≥ 2048 bytes"];
        assert_parses(("*", Statistic::Bytes, Relation::AtLeast, size), &sizes);
        let shares = ["a errors==0.5%", "a failures = 0,5 %"];
        assert_parses(("a", Statistic::Errors, Relation::Equal, Limit::Share(0.005)), &shares);
    }

    #[test]
    fn errors_give_the_cause() {
        for (text, cause) in [
            ("", "no comparison"),
            ("a p99 5ms", "no comparison"),
            ("a p99 << 5ms", "no comparison"),
            ("a < 5ms", "does not end in a statistic"),
            ("a p99 < 5ms and b < 1ms", "repeat the flag"),
            ("a p99 < 5ms and b p99 < 1ms", "repeat the flag"),
            ("p99 < 5ms", "name is missing"),
            ("a p99 <", "limit is missing"),
            ("a p99 < 1,5ms", "take a point"),
            ("a p99 < 20%", "rte diff"),
            ("a p99 < NaN", "not a number"),
            ("a count < 10m", "not a duration"),
            ("a self < 5", "with its unit"),
        ] {
            let message = text.parse::<Requirement>().unwrap_err();
            assert!(message.contains(cause) && message.ends_with(FORMS), "{text}: {message}");
        }
    }
}

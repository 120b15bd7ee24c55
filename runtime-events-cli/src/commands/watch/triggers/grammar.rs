//! Parses a `--when` condition, accepting many spellings of each form.

use std::str::FromStr;

use runtime_events_analysis::aggregate::Number;

use super::condition::{Condition, Test};
use crate::comparison::{Relation, Words, parse_integer};
use crate::parse;

const FORMS: &str = "write 'SPAN > 10ms', 'SPAN open > 5s', 'COUNTER > 100' (or >=, <, <=, =, !=), \
                     'EVENT fires', 'dies' or 'exits', in quotes";

const SUBJECTS: &[&str] = &["the", "process", "program", "it"];
const DIES: &[&str] = &["dies", "die", "died", "dead", "death", "crash", "crashes", "crashed"];
const EXITS: &[&str] = &["exits", "exit", "exited", "ends"];
const FIRES: &[&str] = &["fires", "fired", "occurs", "happens"];
const KINDS: &[&str] = &["span", "counter", "event"];
const VERBS: &[&str] = &["is", "stays", "takes", "goes", "still"];

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_condition(Words(text.trim())).map_err(|cause| format!("{cause}; {FORMS}"))
    }
}

fn parse_condition(mut words: Words<'_>) -> Result<Condition, String> {
    if let Some(test) = parse_ending(words) {
        return Ok(Condition { name: String::new(), test });
    }
    // A leading keyword is the event's name if a test follows it directly.
    let mut ahead = words;
    if ahead.skip(KINDS) && !is_at_test(ahead) {
        words = ahead;
    }
    let mut ahead = words;
    let starts_with_open = ahead.skip(&["open"]) && !is_at_test(ahead);
    if starts_with_open {
        words = ahead;
    }
    let name = words.name()?.into();
    while words.skip(VERBS) {}
    let is_open = words.skip(&["open"]) || starts_with_open;
    if !is_open && (words.skip(FIRES) || words.0.is_empty()) {
        return match words.0 {
            "" => Ok(Condition { name, test: Test::Fires }),
            rest => Err(format!("nothing may follow `fires`, but `{rest}` does")),
        };
    }
    let has_for = words.skip(&["for"]);
    let relation = words.relation().or((is_open || has_for).then_some(Relation::Above));
    let relation = relation.ok_or_else(|| format!("`{}` is not a comparison", words.0))?;
    words.skip(&["than"]);
    Ok(Condition { name, test: parse_test(relation, words.0, is_open)? })
}

fn parse_ending(mut words: Words<'_>) -> Option<Test> {
    while words.skip(SUBJECTS) {}
    let endings = [(DIES, Test::Dies), (EXITS, Test::Exits)];
    let (_, test) = endings.into_iter().find(|(spellings, _)| words.skip(spellings))?;
    words.0.is_empty().then_some(test)
}

fn parse_test(relation: Relation, value: &str, is_open: bool) -> Result<Test, String> {
    let number = parse_integer(value).map(Number::Int).or_else(|| parse_float(value));
    if let (Some(number), false) = (number, is_open) {
        return Ok(Test::Counter(relation, number));
    }
    let ns = parse::duration(value).map_err(|_| match (value, is_open) {
        ("", _) => "the value is missing".into(),
        (_, true) => format!("`{value}` is not a duration with its unit"),
        (_, false) => format!("`{value}` is neither a number nor a duration"),
    })?;
    let limit_ns = match relation {
        Relation::Above => ns.as_nanos() as u64,
        Relation::AtLeast => (ns.as_nanos() as u64).saturating_sub(1),
        _ => return Err("a duration can only be compared with > or >=".into()),
    };
    Ok(if is_open { Test::Open(limit_ns) } else { Test::Slow(limit_ns) })
}

fn parse_float(text: &str) -> Option<Number> {
    let value = text.replace('−', "-").parse().ok();
    value.filter(|value: &f64| value.is_finite()).map(Number::Float)
}

/// Whether the remaining text is empty or starts a test, so that the last word must be a name.
fn is_at_test(mut words: Words<'_>) -> bool {
    words.0.is_empty()
        || words.relation().is_some()
        || [FIRES, VERBS, &["open", "for"]].iter().any(|spellings| words.skip(spellings))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_parses(name: &str, test: Test, spellings: &[&str]) {
        for text in spellings {
            assert_eq!(text.parse(), Ok(Condition { name: name.into(), test }), "{text}");
        }
    }

    #[test]
    fn spans() {
        let slow = [
            "db.query > 1.5ms",
            "db.query>1500us",
            "  db.query\u{a0}>\t1500 µs\r\n",
            "SPAN db.query TAKES LONGER THAN 1.5 MS",
            "“db.query” over .0015s",
        ];
        assert_parses("db.query", Test::Slow(1_500_000), &slow);
        assert_parses("db.query", Test::Slow(999), &["db.query >= 1us", "db.query ≥ 1us"]);
        assert_parses("<A as B>::c d", Test::Slow(1), &["'<A as B>::c d'>1ns"]);
        let open = ["a::* open > 5s", "open a::* > 5s", "a::* stays open for 5s", "a::* open 5s"];
        assert_parses("a::*", Test::Open(5_000_000_000), &open);
    }

    #[test]
    fn counters() {
        let above = ["q > 1024", "q>1,024", "counter q above 1_024", "q > 1 024", "q > 1 KiB"];
        assert_parses("q", Test::Counter(Relation::Above, Number::Int(1024)), &above);
        assert_parses("q", Test::Counter(Relation::AtMost, Number::Int(-5)), &["q<=-5", "q ≤ −5"]);
        assert_parses("q", Test::Counter(Relation::Equal, Number::Int(0)), &["q = 0", "q==0"]);
        assert_parses("q", Test::Counter(Relation::Unequal, Number::Int(200)), &["q!=200"]);
        assert_parses(
            "q",
            Test::Counter(Relation::Below, Number::Float(-0.5)),
            &["q < -.5", "q<−5e-1"],
        );
    }

    #[test]
    fn events_and_endings() {
        assert_parses("a-b", Test::Fires, &["a-b", "a-b FIRES", "event a-b", "`a-b` occurs"]);
        assert_parses("", Test::Dies, &["dies", "Process Dies", "the process crashes", "death"]);
        assert_parses("", Test::Exits, &["exit", "program ends"]);
    }

    #[test]
    fn keywords_can_be_names() {
        assert_parses("exit", Test::Fires, &["exit fires", "'exit'", "event exit"]);
        assert_parses("open", Test::Slow(1), &["open > 1ns"]);
        assert_parses("open", Test::Open(1), &["open open > 1ns"]);
        assert_parses("counter", Test::Counter(Relation::Below, Number::Int(1)), &["counter < 1"]);
        assert_parses("process", Test::Fires, &["process"]);
    }

    #[test]
    fn errors_give_the_cause_and_list_the_valid_forms() {
        for (text, cause) in [
            ("", "name is missing"),
            ("> 10ms", "name is missing"),
            ("'a > 10ms", "not closed"),
            ("a 10ms", "`10ms` is not a comparison"),
            ("a >> 1", "not a comparison"),
            ("a >", "value is missing"),
            ("a open", "value is missing"),
            ("a > NaN", "neither"),
            ("a > 1,5", "neither"),
            ("a > 1,5s", "neither"),
            ("a > 10k", "neither"),
            ("a > 1ms or b > 2ms", "neither"),
            ("a open > 5", "with its unit"),
            ("a < 10ms", "only be compared with > or >="),
            ("a fires twice", "`twice`"),
        ] {
            let message = text.parse::<Condition>().unwrap_err();
            assert!(message.contains(cause) && message.ends_with(FORMS), "{text}: {message}");
        }
    }
}

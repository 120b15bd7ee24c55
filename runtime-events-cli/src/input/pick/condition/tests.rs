use std::time::Duration;

use runtime_events::Value;

use super::{Condition, FORMS};

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

fn fields<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Struct(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn holds(condition: &str, payload: &Value) -> bool {
    let (condition, mut holds) = (condition.parse::<Condition>().unwrap(), false);
    condition.find(("job", payload), &mut |value| holds |= condition.holds_for(value));
    holds
}

#[track_caller]
fn check(value: Value, true_of_it: &[&str], false_of_it: &[&str]) {
    let payload = fields([("x", value)]);
    for (conditions, expected) in [(true_of_it, true), (false_of_it, false)] {
        for condition in conditions {
            assert_eq!(holds(condition, &payload), expected, "`{condition}` of {payload}");
        }
    }
}

#[test]
fn integers_compare_exactly_however_they_are_written_or_recorded() {
    let equal = ["x=7351", " x == 007351\r\n", "x=7.351e3", "x=7351.0", "x=0x1CB7", "x=7,351"];
    let ordered = ["x>900", "x≥7351", "x<7351.5", "x>−1", "x=Some(7351)", "x=73*", "x!=735"];
    for value in [Value::Unsigned(7351), Value::Signed(7351), text("7351"), text("Some(Id(7351))")]
    {
        check(value, &[&equal[..], &ordered].concat(), &["x=735", "x<900", "x!=7351.0"]);
    }
    let (max, below) = (format!("x={}", u128::MAX), format!("x={}", u128::MAX - 1));
    check(Value::Unsigned(u128::MAX), &[&max, "x<1e39"], &[&below, "x=1e39"]);
    check(Value::Unsigned((1 << 53) + 1), &["x>9007199254740992.0"], &["x=9007199254740992"]);
    check(text("007"), &["x=7", "x='007'"], &["x='7'"]);
}

#[test]
fn floats_and_durations_compare_by_value() {
    check(Value::F32(0.1), &["x=0.1", "x<1"], &["x>0.1"]);
    check(Value::F64(f64::NAN), &["x=NaN", "x!=1"], &["x>1", "x<1"]);
    for value in [Value::Duration(Duration::from_micros(5500)), text("5.5ms"), text("5500 μs")] {
        check(value, &["x>5ms", "x=5500µs", "x < 1 s", "x>0"], &["x>6ms", "x>5"]);
    }
    assert!(holds("took_ms>1.5s", &fields([("took_ms", Value::Unsigned(1501))])));
    assert!(!holds("took_ms>1.5s", &fields([("took_ms", Value::Unsigned(1500))])));
}

#[test]
fn text_takes_globs_and_quotes() {
    let matching = ["x=timed out", "x=\"timed out\"", "x=“timed out”", "x=*out", "x='t?med *'"];
    check(text("timed out"), &matching, &["x=timed", "x=Timed out", "x!=*out"]);
    check(text("\"alice\""), &["x=alice", "x>'a'"], &["x=bob"]);
    check(text(""), &["x=''", "x=*"], &["x=a"]);
    check(text("2026-03-01"), &["x>2026-02-28"], &["x>2026-03-02"]);
    check(text("/item/12…"), &["x=/item/*", "x!=/cart"], &["x!=/item/123", "x=/item/123"]);
}

#[test]
fn other_types_compare_as_they_are_shown() {
    let uuid = text("67e55044-10b1-426f-9247-bb680e5fe0c8");
    let forms = ["x=67E55044-10B1-426F-9247-BB680E5FE0C8", "x=67e5504410b1426f9247bb680e5fe0c8"];
    check(uuid, &forms, &["x=67e55044"]);
    check(Value::Bool(true), &["x=true", "x=TRUE", "x!=false"], &["x=false"]);
    check(Value::Variant("Warn".into(), None), &["x=warn", "x=Level::Warn"], &["x=Error"]);
    check(Value::None, &["x=None", "x!=1"], &["x=*", "x>0"]);
    let list = Value::Sequence(vec![Value::Unsigned(1), Value::Unsigned(5)]);
    check(list, &["x=5", "x>4", "x!=2"], &["x=2", "x!=5"]);
}

#[test]
fn fields_may_be_nested_or_have_dots() {
    let order = fields([("id", Value::Unsigned(7))]);
    let payload = fields([("order", order), ("http.route", text("/a"))]);
    for condition in ["order.id=7", "http.route=/a", "job.order.id=7", "'http.route' = /a"] {
        assert!(holds(condition, &payload), "{condition}");
    }
    for condition in ["id=7", "http=/a", "job=*", "order.i=7"] {
        assert!(!holds(condition, &payload), "{condition}");
    }
    assert!(holds("job>2", &Value::Unsigned(3)) && holds("value>2", &Value::Unsigned(3)));
}

#[test]
fn errors_give_the_cause_and_the_valid_forms() {
    for (typed, cause) in [
        ("", "field's name"),
        ("=7", "field's name"),
        ("7351", "comparison is missing"),
        ("id 7351", "`7351` is not a comparison"),
        ("id===7", "not a comparison"),
        ("id=", "value is missing"),
        ("id='7", "not closed"),
        ("took>1,5s", "point for decimals"),
    ] {
        let message = typed.parse::<Condition>().unwrap_err();
        assert!(message.contains(cause) && message.ends_with(FORMS), "{typed}: {message}");
    }
}

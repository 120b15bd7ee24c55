//! What a reader shows for the schema's reserved names. These tests need no feature.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, SecondsFormat};
use proptest::prelude::*;
use runtime_events::{EventPayload, Value};

use crate::support::sample::sample;
use crate::support::{seeded, write};

#[derive(EventPayload)]
#[payload(rename = "rte::Date")]
struct Date {
    unix_days: i32,
}

#[derive(EventPayload)]
#[payload(rename = "rte::Timestamp")]
struct Timestamp {
    unix_secs: i64,
    nanos: u32,
    offset_secs: i32,
}

#[derive(EventPayload)]
#[payload(rename = "rte::SignedDuration")]
struct SignedDuration {
    signed_secs: i64,
    nanos: i32,
}

fn shown(value: impl EventPayload) -> String {
    write(&value).value().to_string()
}

#[test]
fn every_day_of_four_centuries_is_the_one_that_chrono_counts() {
    let mut written = write(&Date { unix_days: 0 });
    let days = NaiveDate::from_ymd_opt(1970, 1, 1).unwrap().iter_days();
    for (unix_days, date) in (0..146_097i32).zip(days) {
        written.bytes = unix_days.to_le_bytes().into();
        assert_eq!(written.value(), Value::Text(date.to_string()));
    }
}

#[test]
fn an_impossible_value_or_an_unknown_name_is_shown_as_a_struct() {
    assert_eq!(
        shown(Timestamp { unix_secs: 0, nanos: 2_000_000_000, offset_secs: 0 }),
        "{ unix_secs: 0, nanos: 2000000000, offset_secs: 0 }"
    );
    assert!(shown(Timestamp { unix_secs: i64::MAX, nanos: 0, offset_secs: 1 }).starts_with('{'));
    assert!(shown(Timestamp { unix_secs: 0, nanos: 0, offset_secs: i32::MIN }).starts_with('{'));
    assert!(shown(SignedDuration { signed_secs: 1, nanos: -1 }).starts_with('{'));

    #[derive(EventPayload)]
    #[payload(rename = "rte::Uuid")]
    struct Short([u8; 2]);
    assert_eq!(shown(Short(*b"ab")), r#"b"ab""#);

    #[derive(EventPayload)]
    #[payload(rename = "rte::Later")]
    struct Later {
        code: u16,
    }
    assert_eq!(shown(Later { code: 1 }), "{ code: 1 }");
    assert_eq!(write(&Later { code: 1 }).schema.to_string(), "rte::Later { code: u16 }");
}

#[test]
fn the_extremes_are_shown_without_overflow() {
    assert_eq!(shown(Date { unix_days: i32::MIN }), r#""-5877641-06-23""#);
    let earliest = Timestamp { unix_secs: i64::MIN, nanos: 0, offset_secs: 0 };
    assert_eq!(shown(earliest), r#""-292277022657-01-27T08:29:52Z""#);
    let longest = Duration::new(1 << 63, 1);
    assert_eq!(
        shown(SignedDuration { signed_secs: i64::MIN, nanos: -1 }),
        format!("\"-{longest:?}\"")
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_timestamp_is_shown_as_chrono_writes_rfc_3339(
        unix_secs in -62_000_000_000..250_000_000_000i64,
        nanos in (0..1_000_000_000u32, 0..4u32).prop_map(|(nanos, cut)| nanos - nanos % 1000u32.pow(cut)),
        minutes in prop_oneof![Just(0), -1439..1440],
    ) {
        let offset = chrono::FixedOffset::east_opt(60 * minutes).unwrap();
        let time = DateTime::from_timestamp(unix_secs, nanos).unwrap().with_timezone(&offset);
        let value = write(&Timestamp { unix_secs, nanos, offset_secs: 60 * minutes }).value();
        prop_assert_eq!(value, Value::Text(time.to_rfc3339_opts(SecondsFormat::AutoSi, true)));
    }

    #[test]
    fn a_value_that_is_recorded_again_keeps_its_json(sample in sample()) {
        let value = write(&sample).value();
        let written = write(&value);
        prop_assume!(written.fit == "Whole");
        prop_assert_eq!(written.read::<Value>().unwrap().json().to_string(), value.json().to_string());
    }
}

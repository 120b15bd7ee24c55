//! The types of other crates that have codecs behind features.

use std::fmt::Debug;
use std::hash::Hash;

use bytes::{Bytes, BytesMut};
use chrono::{DateTime, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use http::{Method, StatusCode};
use indexmap::{IndexMap, IndexSet};
use jiff::civil;
use proptest::prelude::*;
use runtime_events::__private::Plan;
use runtime_events::{EventPayload, RecordKind, event, scope};
use smallvec::{SmallVec, smallvec};
use uuid::Uuid;

use crate::encoding::allocations::{bytes_allocated_by, bytes_allocated_writing};
use crate::ring::recorded;
use crate::support::{Written, assert_round_trip, seeded, write};

const ID: Uuid = Uuid::from_u128(0x67e55044_10b1_426f_9247_bb680e5fe0c8);

/// Checks `value` alone and nested. `Debug` shows an offset or an order, which `==` ignores.
#[track_caller]
fn check<T: for<'a> EventPayload<Of<'a> = T> + Clone + Debug + 'static>(value: T, text: &str) {
    let written = write(&value);
    assert_eq!(format!("{:?}", written.read::<T>().unwrap()), format!("{value:?}"));
    assert_eq!(written.value().to_string(), text);

    let nested = (Some(value.clone()), vec![value; 2]);
    let written = write(&nested);
    assert_eq!(
        format!("{:?}", written.read::<(Option<T>, Vec<T>)>().unwrap()),
        format!("{nested:?}")
    );
    assert_eq!(written.value().to_string(), format!("({text}, [{text}, {text}])"));
    assert_eq!(bytes_allocated_writing(&nested), 0);
}

#[track_caller]
fn check_text<T: for<'a> EventPayload<Of<'a> = T> + Clone + Debug + 'static>(value: T, text: &str) {
    check(value, &format!("{text:?}"));
}

#[test]
fn identifiers_and_http() {
    for id in [ID, Uuid::nil(), Uuid::max()] {
        check_text(id, &id.to_string());
    }
    check_text(Method::GET, "GET");
    check_text(Method::from_bytes(b"A-VERY-LONG-EXTENSION").unwrap(), "A-VERY-LONG-EXTENSION");
    check(StatusCode::NOT_FOUND, "404");
    check(StatusCode::from_u16(999).unwrap(), "999");
}

#[test]
fn collections_keep_their_order_and_share_the_standard_schemas() {
    check(Bytes::from_static(b"a\n"), r#"b"a\n""#);
    check(BytesMut::new(), r#"b"""#);
    check::<SmallVec<[u16; 2]>>(smallvec![3, 1, 2], "[3, 1, 2]");
    check(IndexMap::<u8, bool>::from([(2, true), (1, false)]), "{2: true, 1: false}");
    check(IndexSet::<i8>::from([2, -1]), "[2, -1]");

    assert_eq!(write(&Bytes::from_static(b"ab")).read::<&[u8]>().unwrap(), b"ab");
    assert_eq!(write(&vec!["a"]).read::<SmallVec<[&str; 5]>>().unwrap()[..], ["a"]);
    assert_eq!(write(&Bytes::from(vec![0; 5000])).fit, "Truncated");

    #[derive(EventPayload, Debug, PartialEq)]
    struct Counts<K: Hash + Eq>(IndexMap<K, u8>);
    assert_round_trip!(Counts<&str>, Counts([("a", 1)].into()), r#"{"a": 1}"#);
}

#[test]
fn chrono() {
    for text in ["2024-02-29T13:45:00.250+05:30", "1969-12-31T23:59:59.000000001-00:01"] {
        check_text(text.parse::<DateTime<FixedOffset>>().unwrap(), text);
    }
    let leap_second = "2016-12-31T23:59:60.500Z";
    check_text(leap_second.parse::<DateTime<Utc>>().unwrap(), leap_second);
    check_text(DateTime::<Utc>::MIN_UTC, "-262143-01-01T00:00:00Z");
    check_text(DateTime::<Utc>::MAX_UTC, "+262142-12-31T23:59:59.999999999Z");
    let widest = FixedOffset::east_opt(86_399).unwrap();
    let latest = DateTime::<Utc>::MAX_UTC.with_timezone(&widest);
    check_text(latest, "+262143-01-01T23:59:58.999999999+23:59:59");
    let local =
        DateTime::<Local>::from_naive_utc_and_offset(DateTime::UNIX_EPOCH.naive_utc(), widest);
    check_text(local, "1970-01-01T23:59:59+23:59:59");

    check_text(NaiveDate::MIN, "-262143-01-01");
    check_text("23:59:60.001".parse::<NaiveTime>().unwrap(), "23:59:60.001");
    check_text(NaiveDateTime::MAX, "+262142-12-31T23:59:59.999999999");
    check_text(TimeDelta::milliseconds(-1500), "-1.5s");
    check_text(TimeDelta::microseconds(-20), "-20µs");
    check_text(TimeDelta::MIN, "-9223372036854775.807s");
    check_text(TimeDelta::MAX, "9223372036854775.807s");
}

#[test]
fn time() {
    use time::{Date, Duration, PrimitiveDateTime, Time, UtcDateTime, UtcOffset};
    let widest = UtcOffset::from_hms(25, 59, 59).unwrap();
    check_text(Date::MIN, "-009999-01-01");
    check_text(Time::MAX, "23:59:59.999999999");
    check_text(PrimitiveDateTime::MAX, "9999-12-31T23:59:59.999999999");
    check_text(UtcDateTime::MIN, "-009999-01-01T00:00:00Z");
    // In UTC, both of these are outside the crate's range.
    check_text(PrimitiveDateTime::MIN.assume_offset(widest), "-009999-01-01T00:00:00+25:59:59");
    let latest = PrimitiveDateTime::MAX.assume_offset(-widest);
    check_text(latest, "9999-12-31T23:59:59.999999999-25:59:59");
    check_text(Duration::MIN, "-9223372036854775808.999999999s");
    check_text(Duration::ZERO, "0ns");
}

#[test]
fn jiff() {
    use jiff::{SignedDuration, Timestamp, ZonedDateTime};
    check_text(civil::Date::MIN, "-009999-01-01");
    check_text(civil::Time::MAX, "23:59:59.999999999");
    check_text(civil::DateTime::MAX, "9999-12-31T23:59:59.999999999");
    for time in [Timestamp::MIN, Timestamp::MAX, Timestamp::new(0, -1).unwrap()] {
        check_text(time, &time.to_string());
    }
    check_text(SignedDuration::MAX, "9223372036854775807.999999999s");
    // The same wall clock, before and after it was put back.
    for text in
        ["2024-10-27T02:30:00+02:00[Europe/Paris]", "2024-10-27T02:30:00+01:00[Europe/Paris]"]
    {
        check_text(text.parse::<ZonedDateTime>().unwrap(), text);
    }
    let zoned = |text: &str| text.parse::<ZonedDateTime>().unwrap();
    check_text(zoned("2024-01-01T00:00:00-03:00[-03:00]"), "2024-01-01T00:00:00-03:00");
    check_text(zoned("2024-01-01T00:00:00+00:00[UTC]"), "2024-01-01T00:00:00Z[UTC]");
}

#[test]
fn one_date_library_reads_what_another_recorded() {
    let written = write(&"1969-07-20T21:17:40.5+01:00".parse::<DateTime<FixedOffset>>().unwrap());
    assert_eq!(written.read::<jiff::Timestamp>().unwrap().to_string(), "1969-07-20T20:17:40.5Z");
    let time = written.read::<time::OffsetDateTime>().unwrap();
    assert_eq!((time.year(), time.hour(), time.offset().whole_hours()), (1969, 21, 1));
    assert_eq!(
        write(&civil::date(2024, 2, 29)).read::<NaiveDate>().unwrap().to_string(),
        "2024-02-29"
    );

    assert!(write(&NaiveDate::MAX).error::<civil::Date>().ends_with("is not a valid `Date`"));
    assert!(written.read::<NaiveDateTime>().is_err() && written.read::<TimeDelta>().is_err());
    assert!(written.error::<u64>().ends_with("is `Timestamp`, but the reader expects `u64`"));
}

#[test]
fn a_status_or_a_date_is_no_counter_and_all_go_in_a_spans_fields() {
    #[event("foreign.status")]
    struct Status(StatusCode);
    #[event("foreign.day")]
    struct Day(NaiveDate);
    let (method, body) = (Method::PUT, Bytes::from_static(b"hi"));
    let write = || {
        let allocated = bytes_allocated_by(|| {
            Status(StatusCode::OK).emit();
            Day(NaiveDate::default()).emit();
            drop(scope!("foreign.span", fields(id = ID, method, body, at = DateTime::UNIX_EPOCH)));
        });
        assert_eq!(allocated, 0);
    };
    let records =
        recorded("foreign.", write, |record| (record.kind(), record.value().unwrap().to_string()));
    assert_eq!(records[0], (RecordKind::Custom, "200".into()));
    assert_eq!(records[1], (RecordKind::Custom, r#""1970-01-01""#.into()));
    let fields =
        format!(r#"{{ id: "{ID}", method: "PUT", body: b"hi", at: "1970-01-01T00:00:00Z" }}"#);
    assert_eq!(records[2].1, fields);
}

/// Decodes `bytes` as a `T`. Whatever decodes must be shown as text, and be recorded as it was read.
fn read_any<T: for<'a> EventPayload<Of<'a> = T> + PartialEq + Debug + 'static>(bytes: &[u8]) {
    let schema = runtime_events::__private::Schema::of::<T>().unwrap();
    let decoded = Plan::new::<T>(&schema).unwrap().decode::<T>(bytes);
    let _ = Written { schema, bytes: bytes.into(), fit: String::new() }.value();
    if let Ok(value) = decoded {
        assert!(write(&value).value().as_str().is_some(), "{value:?}");
        assert_eq!(write(&value).read::<T>().unwrap(), value);
    }
}

proptest! {
    #![proptest_config(seeded(1024))]

    #[test]
    fn no_bytes_make_a_date_library_panic(
        words in prop::array::uniform4(prop_oneof![
            -2..3i32, -100_000..100_000, any::<i32>(), Just(i32::MIN), Just(i32::MAX), Just(1_000_000_000)
        ]),
    ) {
        let bytes = [words.map(i32::to_le_bytes).as_flattened(), &[0, 0]].concat();
        macro_rules! read_as {
            ($($ty:ty),*) => { $(read_any::<$ty>(&bytes);)* };
        }
        read_as!(NaiveDate, NaiveTime, NaiveDateTime, DateTime<FixedOffset>, TimeDelta);
        read_as!(time::Date, time::Time, time::UtcDateTime, time::OffsetDateTime, time::Duration);
        read_as!(civil::Date, civil::Time, jiff::Timestamp, jiff::ZonedDateTime, jiff::SignedDuration);
    }
}

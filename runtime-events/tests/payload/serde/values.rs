//! `#[payload(serde)]`: what is recorded, and what is read back.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;
use std::panic::catch_unwind;

use chrono::{DateTime, Utc};
use proptest::prelude::*;
use runtime_events::payload::Serialized;
use runtime_events::{EventPayload, Value, event, scope};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;
use uuid::Uuid;

use crate::encoding::allocations::{bytes_allocated_by, bytes_allocated_writing};
use crate::ring::recorded;
use crate::support::{Written, seeded, write};

/// A serde field between two others.
#[derive(EventPayload, Debug, PartialEq)]
pub struct Holder<T: Serialize + DeserializeOwned> {
    pub before: u8,
    #[payload(serde)]
    pub value: T,
    pub after: String,
}

pub fn held<T: Serialize + DeserializeOwned>(value: T) -> Holder<T> {
    Holder { before: 1, value, after: "end".into() }
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub enum Payment {
    Cash,
    Voucher(String),
    Split(u8, f32),
    Card { last4: u16 },
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(untagged)]
enum Untagged {
    Id(Uuid),
    Number(i64),
    Payment { payment: Payment },
    Nothing,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Internal {
    Shipped { at: DateTime<Utc> },
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Pair(char, ()),
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
pub struct Order {
    id: Uuid,
    peer: IpAddr,
    #[serde(flatten)]
    state: Internal,
    payments: Vec<Payment>,
    untagged: Vec<Untagged>,
    adjacent: Adjacent,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    stock: BTreeMap<i16, bool>,
}

pub fn order() -> Order {
    let id = Uuid::from_u128(0x67e55044_10b1_426f_9247_bb680e5fe0c8);
    let payment = Payment::Card { last4: 4242 };
    Order {
        id,
        peer: [10, 0, 0, 1].into(),
        state: Internal::Shipped { at: "2024-02-29T13:45:00Z".parse().unwrap() },
        payments: vec![
            Payment::Cash,
            Payment::Voucher("é".into()),
            Payment::Split(2, 0.1),
            payment.clone(),
        ],
        untagged: vec![
            Untagged::Id(id),
            Untagged::Number(-1),
            Untagged::Payment { payment },
            Untagged::Nothing,
        ],
        adjacent: Adjacent::Pair('x', ()),
        note: None,
        stock: [(-300, true)].into(),
    }
}

/// The value decodes to itself, has the JSON that `serde_json` gives it, and allocates nothing.
#[track_caller]
fn check<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) {
    let json = serde_json::to_string(&value).unwrap();
    let holder = held(value);
    let written = write(&holder);
    assert_eq!(written.read::<Holder<T>>().unwrap(), holder);
    assert_eq!(written.json(), format!(r#"{{"before":1,"value":{json},"after":"end"}}"#));
    assert_eq!((&*written.fit, bytes_allocated_writing(&holder)), ("Whole", 0));
}

#[test]
fn every_kind_of_struct_and_enum_round_trips() {
    check(order());
    let value = write(&Serialized(order())).value();
    assert_eq!(value.get("at").unwrap().as_str(), Some("2024-02-29T13:45:00Z"));
    assert!(
        value
            .to_string()
            .starts_with(r#"{ id: "67e55044-10b1-426f-9247-bb680e5fe0c8", peer: "10.0.0.1""#)
    );
    assert_eq!(
        write(&held(0)).schema.to_string(),
        "Holder { before: u8, value: Serde, after: str }"
    );
}

#[test]
fn integers_of_every_width_round_trip() {
    for bits in 0..128 {
        check([(1u128 << bits) - 1, 1 << bits, u128::MAX >> bits]);
        check([i128::MIN >> bits, !(i128::MAX >> bits >> 1) - 1]);
    }
    check((23u8, 24u8, -24i8, -25i8, u64::MAX, i64::MIN));
}

#[test]
fn what_json_would_lose_is_kept() {
    check(vec![None, Some(None), Some(Some(None)), Some(Some(Some(()))), None]);
    check((Some(Some(0u8)), Some(vec![None::<u8>])));
    let odd = held((f64::INFINITY, BTreeMap::from([((1, 2), c"ab".to_owned())])));
    assert_eq!(
        write(&odd).read::<Holder<(f64, BTreeMap<(i32, i32), std::ffi::CString>)>>().unwrap(),
        odd
    );
    assert!(write(&odd).value().to_string().contains(r#"[inf, {[1, 2]: b"ab"}]"#));
}

#[test]
fn unknown_lengths_and_formatted_text_allocate_nothing() {
    struct Lazy;
    impl Serialize for Lazy {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map((0..4).filter(|number| number % 2 == 1).map(|odd| (odd, Evens)))
        }
    }
    struct Evens;
    impl Serialize for Evens {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq((0..4).filter(|number| number % 2 == 0))
        }
    }
    let long = format_args!("{:x>300}", "");
    assert_eq!(write(&Serialized(Lazy)).json(), r#"{"1":[0,2],"3":[0,2]}"#);
    assert_eq!(write(&Serialized(long)).value(), Value::Text("x".repeat(300)));
    assert_eq!(bytes_allocated_writing(&Serialized((Lazy, long))), 0);
}

#[test]
fn text_borrows_from_the_record_even_after_a_conversion() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Query<'a> {
        table: &'a str,
        #[serde(borrow)]
        column: Cow<'a, str>,
    }
    #[derive(EventPayload)]
    struct Newer<'a>((u8, u64), #[payload(serde)] Query<'a>);
    #[derive(EventPayload)]
    struct Older<'a>((u8,), #[payload(serde)] Query<'a>);
    #[derive(EventPayload)]
    struct Alone<'a>(#[payload(serde)] Query<'a>);

    let query = || Query { table: "users", column: "id".into() };
    let check = |written: &Written, found: Query<'_>| {
        assert!(written.bytes.as_ptr_range().contains(&found.table.as_ptr()));
        assert!(matches!(found.column, Cow::Borrowed(_)) && found == query());
    };
    let written = write(&Newer((1, 2), query()));
    check(&written, written.read::<Newer>().unwrap().1);
    check(&written, written.read::<Older>().unwrap().1);
    let written = write(&Alone(query()));
    check(&written, written.read::<Alone>().unwrap().0);
}

#[test]
fn a_type_that_is_only_serialize_is_recorded_and_read_as_another() {
    #[derive(Serialize)]
    struct Config {
        name: &'static str,
    }
    #[derive(EventPayload)]
    enum Loaded<'a> {
        Owned(#[payload(serde)] Config),
        Borrowed(#[payload(serde)] &'a Config),
        Static(#[payload(serde)] Vec<&'static str>),
    }
    #[derive(EventPayload, Debug, PartialEq)]
    enum Read {
        Owned(Value),
        Borrowed(#[payload(serde)] serde_json::Value),
    }

    let owned = write(&Loaded::Owned(Config { name: "a" }));
    assert!(
        owned.error::<Loaded>().contains("field `Owned`: the field's type has no `Deserialize`")
    );
    let value = Value::Struct(vec![("name".into(), Value::Text("a".into()))]);
    assert_eq!(owned.read::<Read>().unwrap(), Read::Owned(value));
    let borrowed = write(&Loaded::Borrowed(&Config { name: "b" }));
    assert!(borrowed.error::<Loaded>().contains("has no `Deserialize`"));
    assert_eq!(borrowed.read::<Read>().unwrap(), Read::Borrowed(json!({"name": "b"})));
    assert!(
        write(&Loaded::Static(vec!["c"])).error::<Loaded>().contains("expected a borrowed string")
    );
}

#[test]
fn a_mismatch_names_the_field_inside_the_value() {
    let error = |value| write(&held(value)).error::<Holder<Payment>>();
    assert_eq!(
        error(json!({"Card": {"last4": 70_000}})),
        "cannot decode a payload: field `value.Card.last4`: invalid value: integer `70000`, expected u16"
    );
    assert!(error(json!({"Split": [1, 2, 3]})).ends_with("more items than its type takes"));
    assert!(error(json!(7)).ends_with("invalid type: integer `7`, expected enum Payment"));
}

#[test]
fn a_failure_is_flagged_and_keeps_the_other_fields() {
    let busy = held(vec![std::cell::RefCell::new(1)]);
    let _borrow = busy.value[0].borrow_mut();
    let written = write(&busy);
    let message = "the value was not recorded: already mutably borrowed";
    let expected = json!({"before": 1, "value": {"rte_error": message}, "after": "end"});
    assert_eq!(written.json().parse::<serde_json::Value>().unwrap(), expected);
    assert!(written.error::<Holder<Vec<i32>>>().ends_with(&format!("field `value`: {message}")));
    assert_eq!((&*written.fit, bytes_allocated_writing(&busy)), ("Truncated", 0));
}

#[test]
fn events_and_span_fields_pass_through_a_ring_and_a_panic_leaves_it_valid() {
    struct Panics;
    impl Serialize for Panics {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("no");
        }
    }
    #[event("serde.broken")]
    struct Broken(#[payload(serde)] (u8, Panics));
    #[event("serde.count")]
    struct Count(#[payload(serde)] u8);

    let write = || {
        assert!(catch_unwind(|| Broken((1, Panics)).emit()).is_err());
        let payment = Payment::Card { last4: 1 };
        let allocated = bytes_allocated_by(|| {
            Count(7).emit();
            drop(scope!("serde.pay", fields(payment = Serialized(&payment))));
        });
        assert_eq!(allocated, 0);
    };
    let lines = recorded("serde.", write, |record| {
        format!("{} {}", record.kind().name(), record.value().unwrap())
    });
    assert_eq!(lines[..2], ["custom 7", "begin { payment: { Card: { last4: 1 } } }"]);
}

/// JSON of any shape, whose strings have `text_len` characters.
pub fn json(
    text_len: impl Strategy<Value = usize> + 'static,
) -> impl Strategy<Value = serde_json::Value> {
    let leaf = prop_oneof![
        Just(json!(null)),
        any::<bool>().prop_map(Into::into),
        (any::<i64>(), 0..64u32).prop_map(|(number, shift)| (number >> shift).into()),
        any::<i16>().prop_map(|number| (f64::from(number) / 8.0).into()),
        (prop::sample::select(vec!["a", "é", "🦀"]), text_len)
            .prop_map(|(one, len)| one.repeat(len).into()),
    ];
    leaf.prop_recursive(4, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Into::into),
            prop::collection::vec((0..99u8, inner), 0..6).prop_map(|entries| entries
                .into_iter()
                .map(|(key, value)| (format!("k{key}"), value))
                .collect()),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_json_round_trips_and_is_the_cbor_of_another_implementation(value in json(0..30usize)) {
        let mut written = write(&Serialized(&value));
        prop_assume!(written.fit == "Whole");
        prop_assert_eq!(&ciborium::from_reader::<serde_json::Value, _>(&written.bytes[..]).unwrap(), &value);
        check(value.clone());

        // That implementation writes a small float in 16 bits, which the format leaves out.
        if !value.to_string().contains('.') {
            written.bytes.clear();
            ciborium::into_writer(&value, &mut written.bytes).unwrap();
            prop_assert_eq!(written.json(), value.to_string());
        }
    }
}

#[test]
fn another_implementation_reads_the_big_integers() {
    let numbers = (u128::MAX, i128::MIN, -1i128 << 64, 1u128 << 64, 0.1f32);
    let written = write(&Serialized(numbers));
    let read: Vec<ciborium::Value> = ciborium::from_reader(&written.bytes[..]).unwrap();
    assert_eq!(
        ciborium::Value::Array(read).deserialized::<(u128, i128, i128, u128, f32)>().unwrap(),
        numbers
    );
}

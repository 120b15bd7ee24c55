//! Standard library types: their display text, their JSON compared with serde's, and their bytes.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::num::NonZeroU8;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use runtime_events::__private::Schema;
use runtime_events::payload::{Debugged, Displayed};
use runtime_events::{EventPayload, Value};
use serde::Serialize;

use crate::support::{assert_round_trip, write};

#[test]
fn containers_and_pointers() {
    assert_round_trip!(
        (Box<u8>, Rc<str>, Arc<[u16]>),
        (1.into(), "r".into(), [2].into()),
        r#"(1, "r", [2])"#
    );
    assert_round_trip!(Cow<NonZeroU8>, Cow::Borrowed(&NonZeroU8::MAX), "255");
    assert_round_trip!(VecDeque<u8>, [1, b'a'].into(), r#"b"\x01a""#);
    assert_round_trip!(HashSet<&str>, ["s"].into(), r#"["s"]"#);
    assert_round_trip!(HashMap<&str, &[u8]>, [("k", &b"v"[..])].into(), r#"{"k": b"v"}"#);
    assert_round_trip!(&Path, Path::new("/a b"), r#""/a b""#);
    assert_round_trip!(Ipv6Addr, Ipv6Addr::LOCALHOST, r#""::1""#);
    assert!(
        write(&Ipv6Addr::LOCALHOST).error::<Ipv4Addr>().ends_with("::1 is not a valid `Ipv4Addr`")
    );
}

#[test]
fn times() {
    let epoch = SystemTime::UNIX_EPOCH;
    assert_round_trip!(Duration, Duration::from_micros(1500), "1.5ms");
    assert_round_trip!(
        SystemTime,
        epoch + Duration::new(1_709_251_199, 500),
        "2024-02-29T23:59:59.000000500Z"
    );
    assert_round_trip!(
        SystemTime,
        epoch + Duration::from_secs(4_107_542_400),
        "2100-03-01T00:00:00.000000000Z"
    );
    assert_round_trip!(
        SystemTime,
        epoch - Duration::from_millis(250),
        "1969-12-31T23:59:59.750000000Z"
    );
    assert_eq!(
        write(&(epoch - Duration::from_millis(250))).json(),
        r#"{"secs_since_epoch":-1,"nanos_since_epoch":750000000}"#
    );
}

#[cfg(unix)]
#[test]
fn a_path_that_is_not_utf8_is_recorded_lossily() {
    use std::os::unix::ffi::OsStrExt;
    let path = Path::new(std::ffi::OsStr::from_bytes(b"a\xffb"));
    assert_eq!(write(&path).value().as_str(), Some("a\u{fffd}b"));
}

#[track_caller]
fn assert_json_as_serde(value: impl EventPayload + Serialize) {
    assert_eq!(write(&value).json(), serde_json::to_string(&value).unwrap());
}

#[test]
fn json_is_identical_to_serde_json() {
    #[derive(EventPayload, Serialize, PartialEq, Eq, PartialOrd, Ord)]
    enum Key {
        Unit,
        NoFields {},
        NoItems(),
    }
    assert_json_as_serde((u128::MAX, i128::MIN, u64::MAX));
    assert_json_as_serde((f32::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0f64, 0.1f32, 1.0f64));
    assert_json_as_serde(("\"\\\n\r\t\0\u{1b}é😀", '"', &b"\0\xff"[..], (1u8,)));
    assert_json_as_serde((Duration::MAX, SystemTime::UNIX_EPOCH + Duration::new(5, 600)));
    assert_json_as_serde((Key::Unit, Key::NoFields {}, Key::NoItems()));
    assert_json_as_serde(BTreeMap::from([(Key::Unit, 1u8)]));
    assert_json_as_serde(BTreeMap::from([(u128::MAX, BTreeMap::from([('c', ())]))]));
    assert_json_as_serde(BTreeMap::from([(
        Ipv4Addr::LOCALHOST,
        "[::1]:80".parse::<SocketAddr>().unwrap(),
    )]));
}

#[test]
fn a_key_that_serde_refuses_becomes_its_text() {
    assert_eq!(write(&BTreeMap::from([((1u8, "a"), true)])).json(), r#"{"(1, \"a\")":true}"#);
}

#[test]
fn control_characters_from_a_file_are_escaped() {
    #[derive(EventPayload)]
    #[payload(rename = "T\x1b")]
    struct Hostile {
        #[payload(rename = "f\n")]
        #[payload(display)]
        text: &'static str,
    }
    let written = write(&Hostile { text: "\x1b[2J\u{9b}\u{202e}" });
    assert_eq!(written.value().to_string(), r#"{ f\n: "\u{1b}[2J\u{9b}\u{202e}" }"#);
    assert_eq!(written.schema.to_string(), r"T\u{1b} { f\n: str }");
    assert!(!written.json().contains(char::is_control));
    assert!(!written.error::<Hostile>().contains(char::is_control));
}

#[test]
fn formatted_values_are_text() {
    let written = write(&(Displayed(1.5), Debugged(Some("a"))));
    assert_eq!(written.read::<(&str, &str)>().unwrap(), ("1.5", r#"Some("a")"#));
}

#[test]
fn accessors() {
    #[derive(EventPayload)]
    struct Reading {
        level: i8,
        huge: u128,
    }
    let value = write(&Reading { level: -3, huge: u128::MAX }).value();
    assert_eq!(value.get("level").and_then(Value::as_i128), Some(-3));
    assert_eq!(value.get("level").and_then(Value::as_f64), Some(-3.0));
    assert_eq!(value.get("huge").map(Value::as_i128), Some(None));
    assert_eq!(value.get("absent"), None);
    assert_eq!(format!("{:>4}", Value::Unsigned(7)), "   7");
}

/// The worked example of `docs/formats/payload.md`. These bytes are the file format, and must not change.
#[test]
fn the_documented_bytes() {
    #[derive(EventPayload)]
    struct Node<'a> {
        id: u16,
        tag: Option<&'a str>,
        kids: Vec<Node<'a>>,
    }
    let leaf = Node { id: 2, tag: None, kids: vec![] };
    let written = write(&Node { id: 1, tag: Some("hi"), kids: vec![leaf] });
    let schema = b"\x25\x04Node\x02\x03\0\x02id\x02\x03tag\x20\x0f\x04kids\x21\x28\0\0";
    assert_eq!(written.schema, Schema::parse(schema).unwrap());
    assert_eq!(written.bytes, b"\x01\0\x01\x02\0hi\x01\0\x02\0\0\0\0");
    assert_eq!(written.schema.to_string(), "Node { id: u16, tag: Option<str>, kids: [Node] }");
}

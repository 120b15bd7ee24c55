//! A damaged serde value never causes a panic or unbounded work.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use runtime_events::payload::Serialized;
use runtime_events::{EventPayload, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::values::{Order, order};
use crate::decoding::damage::{damaged, read_all};
use crate::support::{MAX_PAYLOAD_BYTES, Written, seeded, write};

#[derive(EventPayload)]
struct Alone<T: Serialize + DeserializeOwned>(#[payload(serde)] T);

fn written(bytes: &[u8]) -> Written {
    Written { bytes: bytes.into(), ..write(&Serialized(())) }
}

/// Favours the first bytes of short items, arrays, maps and tags.
fn likely_byte() -> impl Strategy<Value = u8> {
    (0..8u8, prop_oneof![0..4u8, 20..32u8]).prop_map(|(major, low)| major << 5 | low)
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_damaged_value_never_panics(changes in vec((any::<Index>(), likely_byte()), 1..4)) {
        let whole = write(&Serialized(order()));
        read_all::<Alone<Order>>(whole.schema.as_bytes(), &damaged(&whole.bytes, changes));
    }

    #[test]
    fn random_bytes_never_panic(bytes in vec(likely_byte(), 0..40)) {
        read_all::<Alone<serde_json::Value>>(written(&[]).schema.as_bytes(), &bytes);
    }
}

#[test]
fn a_value_that_is_cut_anywhere_is_an_error() {
    let whole = write(&Serialized(order())).bytes;
    for len in 0..whole.len() {
        assert!(written(&whole[..len]).error::<Value>().ends_with("ends too soon"));
        assert!(written(&whole[..len]).read::<Alone<Order>>().is_err());
    }
}

#[test]
fn lengths_cannot_exceed_the_bytes() {
    for first in [0x5b, 0x7b, 0x9b, 0xbb] {
        let huge = written(&[&[first][..], &[0xff; 8], &[0x60; 100]].concat());
        assert!(huge.error::<Value>().ends_with("ends too soon"));
        read_all::<Alone<Vec<String>>>(huge.schema.as_bytes(), &huge.bytes);
    }
}

#[test]
fn nesting_is_bounded() {
    for level in [&b"\x81"[..], b"\x9f", b"\xa1\x60", b"\xd8\x7a"] {
        let deep = written(&level.repeat(MAX_PAYLOAD_BYTES / 2));
        assert!(deep.error::<Value>().ends_with("128 levels deep"));
        assert!(deep.error::<Alone<serde_json::Value>>().ends_with("128 levels deep"));
    }
    // This type would recurse for ever on anything but `null`, without reading a byte.
    #[derive(Serialize, Deserialize)]
    struct Endless(Option<Box<Endless>>);
    assert!(written(&[1]).error::<Alone<Endless>>().ends_with("128 levels deep"));
}

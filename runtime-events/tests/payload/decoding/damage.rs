//! A damaged payload or schema never causes a panic or unbounded work.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use runtime_events::__private::{Plan, Schema};
use runtime_events::EventPayload;

use crate::encoding::allocations::bytes_allocated_by;
use crate::encoding::limits::List;
use crate::support::sample::{Sample, Tree, sample};
use crate::support::{MAX_PAYLOAD_BYTES, Written, seeded, write};

/// Runs every decoder, and checks that the memory allocated is proportional to the input.
pub fn read_all<T: EventPayload>(schema: &[u8], payload: &[u8]) {
    let allocated = bytes_allocated_by(|| {
        let Ok(schema) = Schema::parse(schema) else { return };
        assert!(!schema.to_string().contains(char::is_control));
        if let Ok(value) = schema.decode(payload) {
            assert!(!value.to_string().contains(char::is_control));
            serde_json::from_str::<serde::de::IgnoredAny>(&value.json().to_string()).unwrap();
        }
        let _ = Plan::new::<T>(&schema).map(|plan| plan.decode::<T>(payload));
    });
    assert!(allocated < 100_000 + 4000 * (schema.len() + payload.len()), "{allocated} bytes");
}

pub fn damaged(bytes: &[u8], changes: Vec<(Index, u8)>) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (at, byte) in changes {
        *at.get_mut(&mut bytes) = byte;
    }
    bytes
}

/// Favours bytes that are meaningful in a schema: type codes, field styles and small counts.
fn likely_byte() -> impl Strategy<Value = u8> {
    prop_oneof![3 => Just(0), 3 => 0..3u8, 1 => 0..20u8, 3 => 32..41u8, 1 => any::<u8>()]
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_damaged_payload_never_panics(value in sample(), changes in vec((any::<Index>(), likely_byte()), 1..4)) {
        let written = write(&value);
        read_all::<Sample>(written.schema.as_bytes(), &damaged(&written.bytes, changes));
    }

    #[test]
    fn a_damaged_schema_never_panics(value in sample(), changes in vec((any::<Index>(), likely_byte()), 1..3)) {
        let written = write(&value);
        read_all::<Sample>(&damaged(written.schema.as_bytes(), changes), &written.bytes);
    }

    #[test]
    fn random_bytes_never_panic(schema in vec(likely_byte(), 0..12), payload in vec(likely_byte(), 0..40)) {
        // Random bytes rarely end exactly where a type does, so try every prefix.
        for len in 0..=schema.len() {
            read_all::<Tree>(&schema[..len], &payload);
        }
    }

    #[test]
    fn a_truncated_payload_is_an_error(value in sample(), len in any::<Index>()) {
        let mut written = write(&value);
        written.bytes.truncate(len.index(written.bytes.len()));
        prop_assert!(written.error::<Sample>().ends_with("the payload ends too soon"));
        prop_assert!(written.schema.decode(&written.bytes).is_err());
    }
}

fn error_of(schema: &[u8], payload: &[u8]) -> String {
    read_all::<List>(schema, payload);
    Schema::parse(schema).and_then(|schema| schema.decode(payload)).unwrap_err().to_string()
}

#[test]
fn counts_cannot_exceed_the_bytes() {
    assert!(error_of(b"\x21\0", b"\xff\xff").ends_with("ends too soon"));
    assert!(error_of(b"\x22\xff\xff\xff\xff\0", &[0; 100]).ends_with("ends too soon"));
    let written = Written { bytes: vec![0xff; 2], ..write(&vec![()]) };
    assert!(written.error::<Vec<()>>().ends_with("ends too soon"));
}

#[test]
fn zero_sized_types_cannot_expand_exponentially() {
    // Sixty structs, each of which holds the next one twice.
    let mut schema = b"\x25\0\x01\x02\0".repeat(60);
    schema.extend(b"\x25\0\0\0\0");
    schema.extend((1..=60).rev().flat_map(|number| [0x28, number, 0]));
    assert!(error_of(&schema, &[]).ends_with("far more values than the payload has bytes"));
}

#[test]
fn nesting_is_bounded() {
    assert!(error_of(&[0x20; 8192], &[]).contains("its schema is damaged"));
    let holds_only_itself = b"\x25\0\x01\x01\0\x28\0\0";
    assert!(error_of(holds_only_itself, &[0; 100]).contains("levels deep"));

    let written = Written { bytes: vec![1; MAX_PAYLOAD_BYTES], ..write(&None::<List>) };
    assert!(written.error::<Option<List>>().contains("levels deep"));
    assert!(error_of(written.schema.as_bytes(), &written.bytes).contains("levels deep"));
}

#[test]
fn an_invalid_value_names_its_field() {
    #[derive(EventPayload)]
    struct Flags {
        on: Result<bool, char>,
    }
    let error = |bytes: &[u8]| {
        let written = Written { bytes: bytes.to_vec(), ..write(&Flags { on: Ok(true) }) };
        written.error::<Flags>().replace("cannot decode a payload: ", "")
    };
    assert_eq!(error(&[0, 2]), "field `on`: 2 is not a valid `bool`");
    assert_eq!(error(&[1, 0, 0xd8, 0, 0]), "field `on`: 55296 is not a valid `char`");
    assert_eq!(error(&[2]), "field `on`: found variant number 2, but there are only 2");
}

//! A serde value that is too large or too deep is shortened, and keeps its type.

use std::collections::BTreeMap;

use proptest::prelude::*;
use runtime_events::payload::Serialized;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::values::{Holder, held, json};
use crate::encoding::allocations::bytes_allocated_writing;
use crate::support::{MAX_PAYLOAD_BYTES, seeded, write};

#[derive(Serialize, Deserialize, Debug)]
struct Upload {
    body: String,
    parts: Vec<u32>,
    headers: BTreeMap<u32, String>,
    name: String,
}

#[test]
fn texts_sequences_and_maps_share_the_space() {
    let holder = held(Upload {
        body: "é".repeat(50_000),
        parts: (0..50_000).collect(),
        headers: (0..5000).map(|key| (key, "value".into())).collect(),
        name: "short".into(),
    });
    let written = write(&holder);
    let Holder { before, value: kept, after } = written.read::<Holder<Upload>>().unwrap();
    assert_eq!((&*written.fit, before, &*kept.name, &*after), ("Truncated", 1, "short", "end"));
    assert!(kept.body.len() > 1200 && holder.value.body.starts_with(&kept.body));
    assert!(kept.parts.len() > 400 && holder.value.parts.starts_with(&kept.parts));
    assert!(kept.headers.len() > 100 && kept.headers.values().all(|value| value == "value"));
    assert!(written.bytes.len() > MAX_PAYLOAD_BYTES - 30);
    assert_eq!(bytes_allocated_writing(&holder), 0);
}

#[test]
fn a_long_text_does_not_push_out_the_later_fields_of_a_json_object() {
    let written = write(&held(json!({"a": 1, "body": "x".repeat(9000), "id": 7})));
    let kept = written.read::<Holder<Json>>().unwrap().value;
    assert_eq!((&*written.fit, &kept["a"], &kept["id"]), ("Truncated", &json!(1), &json!(7)));
    assert!(kept["body"].as_str().unwrap().len() > 1900);
}

#[test]
fn formatted_text_is_shortened_and_a_value_that_cannot_be_is_omitted() {
    let written = write(&Serialized((format_args!("{:é>9000}", ""), 7)));
    assert!(written.fit == "Truncated" && written.bytes.len() > 3900);
    assert!(written.json().ends_with(r#"é",7]"#));
    assert_eq!(write(&Serialized([[0.5; 32]; 32])).fit, "Omitted");
}

#[test]
fn an_endless_sequence_ends() {
    struct Endless {
        by_hand: bool,
    }
    impl Serialize for Endless {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            if !self.by_hand {
                return serializer.collect_seq(0u64..);
            }
            let mut items = serializer.serialize_seq(None)?;
            loop {
                items.serialize_element(&0)?;
            }
        }
    }
    assert!(write(&Serialized(Endless { by_hand: false })).json().starts_with("[0,1,2,"));
    let written = write(&(Serialized(Endless { by_hand: true }), 7));
    assert!(written.json().ends_with(r#"it has too many items"},7]"#));
    assert_eq!(written.fit, "Truncated");
}

#[test]
fn whatever_depth_is_written_can_be_read() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    enum Chain {
        End(Vec<u8>),
        Link { next: Option<Box<Chain>> },
    }
    let chain = |links| {
        (0..links).fold(Chain::End(vec![]), |next, _| Chain::Link { next: Some(Box::new(next)) })
    };
    let deepest = held(chain(42));
    assert_eq!(write(&deepest).read::<Holder<Chain>>().unwrap(), deepest);
    assert_eq!(write(&held(chain(43))).fit, "Omitted");

    let arrays = |depth| held((0..depth).fold(json!(1), |inner, _| Json::Array(vec![inner])));
    assert_eq!(write(&arrays(128)).read::<Holder<Json>>().unwrap(), arrays(128));
    let written = write(&arrays(129));
    assert!(written.fit == "Truncated" && written.json().contains("[[]]"));
}

/// Whether `kept` is `whole` with only the ends of texts, arrays and objects missing.
fn is_shortened(kept: &Json, whole: &Json) -> bool {
    match (kept, whole) {
        (Json::String(kept), Json::String(whole)) => whole.starts_with(kept),
        (Json::Array(kept), Json::Array(whole)) => {
            kept.len() <= whole.len() && kept.iter().zip(whole).all(|(a, b)| is_shortened(a, b))
        }
        (Json::Object(kept), Json::Object(whole)) => {
            kept.len() <= whole.len()
                && kept.iter().zip(whole).all(|(a, b)| a.0 == b.0 && is_shortened(a.1, b.1))
        }
        _ => kept == whole,
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_value_is_flagged_exactly_when_something_is_missing(
        values in prop::collection::vec(json(prop_oneof![0..30usize, 0..300usize, 0..5000usize]), 1..3),
    ) {
        let holders = Vec::from_iter(values.into_iter().map(held));
        let (first, rest) = holders.split_first().unwrap();
        let written = write(&(first, rest));
        let (kept, kept_rest) = written.read::<(Holder<Json>, Vec<Holder<Json>>)>().unwrap();
        prop_assert_eq!(written.fit == "Whole", kept == *first && kept_rest == rest);
        prop_assert!(is_shortened(&kept.value, &first.value) && kept.after == "end");
        prop_assert!(kept_rest.iter().zip(rest).all(|(a, b)| is_shortened(&a.value, &b.value)));
    }
}

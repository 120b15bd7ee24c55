//! Decodes arbitrary payloads with arbitrary schemas, both to a dynamic value and to Rust types
//! that may not match the schema.

#![no_main]

use std::collections::BTreeMap;
use std::hint::black_box;
use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use runtime_events::__private::Plan;
use runtime_events::EventPayload;
use runtime_events::tools::Schema;
use runtime_events_fuzz::edit;

#[derive(EventPayload)]
enum Tree {
    Leaf,
    Weight(f32, char),
    Branch { children: Vec<Tree>, label: Option<String> },
}

#[derive(EventPayload)]
struct Request<'a> {
    path: &'a str,
    body: &'a [u8],
    flags: [bool; 2],
    counts: BTreeMap<String, (i16, u128)>,
    nothings: Vec<()>,
    outcome: Result<Duration, SystemTime>,
    peer: Option<SocketAddr>,
    tree: Option<Tree>,
    serde: runtime_events::Value,
}

fn decode_as<T: EventPayload>(schema: &Schema, payload: &[u8]) {
    let decoded = Plan::new::<T>(schema).and_then(|plan| plan.decode::<T>(payload));
    black_box(decoded.map_err(|error| error.to_string()).is_ok());
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8], &[u8])| {
    let (choice, edits, payload) = input;
    let mut bytes = match choice % 3 {
        0 => Schema::of::<Request<'_>>().unwrap().as_bytes().to_vec(),
        1 => Schema::of::<Tree>().unwrap().as_bytes().to_vec(),
        _ => Vec::new(),
    };
    if bytes.is_empty() {
        bytes.extend(edits)
    } else {
        edit(&mut bytes, edits)
    }
    let Ok(schema) = Schema::parse(&bytes) else { return };
    black_box(schema.to_string());
    if let Ok(value) = schema.decode(payload) {
        assert!(!value.to_string().contains(char::is_control), "unsafe on a terminal: {value:?}");
        if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&value.json().to_string())
        {
            panic!("{error}: {value:?}");
        }
    }
    decode_as::<Request<'_>>(&schema, payload);
    decode_as::<Tree>(&schema, payload);
});

//! Payloads that are too large or too deep.

use std::collections::BTreeMap;
use std::fmt;

use runtime_events::__private::{Schema, describe};
use runtime_events::EventPayload;
use runtime_events::payload::Displayed;

use crate::support::{MAX_PAYLOAD_BYTES, write};
use crate::types::hand_written::Blob;

#[test]
fn the_limit_is_exact() {
    let text = "x".repeat(MAX_PAYLOAD_BYTES - 1);
    assert_eq!(write(&&text[1..]).fit, "Whole");
    let written = write(&text);
    assert_eq!((&*written.fit, written.read::<&str>().unwrap()), ("Truncated", &text[1..]));
    assert_eq!(write(&Blob(vec![0; MAX_PAYLOAD_BYTES])).fit, "Whole");
}

#[test]
fn short_fields_stay_whole_in_any_position() {
    let (huge, short) = ("é".repeat(100_000), "s".repeat(1500));
    let written = write(&(&*huge, 7u64, &*short, vec![1u8, 2]));
    let (start, number, text, bytes) = written.read::<(&str, u64, &str, &[u8])>().unwrap();
    assert_eq!((number, text, bytes), (7, &*short, &[1, 2][..]));
    assert_eq!(start, &huge[..MAX_PAYLOAD_BYTES - 1516]);
}

#[test]
fn sequences_keep_whole_items_or_else_a_truncated_first_item() {
    let map: BTreeMap<u32, String> = (0..1000).map(|key| (key, "v".repeat(50))).collect();
    let written = write(&map);
    let read = written.read::<BTreeMap<u32, String>>().unwrap();
    assert_eq!(read, map.into_iter().take((MAX_PAYLOAD_BYTES - 2) / 56).collect());

    let huge = "h".repeat(10_000);
    let written = write(&vec![(&*huge, &*huge, 1u8); 2]);
    let [(a, b, 1)] = written.read::<Vec<(&str, &str, u8)>>().unwrap()[..] else { panic!() };
    assert!(a.len() > 400 && a == b);
}

#[test]
fn sequences_of_zero_sized_items_are_bounded_too() {
    let written = write(&vec![(); 100_000]);
    assert_eq!(written.read::<Vec<()>>().unwrap().len(), MAX_PAYLOAD_BYTES - 2);
}

#[test]
fn endless_formatting_is_stopped() {
    struct Endless;

    impl fmt::Display for Endless {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            loop {
                f.write_str("many words ")?;
            }
        }
    }
    let written = write(&(Displayed(Endless), 1u8));
    let (text, 1) = written.read::<(&str, u8)>().unwrap() else { panic!() };
    assert_eq!((&*written.fit, text.len()), ("Truncated", MAX_PAYLOAD_BYTES - 3));
}

#[test]
fn formatting_that_is_merely_too_long_sees_no_error() {
    struct Unwraps;

    impl fmt::Display for Unwraps {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            (0..10_000).for_each(|_| f.write_str("many words ").unwrap());
            Ok(())
        }
    }
    assert_eq!(write(&(Displayed(Unwraps), 1u8)).fit, "Truncated");
}

#[test]
fn a_payload_that_cannot_be_truncated_is_omitted() {
    for written in [write(&([0u64; 500], "text")), write(&Blob(vec![0; MAX_PAYLOAD_BYTES + 1]))] {
        assert_eq!((&*written.fit, written.bytes.len()), ("Omitted", 0));
    }
}

#[derive(EventPayload)]
pub struct List {
    next: Option<Box<List>>,
}

impl List {
    fn of(len: usize) -> Self {
        (1..len).fold(Self { next: None }, |list, _| Self { next: Some(list.into()) })
    }
}

impl Drop for List {
    fn drop(&mut self) {
        while let Some(mut next) = self.next.take() {
            self.next = next.next.take();
        }
    }
}

#[test]
fn the_deepest_value_can_be_read_on_an_ordinary_thread() {
    #[derive(EventPayload)]
    struct Longer {
        next: Option<Box<Longer>>,
        more: Option<Box<u8>>,
    }
    let written = write(&List::of(256));
    assert_eq!(written.fit, "Whole");
    assert!(written.read::<List>().is_ok() && written.read::<Longer>().is_ok());
    assert_eq!(written.json().matches("next").count(), 256);
    assert_eq!(written.value().to_string().matches("next").count(), 256);
}

#[test]
fn a_deeper_value_is_omitted_or_truncated() {
    assert_eq!(write(&List::of(257)).fit, "Omitted");
    assert_eq!(write(&List::of(1_000_000)).fit, "Omitted");

    #[derive(EventPayload)]
    struct Nest(Vec<Nest>);
    let mut nest = (0..100_000).fold(Nest(vec![]), |nest, _| Nest(vec![nest]));
    let written = write(&nest);
    assert_eq!(written.fit, "Truncated");
    assert!(written.json().starts_with("[[[["));
    while let Some(inner) = nest.0.pop() {
        nest = inner;
    }
}

#[test]
fn a_schema_that_does_not_fit_is_refused() {
    let len = Schema::of::<List>().unwrap().as_bytes().len();
    assert_eq!(describe::<List>(&mut vec![0; len]), Some(len));
    assert_eq!(describe::<List>(&mut vec![0; len - 1]), None);
}

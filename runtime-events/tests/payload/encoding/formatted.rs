//! `Display` and `Debug` fields, whose text is buffered while a payload is truncated to fit.

use proptest::prelude::*;
use runtime_events::__private::{FieldList, with_encoded_fields};
use runtime_events::payload::{Decoder, Displayed, Encoder, Type};
use runtime_events::{DecodeError, EventPayload};

use crate::format_once::FormatOnce;
use crate::support::{MAX_PAYLOAD_BYTES, bytes_of, seeded, write};

/// Encodes a payload of text fields. Returns the recorded texts and the payload's `fit`.
fn written(values: impl FieldList) -> (Vec<String>, String) {
    with_encoded_fields(&values, |encoded| {
        let bytes = bytes_of(encoded.words);
        let (mut rest, mut texts) = (&bytes[..encoded.len], Vec::new());
        while let [low, high, after @ ..] = rest {
            let (text, after) = after.split_at(u16::from_le_bytes([*low, *high]).into());
            texts.push(String::from_utf8(text.into()).unwrap());
            rest = after;
        }
        (texts, format!("{:?}", encoded.fit))
    })
}

fn text() -> impl Strategy<Value = String> {
    let word = prop::sample::select(vec!["a", "a ", "é€ ", "🦀", "🦀x ", "several words "]);
    let times = prop_oneof![0..4usize, 0..400usize, 0..5000usize];
    (word, times).prop_map(|(word, times)| word.repeat(times))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn formatted_and_plain_texts_share_the_space_fairly(texts in [text(), text(), text(), text()]) {
        let once = |index: usize| Displayed(FormatOnce::new(&texts[index], 1));
        let (kept, fit) = written((once(0), (&*texts[1], (once(2), (once(3), ())))));
        let room = MAX_PAYLOAD_BYTES - 2 * texts.len();
        let fits = texts.iter().map(String::len).sum::<usize>() <= room;
        prop_assert_eq!(fit, if fits { "Whole" } else { "Truncated" });
        prop_assert_eq!(kept.len(), texts.len());
        let longest = kept.iter().map(String::len).max().unwrap();
        for (kept, text) in kept.iter().zip(&texts) {
            prop_assert!(text.starts_with(kept));
            // A truncated text is within one character of the longest text and of an equal share.
            prop_assert!(kept == text || (!fits && kept.len() + 4 > longest.max(room / 4)));
        }
    }
}

#[derive(EventPayload)]
struct Shown(#[payload(display)] FormatOnce);

fn shown(text: &str, times: usize) -> Shown {
    Shown(FormatOnce::new(text, times))
}

#[test]
fn a_derived_field_is_formatted_once() {
    let long = "x".repeat(5000);
    let written = write(&(shown("word ", 5000), Some(&*long), [shown("end", 1)]));
    let (first, _, [last]) = written.read::<(&str, Option<&str>, [&str; 1])>().unwrap();
    assert_eq!((&*written.fit, last), ("Truncated", "end"));
    assert!(first.len() > 1900 && "word ".repeat(5000).starts_with(first));
}

#[test]
fn a_field_behind_a_pointer_is_formatted_once() {
    for (times, fit) in [(1, "Whole"), (5000, "Truncated")] {
        let plain = "x".repeat(times);
        let written = write(&(&*plain, Box::new(shown("word ", times)), &shown("end", 1)));
        let (first, second, last) = written.read::<(&str, &str, &str)>().unwrap();
        assert_eq!((&*written.fit, last), (fit, "end"));
        assert!(first.starts_with('x') && second.starts_with("word "));
    }
}

#[test]
fn omitted_items_do_not_shift_the_texts_after_them() {
    let written = write(&(Vec::from_iter((0..5000).map(Displayed)), shown("end", 1)));
    let (items, last) = written.read::<(Vec<&str>, &str)>().unwrap();
    assert!(items.len() > 500 && items.iter().zip(0..).all(|(item, n)| *item == n.to_string()));
    assert_eq!(last, "end");
}

#[test]
fn an_opaque_encoder_sees_an_error_only_if_it_never_stops() {
    /// Writes the given number of KiB, and stores whether every write succeeded.
    struct Writer(usize, std::cell::Cell<bool>);
    impl EventPayload for Writer {
        type Of<'a> = ();
        const TYPE: Type = Type::opaque("Writer");
        fn encode(&self, out: &mut Encoder<'_>) {
            out.opaque(|bytes| {
                self.1.set((0..self.0).all(|_| bytes.write_all(&[0; 1024]).is_ok()));
                Ok(())
            });
        }
        fn decode(_: &mut Decoder<'_, '_>) -> Result<(), DecodeError> {
            Ok(())
        }
    }
    for (kib, works) in [(100, true), (usize::MAX, false)] {
        let writer = Writer(kib, (!works).into());
        assert_eq!((&*write(&writer).fit, writer.1.get()), ("Omitted", works));
    }
}

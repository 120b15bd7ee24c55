//! Formatted fields, which are kept aside while a payload is made to fit.

use proptest::prelude::*;
use runtime_events::__private::{FieldList, with_encoded_fields};
use runtime_events::payload::Displayed;

use crate::fussy::Fussy;
use crate::support::{MAX_PAYLOAD_BYTES, seeded};

/// The texts of a payload that has only texts, and how it fitted.
fn written(values: impl FieldList) -> (Vec<String>, String) {
    with_encoded_fields(&values, |encoded| {
        let bytes: Vec<_> = encoded.words.iter().flat_map(|word| word.to_le_bytes()).collect();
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
    fn they_share_the_room_with_each_other_and_with_plain_text(texts in [text(), text(), text(), text()]) {
        let once = |index: usize| Displayed(Fussy::new(&texts[index], 1));
        let (kept, fit) = written((once(0), (&*texts[1], (once(2), (once(3), ())))));
        let room = MAX_PAYLOAD_BYTES - 2 * texts.len();
        let fits = texts.iter().map(String::len).sum::<usize>() <= room;
        prop_assert_eq!(fit, if fits { "Whole" } else { "Truncated" });
        prop_assert_eq!(kept.len(), texts.len());
        let longest = kept.iter().map(String::len).max().unwrap();
        for (kept, text) in kept.iter().zip(&texts) {
            prop_assert!(text.starts_with(kept));
            // What was cut has the longest's share, but for a character.
            prop_assert!(kept == text || (!fits && kept.len() + 4 > longest.max(room / 4)));
        }
    }
}

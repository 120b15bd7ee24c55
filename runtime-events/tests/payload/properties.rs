//! Properties that hold for every value.

use proptest::prelude::*;
use runtime_events::EventPayload;

use crate::support::sample::{Sample, sample};
use crate::support::{MAX_PAYLOAD_BYTES, seeded, write};

/// JSON is compared after parsing, because a float has several spellings. Parsing loses digits of
/// integers beyond 64 bits, so `std_types` compares those as text.
fn parsed(json: &str) -> serde_json::Value {
    serde_json::from_str(json).unwrap()
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_value_decodes_to_itself(value in sample()) {
        let written = write(&value);
        prop_assert_eq!(&written.fit, "Whole");
        prop_assert_eq!(written.read::<Sample>().unwrap(), value);
    }

    #[test]
    fn the_untyped_value_has_the_same_json_as_serde(value in sample()) {
        let written = write(&value);
        prop_assert_eq!(parsed(&written.json()), parsed(&serde_json::to_string(&value).unwrap()));
        prop_assert!(!written.value().to_string().contains(char::is_control));
    }

    #[test]
    fn a_value_survives_conversion_both_ways(value in sample(), extra in any::<Option<u64>>(), text in ".{0,9}") {
        #[derive(EventPayload)]
        struct Old<T>(T, u8);
        #[derive(EventPayload)]
        struct New<T>(T, u8, Option<u64>);

        let written = write(&(New(value.clone(), 1, extra), &*text));
        let (Old(read, 1), after) = written.read::<(Old<Sample>, &str)>().unwrap() else { panic!() };
        prop_assert_eq!((&read, after), (&value, &*text));

        let written = write(&(Old(value.clone(), 1), &*text));
        let (New(read, 1, None), after) = written.read::<(New<Sample>, &str)>().unwrap() else { panic!() };
        prop_assert_eq!((&read, after), (&value, &*text));
    }

    #[test]
    fn truncation_keeps_a_prefix_of_each_field_and_fills_the_payload(
        lens in [0..3000usize, 0..3000, 0..3000], character in any::<char>(), last in any::<u64>(),
    ) {
        let text = character.to_string().repeat(lens[0]);
        let numbers: Vec<u32> = (0..lens[1] as u32).collect();
        let words: Vec<String> = (0..lens[2]).map(|number| number.to_string()).collect();
        let value = (text, numbers, words, last);
        let written = write(&value);
        let read = written.read::<(String, Vec<u32>, Vec<String>, u64)>().unwrap();
        prop_assert!(value.0.starts_with(&read.0) && value.1.starts_with(&read.1) && value.2.starts_with(&read.2));
        prop_assert_eq!(read.3, last);
        prop_assert_eq!(&written.fit, if read == value { "Whole" } else { "Truncated" });
        prop_assert!(read == value || written.bytes.len() > MAX_PAYLOAD_BYTES - 32, "{}", written.bytes.len());
    }
}

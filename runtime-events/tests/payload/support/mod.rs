//! Encodes and decodes values as a producer and a consumer would, but without a ring.

pub mod sample;

use runtime_events::__private::{Plan, Schema, with_encoded};
use runtime_events::{DecodeError, EventPayload, Value};

pub const MAX_PAYLOAD_BYTES: usize = 3968;

pub struct Written {
    pub schema: Schema,
    pub bytes: Vec<u8>,
    /// `Whole`, `Truncated` or `Omitted`.
    pub fit: String,
}

pub fn bytes_of(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn write<T: EventPayload>(value: &T) -> Written {
    with_encoded(value, |encoded| {
        let mut bytes = bytes_of(encoded.words);
        assert!(encoded.len <= MAX_PAYLOAD_BYTES);
        assert_eq!(encoded.words.len(), encoded.len / 8 + 1);
        assert!(bytes.drain(encoded.len..).all(|byte| byte == 0));
        Written { schema: Schema::of::<T>().unwrap(), bytes, fit: format!("{:?}", encoded.fit) }
    })
}

impl Written {
    pub fn read<T: EventPayload>(&self) -> Result<T::Of<'_>, DecodeError> {
        Plan::new::<T>(&self.schema)?.decode::<T>(&self.bytes)
    }

    pub fn error<T: EventPayload>(&self) -> String {
        self.read::<T>().err().expect("decoding should have failed").to_string()
    }

    pub fn value(&self) -> Value {
        self.schema.decode(&self.bytes).unwrap()
    }

    pub fn json(&self) -> String {
        self.value().json().to_string()
    }
}

/// Asserts that a value decodes to itself, and that its `Value` displays as given.
macro_rules! assert_round_trip {
    ($ty:ty, $value:expr, $text:expr) => {{
        let value: $ty = $value;
        let written = $crate::support::write(&value);
        assert_eq!(written.read::<$ty>().unwrap(), value);
        assert_eq!(written.value().to_string(), $text);
    }};
}

pub(crate) use assert_round_trip;

/// A proptest configuration that generates the same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x5eed);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

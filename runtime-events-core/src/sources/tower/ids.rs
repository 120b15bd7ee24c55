//! Makes random trace and span ids, and converts them to and from hex.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

use crate::producer::FORKED_NS;

/// A keyed hash of a counter. Only the keys, and the pid after a fork, need a system call.
struct Generator {
    keys: RandomState,
    count: Cell<u64>,
    /// The time of the last fork, and the pid since then. A child inherits the keys and the count.
    process: Cell<Option<(u64, u32)>>,
}

thread_local! {
    static GENERATOR: Generator =
        Generator { keys: RandomState::new(), count: Cell::new(0), process: Cell::new(None) };
}

/// Never zero, which is invalid. Call it only while recording, when forks are noticed.
pub(super) fn new_span_id() -> u64 {
    GENERATOR.with(|Generator { keys, count, process }| {
        let forked_ns = FORKED_NS.load(Relaxed);
        if process.get().is_none_or(|(known_ns, _)| known_ns != forked_ns) {
            process.set(Some((forked_ns, std::process::id())));
        }
        count.set(count.get().wrapping_add(1));
        keys.hash_one((process.get(), count.get())).max(1)
    })
}

pub(super) fn new_trace_id() -> u128 {
    u128::from(new_span_id()) << 64 | u128::from(new_span_id())
}

/// A number as `DIGITS` lower-case hex digits.
pub(super) struct Hex<const DIGITS: usize>([u8; DIGITS]);

impl<const DIGITS: usize> Hex<DIGITS> {
    pub(super) fn new(number: impl Into<u128>) -> Self {
        let number = number.into();
        Self(std::array::from_fn(|at| {
            b"0123456789abcdef"[(number >> (4 * (DIGITS - 1 - at))) as usize % 16]
        }))
    }

    pub(super) fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default()
    }
}

/// Reads exactly `len` hex digits. W3C Trace Context forbids upper case.
pub(super) fn parse_hex(digits: &[u8], len: usize) -> Option<u128> {
    let append = |number: u128, &digit: &u8| {
        let value = char::from(digit).to_digit(16).filter(|_| !digit.is_ascii_uppercase())?;
        Some(number << 4 | u128::from(value))
    };
    (digits.len() == len).then(|| digits.iter().try_fold(0, append))?
}

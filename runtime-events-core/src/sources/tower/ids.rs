//! Makes random trace and span ids, and converts them to and from hex.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;

use crate::producer::FORKED_NS;

/// The state of the generator xoroshiro128++. Ids must be unique, but need not be secret.
#[derive(Clone, Copy)]
struct Generator {
    state: [u64; 2],
    /// `FORKED_NS` when it was seeded, since a forked child must not repeat its parent's ids.
    forked_ns: Option<u64>,
}

thread_local! {
    static GENERATOR: Cell<Generator> =
        const { Cell::new(Generator { state: [0; 2], forked_ns: None }) };
}

impl Generator {
    #[cold]
    fn seeded(forked_ns: u64) -> Self {
        // A child inherits the random keys, so its pid and the time of its fork are mixed in.
        let (keys, process) = (RandomState::new(), (std::process::id(), forked_ns));
        let state = [0, 1].map(|half| keys.hash_one((process, half)).max(1));
        Self { state, forked_ns: Some(forked_ns) }
    }

    /// Never zero, which is invalid as an id.
    #[inline(always)]
    fn next(&mut self) -> u64 {
        let [first, second] = self.state;
        let mixed = first ^ second;
        self.state = [first.rotate_left(49) ^ mixed ^ mixed << 21, mixed.rotate_left(28)];
        first.wrapping_add(second).rotate_left(17).wrapping_add(first).max(1)
    }
}

/// A trace id and a span id. Call this only while recording, when forks are noticed.
#[inline]
pub(super) fn new_ids() -> (u128, u64) {
    let (mut generator, forked_ns) = (GENERATOR.get(), FORKED_NS.load(Relaxed));
    if generator.forked_ns != Some(forked_ns) {
        generator = Generator::seeded(forked_ns);
    }
    let ids = (u128::from(generator.next()) << 64 | u128::from(generator.next()), generator.next());
    GENERATOR.set(generator);
    ids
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

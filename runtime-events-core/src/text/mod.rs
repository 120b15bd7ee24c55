//! Text handling that does not allocate, for code that may run in an allocator or a signal handler.

pub(crate) mod filter;
pub(crate) mod size;
pub(crate) mod variable;

use std::fmt;

/// Up to `N` bytes of UTF-8. A write that overflows keeps what fits and returns an error.
#[derive(Clone, Copy)]
pub(crate) struct FixedText<const N: usize> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> FixedText<N> {
    pub(crate) const fn new() -> Self {
        Self { bytes: [0; N], len: 0 }
    }

    /// Formats `text`, truncating it to `N` bytes.
    pub(crate) fn shortened(text: impl fmt::Display) -> Self {
        let mut fixed = Self::new();
        let _ = fmt::write(&mut fixed, format_args!("{text}"));
        fixed
    }

    pub(crate) fn as_str(&self) -> &str {
        std::str::from_utf8(&self.bytes[..self.len]).unwrap_or_default()
    }
}

impl<const N: usize> fmt::Write for FixedText<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let kept = prefix(text, N - self.len);
        self.bytes[self.len..][..kept.len()].copy_from_slice(kept.as_bytes());
        self.len += kept.len();
        if kept.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// The longest prefix of `text` that has at most `max_bytes` and ends on a character boundary.
pub(crate) fn prefix(text: &str, max_bytes: usize) -> &str {
    (0..=max_bytes.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

//! The layout of a recording; `docs/recordings.md` explains it.

/// The extension of a recording's name.
pub(crate) const EXTENSION: &str = "rte";
/// A recording's first bytes. The line ends show up a transfer that has changed them.
pub(crate) const MAGIC: [u8; 8] = *b"\x89RTE\r\n\x1a\n";

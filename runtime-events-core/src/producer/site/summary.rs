//! Shortens a doc comment at compile time, so that the rest of it stays out of the program.
//!
//! The macro cannot do this, since it does not see the text of a `#[doc = include_str!(..)]`.

use crate::format::catalog::MAX_DOC_BYTES;

const ELLIPSIS: &[u8] = "…".as_bytes();

/// The first paragraph of a doc comment, on one line.
pub struct DocSummary {
    bytes: [u8; MAX_DOC_BYTES],
    pub len: usize,
}

impl DocSummary {
    pub const fn of(doc: &str) -> Self {
        let mut summary = Self { bytes: [0; MAX_DOC_BYTES], len: 0 };
        let (mut rest, mut needs_space, mut newlines) = (doc.as_bytes(), false, 0);
        while let [byte, others @ ..] = rest {
            if byte.is_ascii_whitespace() {
                needs_space = summary.len > 0;
                newlines += (*byte == b'\n' && needs_space) as usize;
            } else if newlines > 1 || newlines == 1 && matches!(rest, [b'`', b'`', b'`', ..]) {
                break;
            } else if summary.len + needs_space as usize >= MAX_DOC_BYTES {
                summary.end_with_ellipsis();
                break;
            } else {
                if needs_space {
                    summary.push(b' ');
                }
                summary.push(*byte);
                (needs_space, newlines) = (false, 0);
            }
            rest = others;
        }
        summary
    }

    /// The text in an array that has no room to spare. `LEN` must be `self.len`.
    pub const fn to_array<const LEN: usize>(&self) -> [u8; LEN] {
        *self.bytes.first_chunk().expect("the summary fits its buffer")
    }

    /// The text in the result of `to_array`.
    pub const fn text(bytes: &[u8]) -> &str {
        match std::str::from_utf8(bytes) {
            Ok(text) => text,
            Err(_) => panic!("a summary ends between two characters"),
        }
    }

    const fn push(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }

    const fn end_with_ellipsis(&mut self) {
        self.len = MAX_DOC_BYTES - ELLIPSIS.len();
        // Steps back over UTF-8's continuation bytes.
        while self.bytes[self.len] & 0xc0 == 0x80 {
            self.len -= 1;
        }
        self.push(ELLIPSIS[0]);
        self.push(ELLIPSIS[1]);
        self.push(ELLIPSIS[2]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(doc: &str) -> String {
        let summary = DocSummary::of(doc);
        DocSummary::text(&summary.bytes[..summary.len]).into()
    }

    #[test]
    fn the_first_paragraph_becomes_one_line() {
        assert_eq!(summary("\n\n One,\r\n two\tthree.\n \n Four.\n"), "One, two three.");
        assert_eq!(summary(" Use `x`:\n ```\n x();\n ```\n"), "Use `x`:");
        assert_eq!(summary(" \n"), "");
    }

    #[test]
    fn a_long_paragraph_is_cut_between_characters() {
        let exact = "a".repeat(MAX_DOC_BYTES);
        assert_eq!(summary(&format!("{exact}\n\nMore.")), exact);
        for start in ["", "a", "ab", "abc", "a b c"] {
            let doc = format!("{start}{}", "🦀 ".repeat(200));
            let cut = summary(&doc);
            assert!((MAX_DOC_BYTES - 3..=MAX_DOC_BYTES).contains(&cut.len()), "{cut}");
            assert!(doc.starts_with(cut.strip_suffix('…').unwrap()));
        }
    }
}

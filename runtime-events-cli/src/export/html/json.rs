//! JSON that is safe inside a `<script>`, and whose text is safe to show.
//!
//! Every string passes through here. It never holds a `<`, and a control character or a
//! bidirectional mark in it becomes a visible escape, as in a terminal.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, Serializer};

use crate::term::is_unsafe;

/// A string that takes more bytes is cut.
const MAX_STRING_BYTES: usize = 4096;

pub fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, SafeText::default()))?)
}

/// The bytes that `value` takes in a list.
pub fn size(value: &impl Serialize) -> usize {
    let mut counter = Counter(",".len());
    write(&mut counter, value).expect("counting cannot fail");
    counter.0
}

struct Counter(usize);

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct SafeText {
    /// Of the current string.
    written: usize,
    is_cut: bool,
}

impl SafeText {
    fn character<W: Write + ?Sized>(&mut self, out: &mut W, character: char) -> io::Result<()> {
        let mut buffer = [0; 4];
        let escape;
        let text = match character {
            _ if self.is_cut => "",
            _ if self.written >= MAX_STRING_BYTES => {
                self.is_cut = true;
                "…"
            }
            '<' => r"\u003c",
            '"' => r#"\""#,
            '\\' => r"\\",
            // The escape's own backslash needs one more in JSON.
            _ if is_unsafe(character) => {
                escape = format!(r"\{}", character.escape_default());
                &escape
            }
            _ => character.encode_utf8(&mut buffer),
        };
        self.written += text.len();
        out.write_all(text.as_bytes())
    }
}

impl Formatter for SafeText {
    fn begin_string<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        *self = Self::default();
        CompactFormatter.begin_string(out)
    }

    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let is_plain = text.bytes().all(|byte| byte < 0x7f && byte != b'<');
        if is_plain && self.written + text.len() < MAX_STRING_BYTES {
            self.written += text.len();
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|character| self.character(out, character))
    }

    fn write_char_escape<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        let character = match escape {
            CharEscape::Quote => '"',
            CharEscape::ReverseSolidus => '\\',
            CharEscape::Solidus => '/',
            CharEscape::Backspace => '\u{8}',
            CharEscape::FormFeed => '\u{c}',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
        };
        self.character(out, character)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::term::Escaped;

    fn read_back(text: &str) -> String {
        let mut json = Vec::new();
        write(&mut json, &text).unwrap();
        assert!(!json.contains(&b'<'));
        assert_eq!(size(&text), json.len() + 1);
        serde_json::from_slice(&json).unwrap()
    }

    #[test]
    fn text_reads_back_as_a_terminal_shows_it() {
        let text =
            String::from_iter(('\0'..='\u{a1}').chain("</script>\u{2028}\u{202e}名😀".chars()));
        assert_eq!(read_back(&text), Escaped(&text).to_string());
    }

    #[test]
    fn a_long_string_is_cut_between_characters() {
        for piece in ["a", "名", "<", "\n", "a\""] {
            let read = read_back(&piece.repeat(MAX_STRING_BYTES + 1));
            assert!(read.ends_with('…') && read.matches('…').count() == 1, "{piece}");
            assert!(read.len() < MAX_STRING_BYTES + 8, "{piece}");
        }
    }
}

//! JSON that is also safe to show on a terminal.

use std::io::{self, Write};

use runtime_events::tools::Json;
use serde::Serialize;

use super::escape::is_unsafe;

/// Writes `value` as one line.
pub fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(SafeText(out), value)?;
    out.write_all(b"\n")
}

/// Applies [`write_text`] to each piece that `serde_json` writes, which is whole characters.
struct SafeText<'a, W>(&'a mut W);

impl<W: Write> Write for SafeText<'_, W> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        write_text(self.0, piece).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes `text` as a JSON string.
pub fn write_string(out: &mut impl Write, text: &str) -> io::Result<()> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\') {
        return [b"\"", text.as_bytes(), b"\""].iter().try_for_each(|part| out.write_all(part));
    }
    write_text(out, &serde_json::to_vec(text)?)
}

/// Writes a payload.
pub fn write_value(out: &mut impl Write, value: Json<'_>) -> io::Result<()> {
    write_text(out, value.to_string().as_bytes())
}

/// Writes compact JSON text. Also escapes DEL, the C1 controls and the bidirectional marks, which
/// JSON allows unescaped in strings.
pub fn write_text(out: &mut impl Write, json: &[u8]) -> io::Result<()> {
    if json.iter().fold(0, |largest, &byte| byte.max(largest)) < 0x7f {
        return out.write_all(json);
    }
    String::from_utf8_lossy(json).chars().try_for_each(|character| match is_unsafe(character) {
        true => write!(out, "\\u{:04x}", u32::from(character)),
        false => write!(out, "{character}"),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn strings_are_escaped_and_round_trip() {
        let text = "\"\x1b\x7f\u{9b}\u{202e}é";
        let mut json = Vec::new();
        super::write_string(&mut json, text).unwrap();
        let json = String::from_utf8(json).unwrap();
        assert_eq!(json, r#""\"\u001b\u007f\u009b\u202eé""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}

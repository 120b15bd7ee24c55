//! Splits text into the pieces that must stay whole: characters with their combining marks,
//! numbers, escapes such as `\u{1b}`, and changes of style.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// A longer run of digits is data rather than a number. This fits any 64-bit one.
const MAX_NUMBER_BYTES: usize = 26;
const MAX_ESCAPE_BYTES: usize = r"\u{10ffff}".len();

#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub text: &'a str,
    pub width: usize,
}

pub fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let character = text.graphemes(true).next()?;
        let length = match character {
            "\x1b" => text.find('m').map(|end| end + 1),
            "\\" => escape_length(text.as_bytes()),
            _ => number_length(text.as_bytes()),
        };
        let piece;
        (piece, text) = text.split_at(length.unwrap_or(0).max(character.len()));
        Some(Piece { text: piece, width: if character == "\x1b" { 0 } else { piece.width() } })
    })
}

/// The columns that text takes, which may have styles.
pub fn shown_width(text: &str) -> usize {
    pieces(text).map(|piece| piece.width).sum()
}

fn escape_length(text: &[u8]) -> Option<usize> {
    match text {
        [_, b'u', b'{', ..] => {
            text.iter().take(MAX_ESCAPE_BYTES).position(|&byte| byte == b'}').map(|end| end + 1)
        }
        [_, b'n' | b'r' | b't' | b'0' | b'\\' | b'"' | b'\'', ..] => Some(2),
        _ => None,
    }
}

fn number_length(text: &[u8]) -> Option<usize> {
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    let is_separator = |at: usize| matches!(text.get(at), Some(b'.' | b',')) && is_digit(at + 1);
    is_digit(0).then(|| (1..=MAX_NUMBER_BYTES).find(|&at| !is_digit(at) && !is_separator(at)))?
}

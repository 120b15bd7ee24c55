//! Escapes untrusted text from a ring, so that it cannot control the terminal or forge a line.

use std::fmt::{self, Display, Write};

/// Whether a character moves the cursor, starts a control sequence or reorders what is shown.
pub fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Displays its content with each [unsafe](is_unsafe) character escaped as in a Rust string.
pub struct Escaped<T>(pub T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_some() {
            return f.pad(&Escaped(&self.0 as &dyn Display).to_string());
        }
        write!(Escaper(f), "{}", self.0)
    }
}

struct Escaper<'a, 'f>(&'a mut fmt::Formatter<'f>);

impl Write for Escaper<'_, '_> {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while let Some((at, character)) = text.char_indices().find(|(_, c)| is_unsafe(*c)) {
            write!(self.0, "{}{}", &text[..at], character.escape_default())?;
            text = &text[at + character.len_utf8()..];
        }
        self.0.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_characters_are_escaped() {
        let text = Escaped("a\n\x1b[2J\u{9b}\u{202e}é 名").to_string();
        assert_eq!(text, r"a\n\u{1b}[2J\u{9b}\u{202e}é 名");
    }

    #[test]
    fn a_width_counts_the_escaped_text() {
        assert_eq!(format!("{:<5}|", Escaped("a\t")), r"a\t  |");
    }
}

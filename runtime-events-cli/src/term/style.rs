//! Text styles, and whether a stream supports them.

use std::env;
use std::fmt::{self, Display};
use std::io::IsTerminal;

use anstyle::{AnsiColor, Style};

use crate::os;

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Marks a row whose records were partly lost.
pub const PARTIAL_MARK: &str = "~";

/// Whether `stream` is a terminal whose user has not asked for plain text.
pub fn wants_color(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether `stream` is a terminal that can move its cursor.
pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && env::var_os("TERM").is_none_or(|term| term != "dumb")
        && os::enable_escape_codes()
}

/// Text in a style. A width in the format string applies to the text alone.
pub struct Painted<T> {
    style: Style,
    text: T,
}

impl<T> Painted<T> {
    pub fn new(colored: bool, style: Style, text: T) -> Self {
        Self { style: if colored { style } else { PLAIN }, text }
    }
}

impl<T: Display> Display for Painted<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.style.is_plain() {
            return self.text.fmt(f);
        }
        write!(f, "{}", self.style)?;
        self.text.fmt(f)?;
        write!(f, "{:#}", self.style)
    }
}

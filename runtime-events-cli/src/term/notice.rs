//! One-line messages on standard error. They are escaped, as they quote names from rings.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;

use super::style::Painted;
use super::{Escaped, progress, style};

pub fn error(message: impl Display) {
    print(style::BAD, "error:", &message);
}

/// Something that makes the result less than it seems.
pub fn warning(message: impl Display) {
    print(style::WARNING, "warning:", &message);
}

pub fn note(message: impl Display) {
    print(style::NAME, "note:", &message);
}

fn print(style: Style, label: &str, message: &dyn Display) {
    let label = Painted::new(style::wants_color(&io::stderr()), style.bold(), label);
    let line = format!("{label} {}\n", Escaped(message));
    progress::clear();
    // With standard error gone, there is nobody left to tell.
    _ = io::stderr().write_all(line.as_bytes());
}

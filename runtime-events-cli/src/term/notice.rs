//! One-line messages on standard error, escaped because they may quote names from rings.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;

use super::style::{self, Painted};
use super::{Escaped, progress};

pub fn error(message: impl Display) {
    print(style::BAD, "error:", &message);
}

/// Reports something that makes the result incomplete or misleading.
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
    // A failure to write to standard error cannot be reported anywhere.
    _ = io::stderr().write_all(line.as_bytes());
}

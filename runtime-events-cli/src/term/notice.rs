//! Messages and the progress line on standard error, escaped because they may quote recorded names.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstyle::Style;

use super::Escaped;
use super::style::{self, Painted};

const ERASE: &str = "\x1b[K";
/// Wrapping is switched off, because a wrapped line cannot be rewritten.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

pub fn can_show_progress() -> bool {
    style::is_capable(&io::stderr())
}

/// Rewrites the progress line, and returns to its start so that other output overwrites it.
pub fn progress(text: impl Display) {
    SHOWS_PROGRESS.store(true, Relaxed);
    let line = format!("{WRAP_OFF}{}{ERASE}{WRAP_ON}\r", Escaped(&text));
    _ = io::stderr().write_all(line.as_bytes());
}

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
    let erase =
        if SHOWS_PROGRESS.swap(false, Relaxed) { format!("\r{ERASE}") } else { String::new() };
    let line = format!("{erase}{label} {}\n", Escaped(message));
    // A failure to write to standard error cannot be reported anywhere.
    _ = io::stderr().write_all(line.as_bytes());
}

//! A progress line that is rewritten in place, if standard error is a terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Escaped, style};

const ERASE: &str = "\x1b[K";
/// Wrapping is switched off, because a wrapped line cannot be rewritten.
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

static IS_SHOWN: AtomicBool = AtomicBool::new(false);

pub fn is_possible() -> bool {
    style::is_capable(&io::stderr())
}

/// Leaves the cursor at the start of the line, so that a launched program's output overwrites it.
pub fn show(text: impl Display) {
    IS_SHOWN.store(true, Relaxed);
    let line = format!("{WRAP_OFF}{}{ERASE}{WRAP_ON}\r", Escaped(&text));
    _ = io::stderr().write_all(line.as_bytes());
}

pub fn clear() {
    if IS_SHOWN.swap(false, Relaxed) {
        _ = write!(io::stderr(), "\r{ERASE}");
    }
}

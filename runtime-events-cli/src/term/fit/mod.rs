//! Fits escaped text to the width of a terminal. Nothing here writes.

mod columns;
mod cut;
mod pieces;
mod wrap;

use std::env;
use std::io::{self, IsTerminal};

pub use self::columns::{Column, GAP, Layout, lay_out};
pub use self::cut::{cut, cut_apart, least_width};
pub use self::pieces::shown_width;
pub use self::wrap::wrap;

/// The width of standard output, if it is a terminal. `COLUMNS` overrides the terminal's own.
pub fn terminal_width() -> Option<usize> {
    let stdout = Some(io::stdout()).filter(IsTerminal::is_terminal)?;
    let chosen = env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let own = || Some(terminal_size::terminal_size_of(stdout)?.0.0.into());
    chosen.filter(|&width| width > 0).or_else(own)
}

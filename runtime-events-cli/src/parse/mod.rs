//! Parsers for command-line values.

mod time;
mod values;

pub use time::time_bound;
pub use values::{duration, globs, joined_globs};

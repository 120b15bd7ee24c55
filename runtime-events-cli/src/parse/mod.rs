//! Values as people type them on a command line.

mod time;
mod values;

pub use time::time_bound;
pub use values::{duration, globs, joined_globs};

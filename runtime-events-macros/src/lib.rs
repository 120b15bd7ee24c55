//! The macros of `runtime-events`. Use them through that crate.

mod crate_path;
mod errors;

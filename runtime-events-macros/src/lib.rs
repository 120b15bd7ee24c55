//! The macros of `runtime-events`. Use them through that crate.

//! The operations that depend on the operating system.

mod unix;

pub use unix::*;

//! Unix systems.

pub mod signals;

pub use signals::{catch_interrupts, has_told_program_to_end, interrupts};

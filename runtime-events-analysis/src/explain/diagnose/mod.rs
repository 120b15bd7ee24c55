//! Turns the kept instances into findings.

mod cause;
pub mod context;
pub mod findings;
mod verdict;

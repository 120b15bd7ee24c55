//! Turns the kept instances into findings.

mod case;
mod cause;
pub mod context;
pub mod findings;
mod peers;
mod ranking;
mod remarks;
mod verdict;

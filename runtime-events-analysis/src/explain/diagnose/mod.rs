//! Turns the kept instances into findings.

pub mod ages;
mod case;
mod cause;
pub mod context;
pub mod critical_path;
pub mod findings;
mod peers;
mod ranking;
mod remarks;
mod twins;
mod verdict;
pub mod waits;

//! What `benches/run` and `benches/instructions` share: building programs, running them, and tables.

pub mod build;
pub mod collector;
pub mod process;
pub mod results;
pub mod service;
pub mod table;

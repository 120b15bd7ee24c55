//! The operations with which a reader inspects other processes and their files.

mod faults;
mod procfs;
mod queries;

pub use faults::*;
pub(crate) use procfs::{program, ring_files};
pub use queries::*;

//! What a reader asks of the system about other processes and their files.

mod faults;
mod procfs;
mod queries;

pub use faults::*;
pub(crate) use procfs::{program, ring_files};
pub(crate) use queries::*;

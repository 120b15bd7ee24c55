//! Text handling that does not allocate.

pub(crate) mod filter;
mod fixed;
pub(crate) mod size;

pub(crate) use fixed::{FixedText, prefix};

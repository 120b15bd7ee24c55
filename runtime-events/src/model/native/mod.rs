//! Native stacks, and the samples of them that `rte` takes from outside a process.

mod sample;
mod stack;

pub use sample::*;
pub use stack::*;

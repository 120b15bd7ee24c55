//! Native stacks: the samples that `rte` takes from outside a process, and the stack of a crash.

mod crash;
mod sample;
mod stack;

pub use crash::*;
pub use sample::*;
pub use stack::*;

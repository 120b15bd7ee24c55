//! Native stacks: the samples that `rte` takes from outside a process, and the stack of a crash.

mod crash;
mod sample;
mod saved_names;
mod stack;

pub use crash::*;
pub use sample::*;
pub use saved_names::*;
pub use stack::*;

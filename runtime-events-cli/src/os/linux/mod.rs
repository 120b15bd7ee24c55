//! What only Linux offers: the native stacks of other processes.

mod perf;
mod rights;
mod sampler;
mod target;

pub use sampler::Sampler;

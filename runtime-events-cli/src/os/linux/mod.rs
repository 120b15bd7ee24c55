//! What only Linux offers: the native stacks of other processes.

#[allow(dead_code, unused_imports)]
pub mod target;

//! What records mean. Nothing here reads a file or prints.

mod by_key;
pub mod explain;
pub mod export;
pub mod gc;
pub mod latency;
pub mod spans;
pub mod stack;
pub mod stats;
pub mod top;
pub mod triggers;

pub use by_key::ByKey;

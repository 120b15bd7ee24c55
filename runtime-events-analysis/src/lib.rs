//! What records mean. Nothing here reads a file or prints.

mod by_key;
mod cpu;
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

/// For what may be very many and come in order. Its entries lie side by side, so that adding them
/// and going through them seldom misses the cache.
type DenseMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

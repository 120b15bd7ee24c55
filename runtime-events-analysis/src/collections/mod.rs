//! Maps and helpers that several analyses share.

mod by_key;

pub use by_key::ByKey;

/// A hash map with contiguous entries, so that inserting and iterating seldom miss the cache.
pub type DenseMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// The median of `times`, or 0 if there are none. A full table evicts its entries up to this time.
pub fn median(times: impl Iterator<Item = u64>) -> u64 {
    let mut times: Vec<_> = times.collect();
    let middle = times.len() / 2;
    if times.is_empty() { 0 } else { *times.select_nth_unstable(middle).1 }
}

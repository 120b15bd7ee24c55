//! A map that forgets its oldest entries.

use std::hash::Hash;
use std::mem;

use rustc_hash::FxHashMap;

/// Keeps at least the `capacity` entries that were last changed, and at most twice as many.
pub struct Recent<K, V> {
    newer: FxHashMap<K, V>,
    older: FxHashMap<K, V>,
    capacity: usize,
}

impl<K: Hash + Eq, V: Default> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { newer: FxHashMap::default(), older: FxHashMap::default(), capacity }
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub fn entry(&mut self, key: K) -> &mut V {
        if self.newer.len() >= self.capacity && !self.newer.contains_key(&key) {
            self.older = mem::take(&mut self.newer);
        }
        self.newer.entry(key).or_insert_with_key(|key| self.older.remove(key).unwrap_or_default())
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.newer.keys().chain(self.older.keys())
    }
}

//! The maps and the arithmetic that the analyses share.

mod instance_map;

pub(crate) use self::instance_map::InstanceMap;

/// A hash map with contiguous entries, so that inserting and iterating seldom miss the cache.
pub type DenseMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// Adds to a sum that stays `None` until some amount is known.
#[inline]
pub(crate) fn add_if_known(sum: &mut Option<u64>, amount: Option<u64>) {
    if let Some(amount) = amount {
        *sum = Some(amount.saturating_add(sum.unwrap_or(0)));
    }
}

/// A map for the reader's dense indexes: event keys, rings and processes. It is a vector, so a
/// lookup needs no hashing. An absent entry costs one word.
#[derive(Clone)]
pub struct ByKey<T>(Vec<Option<Box<T>>>);

impl<T> Default for ByKey<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByKey<T> {
    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: usize, make: impl FnOnce() -> T) -> &mut T {
        if self.get(key).is_none() {
            return self.insert(key, make);
        }
        self.get_mut(key).expect("it was just found")
    }

    #[cold]
    #[inline(never)]
    fn insert(&mut self, key: usize, make: impl FnOnce() -> T) -> &mut T {
        self.0.resize_with(self.0.len().max(key + 1), || None);
        self.0[key].insert(Box::new(make()))
    }

    #[inline]
    pub fn get(&self, key: usize) -> Option<&T> {
        self.0.get(key)?.as_deref()
    }

    #[inline]
    pub fn get_mut(&mut self, key: usize) -> Option<&mut T> {
        self.0.get_mut(key)?.as_deref_mut()
    }

    pub fn remove(&mut self, key: usize) -> Option<T> {
        self.0.get_mut(key)?.take().map(|value| *value)
    }

    /// Removes and returns the entries for which `is_removed` returns true.
    pub fn extract_if(&mut self, mut is_removed: impl FnMut(usize, &mut T) -> bool) -> Vec<T> {
        let entries = self.0.iter_mut().enumerate();
        entries
            .filter_map(|(key, entry)| Some(*entry.take_if(|value| is_removed(key, value))?))
            .collect()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().filter_map(Option::as_deref_mut)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(Option::as_deref)
    }
}

//! A map for the reader's dense indexes: event keys, rings and processes.

/// Looks up without hashing. An absent entry costs one word.
pub struct ByKey<T>(Vec<Option<Box<T>>>);

impl<T> Default for ByKey<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByKey<T> {
    #[inline]
    pub fn get_or_insert_with(&mut self, key: usize, make: impl FnOnce() -> T) -> &mut T {
        if self.get(key).is_none() {
            self.insert(key, make);
        }
        self.0[key].as_mut().expect("it was just inserted")
    }

    #[cold]
    fn insert(&mut self, key: usize, make: impl FnOnce() -> T) {
        self.0.resize_with(self.0.len().max(key + 1), || None);
        self.0[key] = Some(Box::new(make()));
    }

    #[inline]
    pub fn get(&self, key: usize) -> Option<&T> {
        self.0.get(key)?.as_deref()
    }

    pub fn remove(&mut self, key: usize) -> Option<T> {
        self.0.get_mut(key)?.take().map(|value| *value)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(Option::as_deref)
    }
}

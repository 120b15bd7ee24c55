//! A map for the reader's dense indexes: event keys, rings and processes.

/// A vector indexed by key, so a lookup needs no hashing. An absent entry costs one word.
pub struct ByKey<T>(Vec<Option<Box<T>>>);

impl<T> Default for ByKey<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> ByKey<T> {
    #[inline]
    pub fn get_or_insert_with(&mut self, key: usize, make: impl FnOnce() -> T) -> &mut T {
        if key >= self.0.len() {
            self.grow(key);
        }
        self.0[key].get_or_insert_with(|| boxed(make))
    }

    #[cold]
    fn grow(&mut self, key: usize) {
        self.0.resize_with(key + 1, || None);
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

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().filter_map(Option::as_deref_mut)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(Option::as_deref)
    }
}

#[cold]
fn boxed<T>(make: impl FnOnce() -> T) -> Box<T> {
    Box::new(make())
}

//! A map by instance id, in which a short-lived entry needs no hashing.
//!
//! A thread's ids are consecutive, so their low bits give the latest ones each a place in a small
//! table. An id moves from there to a hash map only if it is still in use when another needs its
//! place.

use std::mem;

use rustc_hash::FxHashMap;

const PLACES: usize = 256;
/// Stands for an index in a place that is free.
const FREE: u32 = u32::MAX;

/// Entries are in the order of insertion, except that the last takes the place of a removed one.
pub(crate) struct InstanceMap<V> {
    entries: Vec<(u64, V)>,
    /// The index in `entries` of each id is in exactly one of these two.
    latest: [u32; PLACES],
    displaced: FxHashMap<u64, u32>,
}

impl<V> Default for InstanceMap<V> {
    fn default() -> Self {
        Self { entries: Vec::new(), latest: [FREE; PLACES], displaced: FxHashMap::default() }
    }
}

#[inline(always)]
fn place(id: u64) -> usize {
    id as usize % PLACES
}

impl<V> InstanceMap<V> {
    #[inline(always)]
    fn index_of(&self, id: u64) -> Option<usize> {
        let index = self.latest[place(id)] as usize;
        match self.entries.get(index) {
            Some(entry) if entry.0 == id => Some(index),
            _ => self.index_of_displaced(id),
        }
    }

    #[inline(never)]
    fn index_of_displaced(&self, id: u64) -> Option<usize> {
        self.displaced.get(&id).map(|&index| index as usize)
    }

    pub fn get(&self, id: u64) -> Option<&V> {
        Some(&self.entries[self.index_of(id)?].1)
    }

    #[inline]
    pub fn get_mut(&mut self, id: u64) -> Option<&mut V> {
        self.index_of(id).map(|index| &mut self.entries[index].1)
    }

    #[inline(always)]
    pub fn get_or_insert_with(&mut self, id: u64, make: impl FnOnce() -> V) -> &mut V {
        match self.index_of(id) {
            Some(index) => &mut self.entries[index].1,
            None => self.push(id, make()),
        }
    }

    #[inline(never)]
    fn push(&mut self, id: u64, value: V) -> &mut V {
        let index = self.entries.len();
        let earlier = mem::replace(&mut self.latest[place(id)], index as u32);
        if earlier != FREE {
            self.displaced.insert(self.entries[earlier as usize].0, earlier);
        }
        self.entries.push((id, value));
        &mut self.entries[index].1
    }

    #[inline]
    pub fn remove(&mut self, id: u64) -> Option<V> {
        let index = self.index_of(id)?;
        let (_, value) = self.entries.swap_remove(index);
        self.move_index(id, index, FREE);
        if let Some(&(last, _)) = self.entries.get(index) {
            self.move_index(last, self.entries.len(), index as u32);
        }
        Some(value)
    }

    #[inline(always)]
    fn move_index(&mut self, id: u64, from: usize, to: u32) {
        match &mut self.latest[place(id)] {
            latest if *latest as usize == from => *latest = to,
            _ if to == FREE => _ = self.displaced.remove(&id),
            _ => _ = self.displaced.insert(id, to),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &V)> {
        self.entries.iter().map(|(id, value)| (*id, value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    pub fn into_values(self) -> Vec<V> {
        self.entries.into_iter().map(|(_, value)| value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collections::DenseMap;

    #[test]
    fn ids_that_share_places_behave_as_in_a_dense_map() {
        let (mut map, mut model) = (InstanceMap::default(), DenseMap::default());
        let mut random = 1_u64;
        for step in 0..5000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let id = (random >> 60) * PLACES as u64 + (random >> 58 & 3);
            if random >> 57 & 1 == 0 {
                assert_eq!(map.get_or_insert_with(id, || step), model.entry(id).or_insert(step));
            } else {
                assert_eq!(map.remove(id), model.swap_remove(&id));
            }
            assert!(map.iter().eq(model.iter().map(|(&id, value)| (id, value))));
            assert!(model.iter().all(|(&id, value)| map.get(id) == Some(value)));
            assert!(map.displaced.len() <= model.len());
        }
    }
}

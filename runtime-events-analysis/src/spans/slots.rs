//! Lets an analysis attach data to open spans, with no stack or map of its own.
//!
//! The engine gives each open span a [`Slot`], and reuses the slot's index once the span has ended.
//! Spans on threads' stacks draw from one pool and whole async spans from another, so a
//! [`SpanData`] serves only one of the two kinds.

/// Identifies an open span. The default identifies none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slot {
    index: u32,
    /// Distinguishes the spans that have had this index. Odd, so that it never wraps to 0.
    generation: u32,
}

impl Slot {
    #[inline]
    pub(super) fn index(self) -> u32 {
        self.index
    }
}

#[derive(Default)]
pub(super) struct SlotPool {
    free: Vec<Slot>,
    len: u32,
}

impl SlotPool {
    #[inline]
    pub fn in_use(&self) -> usize {
        self.len as usize - self.free.len()
    }

    #[inline]
    pub fn acquire(&mut self) -> Slot {
        self.free.pop().unwrap_or_else(|| {
            self.len += 1;
            Slot { index: self.len - 1, generation: 1 }
        })
    }

    #[inline]
    pub fn release(&mut self, slot: Slot) {
        self.free.push(Slot { generation: slot.generation.wrapping_add(2), ..slot });
    }
}

/// One `T` for each open span.
#[derive(Default)]
pub(crate) struct SpanData<T>(Vec<Entry<T>>);

#[derive(Default)]
struct Entry<T> {
    /// The generation of the span that owns `value`, or 0 if none does.
    owner: u32,
    value: T,
}

impl<T: Default> SpanData<T> {
    /// The data of a span that is open or just ending. It starts as the default.
    #[inline(always)]
    pub fn entry(&mut self, slot: Slot) -> &mut T {
        let index = slot.index as usize;
        if self.0.get(index).is_none_or(|entry| entry.owner != slot.generation) {
            return self.claim(slot);
        }
        &mut self.0[index].value
    }

    #[inline(never)]
    fn claim(&mut self, slot: Slot) -> &mut T {
        let index = slot.index as usize;
        if self.0.get(index).is_none_or(|entry| entry.owner != 0) {
            self.reset(index);
        }
        let entry = &mut self.0[index];
        entry.owner = slot.generation;
        &mut entry.value
    }

    #[inline(never)]
    fn reset(&mut self, index: usize) {
        match self.0.get_mut(index) {
            Some(entry) => *entry = Entry::default(),
            None => self.0.resize_with(index + 1, Entry::default),
        }
    }

    /// The [`entry`](Self::entry) of a span, and the data of another if that one still has any.
    #[inline]
    pub fn entry_and_other(&mut self, slot: Slot, other: Slot) -> (&mut T, Option<&mut T>) {
        self.entry(slot);
        let other = (other != slot && self.owned(other).is_some()).then_some(other);
        self.entry_and_parent(slot, other)
    }

    /// Like `remove`, without moving the value out.
    #[inline]
    pub fn discard(&mut self, slot: Slot) {
        if self.owned(slot).is_some() {
            self.reset(slot.index as usize);
        }
    }

    /// The data of a span and of its parent, at once.
    #[inline(always)]
    pub fn entry_and_parent(
        &mut self,
        slot: Slot,
        parent: Option<Slot>,
    ) -> (&mut T, Option<&mut T>) {
        let Some(parent) = parent else { return (self.entry(slot), None) };
        self.entry(slot);
        self.entry(parent);
        let indexes = [slot.index as usize, parent.index as usize];
        let [own, parent] = self.0.get_disjoint_mut(indexes).expect("open spans differ in slot");
        (&mut own.value, Some(&mut parent.value))
    }

    /// The span's data, unless it has none or a later span has taken its slot.
    #[inline]
    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        self.owned(slot).map(|entry| &mut entry.value)
    }

    pub fn remove(&mut self, slot: Slot) -> Option<T> {
        self.owned(slot).map(|entry| std::mem::take(entry).value)
    }

    /// Like `remove`, but the next span reuses the value's allocations. `clear` must empty it.
    #[inline(always)]
    pub fn recycle(&mut self, slot: Slot, clear: impl FnOnce(&mut T)) {
        if let Some(entry) = self.owned(slot) {
            clear(&mut entry.value);
            entry.owner = 0;
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter(|entry| entry.owner != 0).map(|entry| &entry.value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let unwanted = self.0.iter_mut().filter(|entry| entry.owner != 0 && !keep(&entry.value));
        unwanted.for_each(|entry| *entry = Entry::default());
    }

    #[inline]
    fn owned(&mut self, slot: Slot) -> Option<&mut Entry<T>> {
        let entry = self.0.get_mut(slot.index as usize)?;
        (entry.owner == slot.generation && entry.owner != 0).then_some(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_never_sees_the_data_of_the_previous_owner_of_its_slot() {
        let (mut pool, mut data) = (SlotPool::default(), SpanData::<u32>::default());
        let first = pool.acquire();
        *data.entry(first) = 7;
        pool.release(first);
        let second = pool.acquire();
        assert_eq!((second.index, data.get_mut(second)), (first.index, None));
        assert_eq!(*data.entry(second), 0);
        assert_eq!([data.remove(first), data.remove(Slot::default())], [None, None]);
    }
}

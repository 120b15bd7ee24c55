//! The spans that are open, each linked to its parent.
//!
//! A span may get its field or its name late, after spans inside it have ended. So it holds their
//! tallies until it ends itself.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::durations::Tally;
use super::values::{Group, Row};
use crate::collections::DenseMap;
use crate::spans::SpanId;

/// At least this many ended async spans are remembered, for the tasks that begin after them.
const RECENTLY_ENDED: usize = 1 << 15;
/// How far to look for a value that is needed before the spans around have ended.
const MAX_ANCESTORS: usize = 256;

pub type Held = DenseMap<Row, Tally>;
/// A process and a span.
pub type Key = (usize, SpanId);

#[derive(Default)]
pub struct Open {
    /// Once the span has ended, this may skip other spans that have ended without a value.
    pub parent: RefCell<Option<Rc<Open>>>,
    pub group: RefCell<Option<Group>>,
    pub held: RefCell<Held>,
    pub node: Cell<usize>,
    /// The time of the recursive calls directly inside it.
    pub recursive_ns: Cell<u64>,
    pub has_ended: Cell<bool>,
    pub lacks_begin: bool,
    pub lacks_parent: bool,
    /// Whether the rows or the groups of the spans inside it may still change.
    pub may_change: bool,
}

impl Open {
    pub fn parent(&self) -> Option<Rc<Self>> {
        self.parent.borrow().clone()
    }

    /// This span or the nearest around it that is open, or has ended with a value.
    pub fn holder(self: &Rc<Self>) -> Option<Rc<Self>> {
        let holds = |span: &Rc<Self>| !span.has_ended.get() || span.group.borrow().is_some();
        if holds(self) {
            return Some(Rc::clone(self));
        }
        let holder = std::iter::successors(self.parent(), |span| span.parent()).find(holds);
        self.parent.replace(holder.clone());
        holder
    }

    /// The value that this span or the nearest around it has so far.
    pub fn known_group(self: &Rc<Self>) -> Group {
        let outwards = std::iter::successors(Some(Rc::clone(self)), |span| span.parent());
        let known = outwards.take(MAX_ANCESTORS).find_map(|span| span.group.borrow().clone());
        known.unwrap_or(Group::Unknown)
    }
}

/// A long chain of parents would overflow the stack if each dropped the next.
impl Drop for Open {
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(parent) = next.and_then(Rc::into_inner) {
            next = parent.parent.take();
        }
    }
}

#[derive(Default)]
pub struct Family {
    open: FxHashMap<Key, Rc<Open>>,
    /// The later and the earlier.
    ended: [FxHashMap<Key, Rc<Open>>; 2],
}

impl Family {
    pub fn open(&self, key: Key) -> Option<Rc<Open>> {
        self.open.get(&key).cloned()
    }

    pub fn open_or_ended(&self, key: Key) -> Option<Rc<Open>> {
        self.open(key).or_else(|| self.ended.iter().find_map(|ended| ended.get(&key)).cloned())
    }

    /// Returns the span that had this key, if any did.
    pub fn insert(&mut self, key: Key, span: Rc<Open>) -> Option<Rc<Open>> {
        self.open.insert(key, span)
    }

    pub fn remove(&mut self, key: Key) {
        // Only an async span can be named as a parent.
        if let Some(span) = self.open.remove(&key).filter(|_| key.1.instance().is_some()) {
            let [later, earlier] = &mut self.ended;
            if later.len() >= RECENTLY_ENDED {
                mem::swap(later, earlier);
                later.clear();
            }
            later.insert(key, span);
        }
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Rc<Open>> + use<> {
        mem::take(&mut self.open).into_values()
    }
}

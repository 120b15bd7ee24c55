//! Where each open span's state is kept, by its id.
//!
//! The registry's extensions would cost an allocation and several locks a span. This is a hash trie
//! whose nodes are never freed, so a look-up is a few plain loads, and it grows to the most spans
//! that were ever open at once.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use once_cell::race::OnceBox;

use super::SCATTER;
use super::callsite::Callsite;
use super::spans::Begin;
use super::try_lock::{Locked, TryLock};
use crate::producer::SharedSpan;

const ROOT_BITS: u32 = 10;
const BRANCH_BITS: u32 = 2;
/// The registry counts the reuses of an id in its top bits. Without them, a thread keeps coming back
/// to the few slots that are in its cache.
const STABLE_ID_BITS: u32 = 48;

static ROOTS: [OnceBox<Node>; 1 << ROOT_BITS] = [const { OnceBox::new() }; 1 << ROOT_BITS];

/// Ids are unique only within one subscriber, so they go with the number of our layer in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    pub(super) layer: u64,
    pub(super) id: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct Node {
    slot: Slot,
    branches: [OnceBox<Node>; 1 << BRANCH_BITS],
}

#[derive(Default)]
pub(super) struct Slot {
    /// 0 while the slot is free.
    id: AtomicU64,
    layer: AtomicU64,
    /// Null, or a `&'static Callsite`.
    callsite: AtomicPtr<Callsite>,
    /// Empty until the span's begin is written. It changes only under the lock of `begin`.
    pub(super) span: SharedSpan,
    pub(super) was_entered: AtomicBool,
    /// Locked by the thread that is inside the span.
    pub(super) begin: TryLock<Begin>,
}

impl Key {
    /// The nodes in which this key may be, as far as `step` leads.
    #[inline(always)]
    fn search<R>(
        self,
        step: impl Fn(&'static OnceBox<Node>) -> Option<&'static Node>,
        visit: impl Fn(&'static Slot) -> Option<R>,
    ) -> Option<R> {
        let stable = (self.id % (1 << STABLE_ID_BITS)) ^ (self.layer << STABLE_ID_BITS);
        let mut path = stable.wrapping_mul(SCATTER).rotate_left(ROOT_BITS);
        let mut node = step(&ROOTS[path as usize % ROOTS.len()])?;
        loop {
            if let Some(found) = visit(&node.slot) {
                return Some(found);
            }
            path = path.rotate_left(BRANCH_BITS);
            node = step(&node.branches[path as usize % node.branches.len()])?;
        }
    }

    #[inline]
    pub(super) fn find(self) -> Option<&'static Slot> {
        self.search(OnceBox::get, |slot| slot.holds(self).then_some(slot))
    }

    /// Takes a free slot for a new span.
    #[inline]
    pub(super) fn claim(
        self,
        callsite: &'static Callsite,
    ) -> Option<(&'static Slot, Locked<'static, Begin>)> {
        let step = |link: &'static OnceBox<Node>| Some(link.get_or_init(Box::default));
        self.search(step, |slot| {
            // ORDERING: pairs with the Release store in `free`, so the last span is done with it.
            let begin = slot.begin.try_lock_if(|| slot.id.load(Acquire) == 0)?;
            slot.layer.store(self.layer, Relaxed);
            // ORDERING: pairs with the Acquire load in `callsite`, so that it is seen whole.
            slot.callsite.store(ptr::from_ref(callsite).cast_mut(), Release);
            slot.span.clear();
            slot.was_entered.store(false, Relaxed);
            // ORDERING: pairs with the Acquire load in `holds`, so that `layer` is this span's.
            slot.id.store(self.id, Release);
            Some((slot, begin))
        })
    }
}

/// Visits the open spans of a layer that makes no more.
pub(super) fn each_key_of(layer: u64, visit: fn(Key)) {
    fn walk(links: &[OnceBox<Node>], layer: u64, visit: fn(Key)) {
        for Node { slot, branches } in links.iter().filter_map(OnceBox::get) {
            let key = Key { layer, id: slot.id.load(Relaxed) };
            if key.id != 0 && slot.holds(key) {
                visit(key);
            }
            walk(branches, layer, visit);
        }
    }
    walk(&ROOTS, layer, visit);
}

impl Slot {
    #[inline]
    pub(super) fn holds(&self, key: Key) -> bool {
        // ORDERING: pairs with the Release store in `claim`.
        self.id.load(Acquire) == key.id && self.layer.load(Relaxed) == key.layer
    }

    /// Lets another span have the slot, once it is unlocked too.
    #[inline]
    pub(super) fn free(&self) {
        // ORDERING: pairs with the Acquire load in `claim`.
        self.id.store(0, Release);
    }

    #[inline]
    pub(super) fn callsite(&self) -> Option<&'static Callsite> {
        // ORDERING: pairs with the Release store in `claim`.
        // SAFETY: the pointer is null or came from a `&'static Callsite`.
        unsafe { self.callsite.load(Acquire).as_ref() }
    }

    #[inline]
    pub(super) fn instance(&self) -> Option<u64> {
        self.span.get().map(|span| span.instance())
    }
}

//! Maps the id of each open span to its state.
//!
//! The registry's extensions would cost an allocation and several locks per span. This is a hash
//! trie whose nodes are never freed, so a lookup is a few plain loads. It grows to the peak number
//! of open spans.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use once_cell::race::OnceBox;

use super::callsite::Callsite;
use crate::payload::Fit;
use crate::producer::{SharedSpan, Site};
use crate::sources::shape::HASH_MULTIPLIER;
use crate::sys::try_lock::{Locked, TryLock};

const ROOT_BITS: u32 = 10;
const BRANCH_BITS: u32 = 2;
/// The registry counts an id's reuses in its top bits. Ignoring those bits makes a thread reuse the
/// same few slots, which stay in its cache.
const STABLE_ID_BITS: u32 = 48;

static ROOTS: [OnceBox<TrieNode>; 1 << ROOT_BITS] = [const { OnceBox::new() }; 1 << ROOT_BITS];

/// Span ids are unique only within one subscriber, so the key includes the layer's number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SpanKey {
    pub(super) layer: u64,
    pub(super) id: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct TrieNode {
    slot: SpanSlot,
    branches: [OnceBox<TrieNode>; 1 << BRANCH_BITS],
}

#[derive(Default)]
pub(super) struct SpanSlot {
    /// 0 while the slot is free.
    id: AtomicU64,
    layer: AtomicU64,
    /// Null, or a `&'static Callsite`.
    callsite: AtomicPtr<Callsite>,
    pub(super) span: SharedSpan,
    /// The parent's instance id, or 0.
    pub(super) parent: AtomicU64,
    /// The instance that was closed early, or 0.
    pub(super) closed_instance: AtomicU64,
    pub(super) marks: Marks,
    /// Locked by the thread that claims the slot, and then by the one that writes the begin record.
    pub(super) begin: TryLock<PendingBegin>,
}

/// What has happened to a span since it was created.
#[derive(Default)]
pub(super) struct Marks {
    pub(super) was_entered: AtomicBool,
    pub(super) was_entered_again: AtomicBool,
    /// The span has been named as a parent.
    pub(super) has_child: AtomicBool,
    /// A poll was left open, so that the span's busy time is not known.
    pub(super) was_interrupted: AtomicBool,
    pub(super) has_failed: AtomicBool,
    pub(super) has_panicked: AtomicBool,
    /// A guard was held across an await.
    pub(super) was_held: AtomicBool,
}

/// The data for a span's begin record, kept until that is written.
#[derive(Default)]
pub(super) struct PendingBegin {
    pub(super) site: Option<&'static Site>,
    /// The program asked for a span without a parent.
    pub(super) is_root: bool,
    /// The length and fit of the fields, if there are any.
    pub(super) fields: Option<(usize, Fit)>,
    /// The encoded fields. The slot's next span reuses the allocation.
    pub(super) words: Vec<u64>,
}

impl SpanKey {
    /// Walks this key's path in the trie until `visit` returns `Some` or `step` returns `None`.
    #[inline(always)]
    fn search<R>(
        self,
        step: impl Fn(&'static OnceBox<TrieNode>) -> Option<&'static TrieNode>,
        visit: impl Fn(&'static SpanSlot) -> Option<R>,
    ) -> Option<R> {
        let stable = (self.id % (1 << STABLE_ID_BITS)) ^ (self.layer << STABLE_ID_BITS);
        let mut path = stable.wrapping_mul(HASH_MULTIPLIER).rotate_left(ROOT_BITS);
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
    pub(super) fn find(self) -> Option<&'static SpanSlot> {
        self.search(OnceBox::get, |slot| slot.holds(self).then_some(slot))
    }

    /// Takes a free slot for a new span.
    #[inline]
    pub(super) fn claim(
        self,
        callsite: &'static Callsite,
    ) -> Option<(&'static SpanSlot, Locked<'static, PendingBegin>)> {
        let step = |link: &'static OnceBox<TrieNode>| Some(link.get_or_init(Box::default));
        self.search(step, |slot| {
            // ORDERING: pairs with the Release store in `free`, so the previous span is finished.
            let begin = slot.begin.try_lock_if(|| slot.id.load(Acquire) == 0)?;
            slot.layer.store(self.layer, Relaxed);
            // ORDERING: pairs with the Acquire load in `callsite`, to publish the callsite.
            slot.callsite.store(ptr::from_ref(callsite).cast_mut(), Release);
            slot.marks.clear();
            slot.closed_instance.store(0, Relaxed);
            // ORDERING: pairs with the Acquire load in `holds`, so that `layer` is this span's.
            slot.id.store(self.id, Release);
            Some((slot, begin))
        })
    }
}

/// Visits the open spans of a layer that will create no more.
pub(super) fn each_key_of(layer: u64, visit: fn(SpanKey)) {
    fn walk(links: &[OnceBox<TrieNode>], layer: u64, visit: fn(SpanKey)) {
        for TrieNode { slot, branches } in links.iter().filter_map(OnceBox::get) {
            let key = SpanKey { layer, id: slot.id.load(Relaxed) };
            if key.id != 0 && slot.holds(key) {
                visit(key);
            }
            walk(branches, layer, visit);
        }
    }
    walk(&ROOTS, layer, visit);
}

impl Marks {
    #[inline]
    fn clear(&self) {
        self.was_entered.store(false, Relaxed);
        self.was_entered_again.store(false, Relaxed);
        self.has_child.store(false, Relaxed);
        self.was_interrupted.store(false, Relaxed);
        self.has_failed.store(false, Relaxed);
        self.has_panicked.store(false, Relaxed);
        self.was_held.store(false, Relaxed);
    }
}

impl SpanSlot {
    #[inline]
    fn holds(&self, key: SpanKey) -> bool {
        // ORDERING: pairs with the Release store in `claim`.
        self.id.load(Acquire) == key.id && self.layer.load(Relaxed) == key.layer
    }

    /// Makes the slot available to another span, as soon as it is also unlocked.
    #[inline]
    pub(super) fn free(&self) {
        self.span.clear();
        // ORDERING: pairs with the Acquire load in `claim`.
        self.id.store(0, Release);
    }

    #[inline]
    pub(super) fn callsite(&self) -> Option<&'static Callsite> {
        // ORDERING: pairs with the Release store in `claim`.
        // SAFETY: the pointer is null or came from a `&'static Callsite`.
        unsafe { self.callsite.load(Acquire).as_ref() }
    }
}

//! Keeps recursion from multiplying a total, at a constant cost for each span.
//!
//! The open spans of one name on one thread form a linked list. A sync span counts when it ends,
//! and the next one outwards then leaves that amount out. Async spans inside one another may run
//! concurrently, so only the outermost of them counts.

use rustc_hash::FxHashMap;

use super::slots::Slot;
use super::span::{Amount, Span, SpanId};

/// Marks either end of a list.
const NONE: u32 = u32::MAX;

/// The links of all threads' open spans, by slot.
#[derive(Default)]
pub(super) struct Links(Vec<Link>);

#[derive(Clone, Copy)]
struct Link {
    id: SpanId,
    begin_ns: u64,
    /// The index in [`Recursion::names`].
    name: u32,
    outer: u32,
    inner: u32,
    /// The span is a poll, or is inside a poll of its name.
    is_in_poll: bool,
    /// What the spans of its name that ended inside it have counted.
    counted: Amount,
}

/// One thread's lists, one for each name.
#[derive(Default)]
pub(super) struct Recursion {
    names: Vec<Name>,
    /// By event key, the index in `names`.
    indexes: FxHashMap<usize, u32>,
    /// A cache of `indexes`, by the key's low bits.
    cached: [u32; 32],
}

struct Name {
    key: usize,
    innermost: u32,
    /// What the name's spans have counted since the last gap.
    sum: Amount,
    /// How many of its open spans were evicted.
    evicted: u64,
    /// When the oldest of those began, and `sum` then.
    oldest_evicted: (u64, Amount),
}

impl Recursion {
    #[inline(always)]
    fn name(&mut self, span: &Span) -> (u32, &mut Name) {
        let key = span.event.key();
        let mut index = self.cached[key % self.cached.len()];
        if self.names.get(index as usize).is_none_or(|name| name.key != key) {
            index = self.look_up(key);
        }
        (index, &mut self.names[index as usize])
    }

    #[cold]
    fn look_up(&mut self, key: usize) -> u32 {
        let index = *self.indexes.entry(key).or_insert_with(|| {
            let (sum, evicted, oldest_evicted) = Default::default();
            self.names.push(Name { key, innermost: NONE, sum, evicted, oldest_evicted });
            self.names.len() as u32 - 1
        });
        self.cached[key % self.cached.len()] = index;
        index
    }

    /// Links a span that has just begun.
    #[inline(always)]
    pub fn open(&mut self, span: &Span, links: &mut Links) {
        let (index, name) = self.name(span);
        let outer = std::mem::replace(&mut name.innermost, span.slot.index());
        links.insert(span, index, outer);
    }

    /// Links a span that is known only from its end. Returns whether it had been evicted.
    #[cold]
    pub fn open_orphan(&mut self, span: &mut Span, links: &mut Links) -> bool {
        let (index, name) = self.name(span);
        let (oldest_ns, sum_then) = name.oldest_evicted;
        let was_evicted = name.evicted > 0 && span.begin_ns >= oldest_ns;
        name.evicted -= u64::from(was_evicted);
        if links.get(name.innermost).is_some_and(|link| link.begin_ns > span.begin_ns) {
            // Spans of this name that overlap without nesting are not recursive calls.
            links.insert(span, index, NONE);
        } else {
            // It was open all along, so what has been counted since was counted inside it.
            span.repeated = if was_evicted { name.sum.since(sum_then) } else { name.sum };
            self.open(span, links);
        }
        was_evicted
    }

    /// Unlinks a span whose end has been filled in, and sets how much of it other spans count.
    #[inline(always)]
    pub fn finish(&mut self, span: &mut Span, links: &mut Links) {
        let link = &links.0[span.slot.index() as usize];
        let name = &mut self.names[link.name as usize];
        let is_alone = link.outer == NONE && name.innermost == span.slot.index();
        if is_alone && link.counted.ns | link.counted.bytes == 0 {
            name.innermost = NONE;
            name.count(span);
        } else {
            self.finish_among_others(span, links);
        }
    }

    #[inline(never)]
    fn finish_among_others(&mut self, span: &mut Span, links: &mut Links) {
        let link = self.unlink(span.slot, links);
        let outer = links.get(link.outer);
        if outer.as_ref().is_some_and(|outer| outer.is_in_poll || span.is_async()) {
            // A span that is entered again while it runs is not its own recursive call.
            if outer.is_some_and(|outer| outer.id != span.id) {
                span.repeated = Amount::ALL;
            }
            return;
        }
        span.repeated = span.repeated.plus(link.counted);
        let own = self.names[link.name as usize].count(span);
        if let Some(outer) = outer {
            outer.counted = outer.counted.plus(link.counted).plus(own);
        }
    }

    /// Unlinks a span that stays open, and will come back as an orphan if it ends.
    #[cold]
    pub fn evict(&mut self, span: &Span, links: &mut Links) {
        let link = self.unlink(span.slot, links);
        let name = &mut self.names[link.name as usize];
        if name.evicted == 0 {
            let inwards = std::iter::successors(Some(link), |link| links.get(link.inner).copied());
            let inside = inwards.fold(Amount::default(), |sum, link| sum.plus(link.counted));
            name.oldest_evicted = (span.begin_ns, name.sum.since(inside));
        }
        name.evicted += 1;
        if let Some(outer) = links.get(link.outer) {
            outer.counted = outer.counted.plus(link.counted);
        }
    }

    /// Starts the sums again, after a gap or for a new thread.
    pub fn restart(&mut self) {
        for name in &mut self.names {
            (name.sum, name.evicted) = Default::default();
        }
    }

    fn unlink(&mut self, slot: Slot, links: &mut Links) -> Link {
        let link = links.0[slot.index() as usize];
        let name = &mut self.names[link.name as usize];
        if name.innermost == slot.index() {
            name.innermost = link.outer;
        } else if let Some(inner) = links.get(link.inner) {
            inner.outer = link.outer;
        }
        if let Some(outer) = links.get(link.outer) {
            outer.inner = link.inner;
        }
        link
    }
}

impl Name {
    /// Adds what a span counts to the sum, and returns that.
    #[inline(always)]
    fn count(&mut self, span: &Span) -> Amount {
        if !span.outcome.is_measured() {
            return Amount::default();
        }
        let own = Amount { ns: span.total_ns(), bytes: span.total_bytes().unwrap_or(0) };
        self.sum = self.sum.plus(own);
        own
    }
}

impl Links {
    #[inline(always)]
    fn get(&mut self, index: u32) -> Option<&mut Link> {
        self.0.get_mut(index as usize)
    }

    #[inline(always)]
    fn insert(&mut self, span: &Span, name: u32, outer: u32) {
        let (index, mut is_in_poll) = (span.slot.index(), span.is_async());
        if let Some(outer) = self.get(outer) {
            outer.inner = index;
            is_in_poll |= outer.is_in_poll;
        }
        let (id, begin_ns, counted) = (span.id, span.begin_ns, Amount::default());
        let link = Link { id, begin_ns, name, outer, inner: NONE, is_in_poll, counted };
        match self.get(index) {
            Some(reused) => *reused = link,
            None => self.0.resize(index as usize + 1, link),
        }
    }
}

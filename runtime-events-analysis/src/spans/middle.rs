//! The middle of a very deep stack, which is kept apart from its two ends.
//!
//! That bounds the stack that the engine searches and that sinks see, so a record costs the same at
//! any depth, in whatever order the guards are dropped.

use std::collections::BTreeMap;

use super::span::Span;

/// Sinks always see this many of a stack's outermost spans.
pub const OUTER_SPANS: usize = 260;
/// A stack that reaches twice this many spans more gives half of those to the middle.
pub(super) const INNER_SPANS: usize = 32;

/// A span's begin, and a serial number that orders equal begins.
type Position = (u64, u64);

#[derive(Default)]
pub(super) struct Middle {
    /// Boxed, since a tree that grows at one end leaves its nodes half empty.
    spans: BTreeMap<Position, Box<Span>>,
    serial: u64,
    /// The index in the stack at which `spans` belong.
    split: usize,
    /// The position of a span that is on the stack only while its child ends.
    lent: Option<Position>,
}

impl Middle {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        self.spans.values().map(|span| &**span)
    }

    pub fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        self.spans.values_mut().map(|span| &mut **span)
    }

    /// Adds the span that follows the middle's last one.
    pub fn push(&mut self, span: Span) {
        self.serial += 1;
        self.split = OUTER_SPANS;
        self.spans.insert((span.begin_ns, self.serial), Box::new(span));
    }

    /// Puts all spans back on the stack.
    pub fn drain_into(&mut self, stack: &mut Vec<Span>) {
        if !self.is_empty() {
            let spans = std::mem::take(&mut self.spans).into_values();
            stack.splice(self.split..self.split, spans.map(|span| *span));
        }
    }

    /// Makes sure that the stack has the span that is about to end, with its parent before it.
    #[cold]
    pub fn expose(&mut self, stack: &mut Vec<Span>, begin_ns: u64, key: usize) {
        let is_wanted = |span: &Span| span.begin_ns == begin_ns && span.event.event_key() == key;
        if let Some(index) = stack[self.split..].iter().rposition(is_wanted) {
            if index == 0 {
                self.give_last(stack);
            }
            return;
        }
        let mut tied = self.spans.range((begin_ns, 0)..=(begin_ns, u64::MAX));
        let Some((&position, _)) = tied.rfind(|(_, span)| is_wanted(span)) else { return };
        self.lent = self.spans.range(..position).next_back().map(|(&parent, _)| parent);
        for position in self.lent.into_iter().chain([position]) {
            stack.insert(self.split, *self.spans.remove(&position).expect("it was just found"));
            self.split += 1;
        }
    }

    /// Notes that a span was inserted in the stack at `index`.
    pub fn inserted(&mut self, index: usize) {
        self.split += usize::from(index < self.split);
    }

    /// Notes that the span at `index` has left the stack. Returns the next one, if it is in here.
    pub fn removed(&mut self, index: usize) -> Option<&mut Span> {
        self.split -= usize::from(index < self.split);
        let next = self.spans.range_mut(self.lent.unwrap_or_default()..).next();
        next.filter(|_| index == self.split).map(|(_, span)| &mut **span)
    }

    /// Takes back a lent span, and refills both ends of the stack.
    pub fn settle(&mut self, stack: &mut Vec<Span>) {
        if let Some(position) = self.lent.take() {
            self.split -= 1;
            self.spans.insert(position, Box::new(stack.remove(self.split)));
        }
        if self.split < OUTER_SPANS
            && let Some((_, first)) = self.spans.pop_first()
        {
            stack.insert(self.split, *first);
            self.split += 1;
        }
        if stack.len() < self.split + 2 {
            self.give_last(stack);
        }
    }

    fn give_last(&mut self, stack: &mut Vec<Span>) {
        if let Some((_, last)) = self.spans.pop_last() {
            stack.insert(self.split, *last);
        }
    }

    /// Whether a span must be removed through this, because of [`Self::expose`] or a deep stack.
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        !self.is_empty() || self.lent.is_some()
    }
}

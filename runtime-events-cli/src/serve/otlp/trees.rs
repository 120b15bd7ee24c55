//! Gathers one process's spans into trees.
//!
//! A span that has ended is held by its parent, until a root ends and the whole tree is handed on.
//! An async child may outlive its parent, which then waits for it. A span that stays open too long,
//! or holds too much, is split off: it lets go of its children, and each is the root of a tree.

use std::rc::Rc;

use runtime_events::Value;
use runtime_events::tools::Thread;
use runtime_events_analysis::spans::{Span, SpanId};
use rustc_hash::FxHashMap;

pub struct Ended {
    pub span: Span,
    pub thread: Rc<Thread>,
}

/// Children before their parents, and so the root last.
pub type Tree = Vec<Ended>;

#[derive(Default)]
struct Node {
    begin_ns: u64,
    /// The trees of its children, one after another.
    held: Vec<Ended>,
    bytes: usize,
    /// How many children will join it later, and the parent that so waits for it.
    awaited: usize,
    awaited_by: Option<SpanId>,
    /// Set if it has ended and waits.
    ended: Option<Ended>,
}

#[derive(Default)]
pub struct Trees {
    nodes: FxHashMap<SpanId, Node>,
    held_bytes: usize,
    /// The trees that are complete, for the caller to take.
    pub complete: Vec<Tree>,
}

impl Trees {
    /// Roughly the memory that is in use.
    pub fn bytes(&self) -> usize {
        self.held_bytes + self.nodes.len() * size_of::<Node>()
    }

    /// `async_parent` is the parent of an async span.
    pub fn begin(&mut self, span: &Span, async_parent: Option<SpanId>) {
        let awaited_by = self.make_wait(async_parent);
        self.nodes.insert(span.id, Node { begin_ns: span.begin_ns, awaited_by, ..Node::default() });
    }

    pub fn end(&mut self, ended: Ended) {
        let (id, parent) = (ended.span.id, ended.span.parent);
        let mut node = self.nodes.remove(&id).unwrap_or_default();
        let bytes =
            size_of::<Ended>() + ended.span.fields().iter().map(size_of_value).sum::<usize>();
        (node.bytes, node.ended) = (node.bytes + bytes, Some(ended));
        self.held_bytes += bytes;
        if node.awaited == 0 {
            return self.retire(id, node);
        }
        node.awaited_by = node.awaited_by.or_else(|| self.make_wait(parent));
        self.nodes.insert(id, node);
    }

    fn make_wait(&mut self, parent: Option<SpanId>) -> Option<SpanId> {
        self.nodes.get_mut(&parent?)?.awaited += 1;
        parent
    }

    /// Splits a span off, unless it has been already.
    pub fn split(&mut self, id: SpanId) {
        if let Some(node) = self.nodes.remove(&id) {
            self.retire(id, node);
        }
    }

    /// Splits off the spans that began before this time, and stops those that have ended waiting.
    pub fn split_older_than(&mut self, time_ns: u64) {
        let old = self.nodes.iter().filter(|(_, node)| node.begin_ns < time_ns);
        let mut old: Vec<_> = old.map(|(&id, node)| (node.begin_ns, id)).collect();
        // Children first, so that one which only waits can still join its parent.
        old.sort_unstable();
        old.into_iter().rev().for_each(|(_, id)| self.split(id));
    }

    /// Splits off the spans that hold the most, until half of the memory is free.
    pub fn halve(&mut self) {
        let mut largest: Vec<_> = self.nodes.iter().map(|(&id, node)| (node.bytes, id)).collect();
        largest.sort_unstable();
        let goal = self.bytes() / 2;
        while let Some((_, id)) = largest.pop().filter(|_| self.bytes() > goal) {
            self.split(id);
        }
    }

    /// Passes on what a node holds, and goes on with each ancestor that was waiting only for it.
    fn retire(&mut self, mut id: SpanId, mut node: Node) {
        loop {
            let waiting = node.awaited_by;
            self.pass_on(id, node);
            let Some((parent, waiter)) =
                waiting.and_then(|it| Some((it, self.nodes.get_mut(&it)?)))
            else {
                return;
            };
            waiter.awaited = waiter.awaited.saturating_sub(1);
            if waiter.awaited > 0 || waiter.ended.is_none() {
                return;
            }
            (id, node) = (parent, self.nodes.remove(&parent).unwrap_or_default());
        }
    }

    fn pass_on(&mut self, id: SpanId, Node { mut held, bytes, ended, .. }: Node) {
        let Some(ended) = ended else {
            self.held_bytes -= bytes;
            let mut tree = Tree::new();
            for ended in held {
                let is_root = ended.span.parent == Some(id);
                tree.push(ended);
                self.complete.extend(is_root.then(|| std::mem::take(&mut tree)));
            }
            return;
        };
        let parent = ended.span.parent.and_then(|parent| self.nodes.get_mut(&parent));
        held.push(ended);
        match parent {
            Some(parent) if parent.held.is_empty() => {
                (parent.held, parent.bytes) = (held, parent.bytes + bytes);
            }
            Some(parent) => {
                parent.held.append(&mut held);
                parent.bytes += bytes;
            }
            None => {
                self.held_bytes -= bytes;
                self.complete.push(held);
            }
        }
    }
}

fn size_of_value(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Sequence(items) | Value::Tuple(items) => items.iter().map(size_of_value).sum(),
            Value::Map(pairs) => {
                pairs.iter().map(|(k, v)| size_of_value(k) + size_of_value(v)).sum()
            }
            Value::Struct(fields) => fields.iter().map(|(_, value)| size_of_value(value)).sum(),
            Value::Variant(_, Some(fields)) => size_of_value(fields),
            _ => 0,
        }
}

//! Assembles one process's spans into trees.
//!
//! An ended span is stored in its parent's node until the root ends and the tree is complete. If an
//! async child outlives its parent, the parent waits for the child, unless that is a task. A span
//! that stays open too long or uses too much memory is split: each of its children becomes the root
//! of a separate tree.

use std::collections::LinkedList;
use std::rc::Rc;

use runtime_events::tools::Thread;
use runtime_events_analysis::spans::{Span, SpanId};
use rustc_hash::FxHashMap;

use super::ids::Ids;
use super::lineage::{Place, is_task, starts_tree};

/// How far up a tree to look for its root.
const MAX_DEPTH: usize = 256;

pub struct EndedSpan {
    pub span: Span,
    pub thread: Rc<Thread>,
    /// Whether it is from the history.
    pub is_kept: bool,
    pub place: Option<Place>,
    pub links: Vec<Ids>,
}

/// Children come before their parents, so the root is last. Joining lists takes constant time, so a
/// span is not copied once for each level above it.
pub type Tree = LinkedList<EndedSpan>;

#[derive(Default)]
struct Node {
    begin_ns: u64,
    parent: Option<SpanId>,
    /// The subtrees of the finished children, concatenated.
    children: Tree,
    bytes: usize,
    /// The number of unfinished children that this span waits for.
    pending_children: usize,
    /// The parent that waits for this span.
    awaited_by: Option<SpanId>,
    /// Set if the span has ended and is waiting for children.
    ended: Option<EndedSpan>,
}

#[derive(Default)]
pub struct Trees {
    nodes: FxHashMap<SpanId, Node>,
    buffered_bytes: usize,
    /// Completed trees, which the caller drains.
    pub complete: Vec<Tree>,
}

impl Trees {
    /// Estimates the memory in use.
    pub fn bytes(&self) -> usize {
        self.buffered_bytes + self.nodes.len() * size_of::<Node>()
    }

    pub fn begin(&mut self, span: &Span, place: Option<Place>) {
        let parent = span.parent.filter(|_| !starts_tree(span, place));
        let awaited_by = self.make_wait(parent.filter(|_| span.is_async() && !is_task(span)));
        let node = Node { begin_ns: span.begin_ns, parent, awaited_by, ..Node::default() };
        self.nodes.insert(span.id, node);
    }

    /// The root of the tree that a span is in now. `None` if the span has left.
    pub fn root_of(&self, id: SpanId) -> Option<SpanId> {
        let known = |id| Some((id, self.nodes.get(&id)?));
        let ancestors = std::iter::successors(known(id), |(_, node)| known(node.parent?));
        Some(ancestors.take(MAX_DEPTH).last()?.0)
    }

    /// For a span from the history, whose begin may have been read too.
    pub fn begin_if_unknown(&mut self, span: &Span) {
        self.nodes.entry(span.id).or_insert(Node { begin_ns: span.begin_ns, ..Node::default() });
    }

    pub fn end(&mut self, mut ended: EndedSpan) {
        if starts_tree(&ended.span, ended.place) {
            ended.span.parent = None;
        }
        let (id, parent) = (ended.span.id, ended.span.parent);
        let mut node = self.nodes.remove(&id).unwrap_or_default();
        let bytes = size_of::<EndedSpan>() + ended.span.field_bytes() + size_of_val(&*ended.links);
        node.bytes += bytes;
        node.ended = Some(ended);
        self.buffered_bytes += bytes;
        if node.pending_children == 0 {
            return self.retire(id, node);
        }
        node.awaited_by = node.awaited_by.or_else(|| self.make_wait(parent));
        self.nodes.insert(id, node);
    }

    fn make_wait(&mut self, parent: Option<SpanId>) -> Option<SpanId> {
        self.nodes.get_mut(&parent?)?.pending_children += 1;
        parent
    }

    /// Splits a span from its children. Does nothing if the span was already split.
    pub fn split(&mut self, id: SpanId) {
        if let Some(node) = self.nodes.remove(&id) {
            self.retire(id, node);
        }
    }

    /// Splits the spans that began before `time_ns`. Those that have ended stop waiting.
    pub fn split_older_than(&mut self, time_ns: u64) {
        let old = self.nodes.iter().filter(|(_, node)| node.begin_ns < time_ns);
        let mut old: Vec<_> = old.map(|(&id, node)| (node.begin_ns, id)).collect();
        // Children first, so that an ended child that is only waiting can still join its parent.
        old.sort_unstable();
        old.into_iter().rev().for_each(|(_, id)| self.split(id));
    }

    /// Splits the largest spans until memory use is halved.
    pub fn halve(&mut self) {
        let mut largest: Vec<_> = self.nodes.iter().map(|(&id, node)| (node.bytes, id)).collect();
        largest.sort_unstable();
        let goal = self.bytes() / 2;
        while let Some((_, id)) = largest.pop().filter(|_| self.bytes() > goal) {
            self.split(id);
        }
    }

    /// Flushes a node, then each ancestor that has ended and was waiting only for that node.
    fn retire(&mut self, mut id: SpanId, mut node: Node) {
        loop {
            let waiting = node.awaited_by;
            self.flush(id, node);
            let Some(parent) = waiting else { return };
            let Some(waiter) = self.nodes.get_mut(&parent) else { return };
            waiter.pending_children = waiter.pending_children.saturating_sub(1);
            if waiter.pending_children > 0 || waiter.ended.is_none() {
                return;
            }
            id = parent;
            node = self.nodes.remove(&parent).unwrap_or_default();
        }
    }

    /// Moves a node's spans to its parent or to `complete`. An open span yields one tree per child.
    fn flush(&mut self, id: SpanId, Node { mut children, bytes, ended, .. }: Node) {
        let Some(ended) = ended else {
            self.buffered_bytes -= bytes;
            let mut tree = Tree::new();
            for ended in children {
                let is_root = ended.span.parent == Some(id);
                tree.push_back(ended);
                self.complete.extend(is_root.then(|| std::mem::take(&mut tree)));
            }
            return;
        };
        let parent = ended.span.parent.and_then(|parent| self.nodes.get_mut(&parent));
        children.push_back(ended);
        match parent {
            Some(parent) => {
                parent.bytes += bytes;
                parent.children.append(&mut children);
            }
            None => {
                self.buffered_bytes -= bytes;
                self.complete.push(children);
            }
        }
    }
}

//! The nodes of the call tree. A node follows its parent.

use rustc_hash::FxHashMap;

use crate::spans::SpanEvent;

/// Past either limit, a span counts in the node `Step::Rest` of its parent.
pub const MAX_DEPTH: usize = 64;
pub const MAX_PATHS: usize = 20_000;

/// The parent of the outermost spans, and of those whose callers are not known.
pub const ROOT: usize = 0;
pub const UNKNOWN: usize = 1;

#[derive(Clone)]
pub enum Step {
    Span(SpanEvent),
    Rest,
    Start,
}

pub struct Node {
    pub step: Step,
    pub parent: usize,
    depth: usize,
}

pub struct Paths {
    pub nodes: Vec<Node>,
    /// By parent and row.
    children: FxHashMap<(usize, Option<usize>), usize>,
}

impl Default for Paths {
    fn default() -> Self {
        let starts = [ROOT, UNKNOWN].map(|_| Node { step: Step::Start, parent: ROOT, depth: 0 });
        Self { nodes: starts.into(), children: FxHashMap::default() }
    }
}

impl Paths {
    /// The node of a span inside `parent`. A span that calls itself stays in its node.
    pub fn child(&mut self, parent: usize, event: &SpanEvent) -> usize {
        let outer = &self.nodes[parent];
        match &outer.step {
            Step::Span(caller) if caller.key() == event.key() => parent,
            Step::Rest => parent,
            _ => match self.children.get(&(parent, Some(event.key()))) {
                Some(&node) => node,
                None if outer.depth >= MAX_DEPTH || self.nodes.len() >= MAX_PATHS => {
                    self.node(parent, None)
                }
                None => self.node(parent, Some(event)),
            },
        }
    }

    fn node(&mut self, parent: usize, event: Option<&SpanEvent>) -> usize {
        *self.children.entry((parent, event.map(SpanEvent::key))).or_insert_with(|| {
            let step = event.cloned().map_or(Step::Rest, Step::Span);
            self.nodes.push(Node { step, parent, depth: self.nodes[parent].depth + 1 });
            self.nodes.len() - 1
        })
    }

    /// The node that is to `new` what `node` is to `old`, if `node` is inside `old`.
    pub fn moved(&mut self, node: usize, old: usize, new: usize) -> Option<usize> {
        if node <= old {
            return (node == old).then_some(new);
        }
        let parent = self.moved(self.nodes[node].parent, old, new)?;
        Some(match (self.nodes[node].step.clone(), &self.nodes[parent].step) {
            (Step::Span(event), _) => self.child(parent, &event),
            (_, Step::Rest) => parent,
            _ => self.node(parent, None),
        })
    }
}

//! Self time by stack of spans: the data of a flame graph.
//!
//! A `tracing` span goes under its own parent, on whatever thread and in whatever span it runs.

use std::borrow::Cow;
use std::iter::successors;
use std::rc::Rc;

use runtime_events::tools::{Item, Thread};
use runtime_events::{Record, RecordKind};
use rustc_hash::FxHashMap;

use crate::collections::ByKey;
use crate::records::is_idle;
use crate::spans::{Span, SpanData, SpanEvent, SpanId, SpanSink};
use crate::window::{TimeWindow, WindowError};

/// Past either limit, time counts for the deepest node that there is room for.
const MAX_DEPTH: usize = 256;
const MAX_NODES: usize = 200_000;

/// A span under one particular stack, or a program at the root. A node follows its parent.
pub struct Node {
    pub kind: NodeKind,
    pub parent: Option<usize>,
    pub self_ns: u64,
}

pub enum NodeKind {
    Program(String),
    Span(SpanEvent),
}

impl Node {
    pub fn name(&self) -> Cow<'_, str> {
        match &self.kind {
            NodeKind::Program(name) => name.into(),
            NodeKind::Span(event) => event.label(),
        }
    }
}

pub struct CallTree<'a> {
    window: &'a mut TimeWindow,
    pub nodes: Vec<Node>,
    /// Whether some stacks were too deep or too many, and were cut short.
    pub is_truncated: bool,
    includes_idle: bool,
    /// The self time of the idle spans that were left out.
    pub omitted_idle_ns: u64,
    roots_by_program: FxHashMap<String, usize>,
    roots_by_process: ByKey<usize>,
    /// By parent and row.
    children: FxHashMap<(usize, usize), usize>,
    /// Each open span's node, and its depth then. The depth changes if a guard drops out of order.
    open_nodes: SpanData<(usize, usize)>,
    /// By process and id, the parent node of each open `tracing` span, and its own node.
    tracing_nodes: FxHashMap<(usize, SpanId), (usize, usize)>,
    /// The time that each open poll of a `tracing` span has added to its node.
    charged_ns: SpanData<u64>,
}

impl<'a> CallTree<'a> {
    pub fn new(window: &'a mut TimeWindow, includes_idle: bool) -> Self {
        Self {
            window,
            nodes: Vec::new(),
            is_truncated: false,
            includes_idle,
            omitted_idle_ns: 0,
            roots_by_program: FxHashMap::default(),
            roots_by_process: ByKey::default(),
            children: FxHashMap::default(),
            open_nodes: SpanData::default(),
            tracing_nodes: FxHashMap::default(),
            charged_ns: SpanData::default(),
        }
    }

    fn root(&mut self, thread: &Thread) -> usize {
        *self.roots_by_process.get_or_insert_with(thread.process, || {
            let program = &thread.info.program;
            *self.roots_by_program.entry(program.clone()).or_insert_with(|| {
                let name = if program.is_empty() { "unknown" } else { program };
                let kind = NodeKind::Program(name.into());
                self.nodes.push(Node { kind, parent: None, self_ns: 0 });
                self.nodes.len() - 1
            })
        })
    }

    /// The node of the innermost span of `stack`.
    fn node(&mut self, thread: &Thread, stack: &[Span]) -> usize {
        let Some((span, around)) = stack.split_last() else { return self.root(thread) };
        if span.event.is_tracing_span()
            && let Some(&(_, node)) = self.tracing_nodes.get(&(thread.process, span.id))
        {
            return node;
        }
        match self.open_nodes.get_mut(span.slot) {
            Some(&mut (node, depth)) if depth == around.len() => node,
            _ => {
                let parent = self.node(thread, around);
                let node = self.child(parent, span);
                *self.open_nodes.entry(span.slot) = (node, around.len());
                node
            }
        }
    }

    fn child(&mut self, parent: usize, span: &Span) -> usize {
        let key = (parent, span.event.key());
        if let Some(&node) = self.children.get(&key) {
            return node;
        }
        let depth = successors(Some(parent), |&node| self.nodes[node].parent).count();
        if self.nodes.len() >= MAX_NODES || depth > MAX_DEPTH {
            self.is_truncated = true;
            return parent;
        }
        self.children.insert(key, self.nodes.len());
        let kind = NodeKind::Span(span.event.clone());
        self.nodes.push(Node { kind, parent: Some(parent), self_ns: 0 });
        self.nodes.len() - 1
    }

    #[inline]
    fn forget(&mut self, thread: &Thread, span: &Span) {
        if span.event.is_tracing_span() {
            self.tracing_nodes.remove(&(thread.process, span.id));
        }
    }

    fn place_under(&mut self, parent: usize, thread: &Thread, span: &Span) {
        let node = self.child(parent, span);
        self.tracing_nodes.insert((thread.process, span.id), (parent, node));
    }
}

impl<E: From<WindowError>> SpanSink<E> for CallTree<'_> {
    const APPLIES_WINDOW: bool = true;

    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        self.window.view(item)?;
        Ok(())
    }

    #[inline]
    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, around: &[Span]) {
        if record.kind() == RecordKind::Begin && span.event.is_tracing_span() {
            let named = span.parent.and_then(|id| self.tracing_nodes.get(&(thread.process, id)));
            let parent = match named {
                Some(&(_, node)) => node,
                None if span.parent != around.last().map(|outer| outer.id) => self.root(thread),
                None => self.node(thread, &around[..around.len().min(MAX_DEPTH)]),
            };
            self.place_under(parent, thread, span);
        }
    }

    /// The time after the real end of a poll that was left open is not the span's.
    #[inline]
    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, _: &[Span]) -> Result<(), E> {
        if let Some(charged_ns) = self.charged_ns.remove(poll.slot).filter(|_| poll.was_held)
            && let Some(&(_, node)) = self.tracing_nodes.get(&(thread.process, poll.id))
        {
            self.nodes[node].self_ns = self.nodes[node].self_ns.saturating_sub(charged_ns);
        }
        Ok(())
    }

    /// The fields may have given the span another row.
    fn late_fields(&mut self, record: &Record<'_>, span: &Span) {
        if let Some(&(parent, _)) = self.tracing_nodes.get(&(record.thread().process, span.id)) {
            self.place_under(parent, record.thread(), span);
        }
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result<(), E> {
        self.forget(thread, span);
        Ok(())
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, _: bool) {
        self.forget(thread, span);
    }

    #[inline]
    fn elapsed(&mut self, thread: &Thread, around: &[Span], from_ns: u64, to_ns: u64) {
        let shown = self.window.view_of(thread.process).clip(from_ns, to_ns);
        let (Some((from_ns, to_ns)), Some(innermost)) = (shown, around.last()) else { return };
        if !self.includes_idle && is_idle(&innermost.event) {
            self.omitted_idle_ns = self.omitted_idle_ns.saturating_add(to_ns - from_ns);
        } else {
            self.is_truncated |= around.len() > MAX_DEPTH;
            let node = self.node(thread, &around[..around.len().min(MAX_DEPTH)]);
            self.nodes[node].self_ns = self.nodes[node].self_ns.saturating_add(to_ns - from_ns);
            if innermost.event.is_tracing_span() {
                *self.charged_ns.entry(innermost.slot) += to_ns - from_ns;
            }
        }
    }
}

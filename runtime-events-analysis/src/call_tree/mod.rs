//! Self time and stack samples, by stack of spans: the data of a flame graph or a profile.
//!
//! A `tracing` span goes under its own parent, on whatever thread and in whatever span it runs.

mod flame;
mod samples;
mod stacks;

use std::borrow::Cow;
use std::iter::successors;
use std::rc::Rc;

use runtime_events::tools::{Item, Reader, StackSample, Thread};
use runtime_events::{Record, RecordKind};
use rustc_hash::FxHashMap;

pub use self::samples::{Samples, Share, Spot, ThreadLabel, Time};
pub use self::stacks::{Numbered, Seen, Stacks, blocked_frame, missing_frames};
use crate::collections::ByKey;
use crate::records::is_idle;
use crate::spans::{OpenSpans, Span, SpanData, SpanEvent, SpanId, SpanSink};
use crate::window::{TimeWindow, WindowError};

/// Past either limit, time counts for the deepest node that there is room for.
const MAX_DEPTH: usize = 256;
const MAX_NODES: usize = 200_000;
/// Sampling always begins a little after a launched program does.
const USUAL_DELAY_NS: u64 = 200_000_000;

/// A frame under one particular stack, or a program at the root. A node follows its parent.
pub struct Node {
    pub kind: NodeKind,
    pub parent: Option<usize>,
    pub self_ns: u64,
}

pub enum NodeKind {
    Program(String),
    Span(SpanEvent),
    /// Holds the samples of threads that were in no span.
    NoSpan,
    /// Holds the samples that were taken while records were lost.
    UnknownSpans,
    /// Only in the nodes of [`CallTree::take_flame_graph`].
    Native {
        name: Rc<str>,
        is_blocked: bool,
    },
}

impl Node {
    pub fn name(&self) -> Cow<'_, str> {
        match &self.kind {
            NodeKind::Program(name) => name.into(),
            NodeKind::Span(event) => event.label(),
            NodeKind::NoSpan => "(no span)".into(),
            NodeKind::UnknownSpans => "(spans not known)".into(),
            NodeKind::Native { name, .. } => (&**name).into(),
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
    pub samples: Samples,
    /// The time for which threads were blocked in no span. Wall time has it only with idle time.
    pub blocked_outside_ns: u64,
    /// Whether some of the spans' time is from well before their process was sampled.
    pub precedes_sampling: bool,
    /// On the shared clock, the period that the time is from. Known only if threads are kept apart.
    period: Option<(u64, u64)>,
    keeps_threads: bool,
    /// By process, when the first time that counts began.
    first_ns: ByKey<u64>,
    /// By root and by whether the spans are known, the node for samples without a span.
    spanless: FxHashMap<(usize, bool), usize>,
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
            samples: Samples::default(),
            blocked_outside_ns: 0,
            precedes_sampling: false,
            period: None,
            keeps_threads: false,
            first_ns: ByKey::default(),
            spanless: FxHashMap::default(),
            roots_by_program: FxHashMap::default(),
            roots_by_process: ByKey::default(),
            children: FxHashMap::default(),
            open_nodes: SpanData::default(),
            tracing_nodes: FxHashMap::default(),
            charged_ns: SpanData::default(),
        }
    }

    /// Also keeps the time of each thread apart.
    pub fn by_thread(self) -> Self {
        Self { keeps_threads: true, ..self }
    }

    /// All the time, by node, thread and native stack.
    pub fn shares(&self) -> Vec<Share> {
        self.samples.shares(&self.nodes, self.includes_idle)
    }

    /// The length of the period that the time is from, and its start in UTC.
    pub fn extent(&self) -> Option<(u64, Option<u64>)> {
        self.period.map(|(first_ns, last_ns)| (last_ns - first_ns, self.window.utc_ns(first_ns)))
    }

    fn cover(&mut self, thread: &Thread, from_ns: u64, to_ns: u64) {
        let view = self.window.view_of(thread.process);
        let (from_ns, to_ns) = (view.shared(from_ns), view.shared(to_ns));
        let (first_ns, last_ns) = self.period.unwrap_or((from_ns, to_ns));
        self.period = Some((first_ns.min(from_ns), last_ns.max(to_ns)));
    }

    fn spanless_node(&mut self, thread: &Thread, is_known: bool) -> usize {
        let root = self.root(thread);
        *self.spanless.entry((root, is_known)).or_insert_with(|| {
            let kind = if is_known { NodeKind::NoSpan } else { NodeKind::UnknownSpans };
            self.nodes.push(Node { kind, parent: Some(root), self_ns: 0 });
            self.nodes.len() - 1
        })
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

    #[inline]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result<(), E> {
        self.window.update(item)?;
        Ok(())
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        around: Option<&[Span]>,
    ) -> Result<(), E> {
        let view = self.window.view(&Item::Sample(thread, sample))?;
        let (time_ns, is_blocked) = (sample.time_ns, sample.blocked.is_some());
        let from_ns = time_ns.saturating_sub(sample.weight_ns);
        // CPU time is not one stretch of wall time, so it cannot be clipped.
        let shown = match is_blocked {
            true => view.clip(from_ns, time_ns),
            false => view.contains(time_ns).then_some((from_ns, time_ns)),
        };
        let Some((from_ns, to_ns)) = shown.filter(|(from_ns, to_ns)| from_ns < to_ns) else {
            return Ok(());
        };
        let node = match around {
            Some([.., last]) if is_blocked && !self.includes_idle && is_idle(&last.event) => {
                return Ok(());
            }
            Some(spans @ [_, ..]) => self.node(thread, &spans[..spans.len().min(MAX_DEPTH)]),
            _ => self.spanless_node(thread, around.is_some()),
        };
        if is_blocked && around.is_some_and(<[Span]>::is_empty) {
            self.blocked_outside_ns = self.blocked_outside_ns.saturating_add(to_ns - from_ns);
        }
        let is_polled = around.is_some_and(|spans| spans.iter().any(Span::is_async));
        let mut spot = Spot { node, thread: None, seen: None, is_polled };
        if self.keeps_threads {
            spot.thread = self.samples.thread_index(thread);
            self.cover(thread, if is_blocked { from_ns } else { to_ns }, to_ns);
        }
        self.samples.add(spot, sample, to_ns - from_ns);
        Ok(())
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, _: &OpenSpans) -> Result<(), E> {
        let sampling = reader.processes()[process].status().sampling;
        if let Some((sampling, first_ns)) = sampling.zip(self.first_ns.remove(process)) {
            self.precedes_sampling |= sampling.since_ns.saturating_sub(first_ns) > USUAL_DELAY_NS;
        }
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
            if self.keeps_threads
                && let Some(ns) = self.samples.measured_ns(node, thread)
            {
                *ns = ns.saturating_sub(charged_ns);
            }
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
            self.first_ns.get_or_insert_with(thread.process, || from_ns);
            if self.keeps_threads {
                self.cover(thread, from_ns, to_ns);
                if let Some(ns) = self.samples.measured_ns(node, thread) {
                    *ns = ns.saturating_add(to_ns - from_ns);
                }
            }
        }
    }
}

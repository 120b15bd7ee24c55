//! Self time by stack of spans: the data of a flame graph.

use runtime_events::tools::{Item, Order, Thread};
use rustc_hash::FxHashMap;

use super::{View, Window};
use crate::analysis::ByKey;
use crate::analysis::spans::{Outcome, Span, SpanId, SpanSink};
use crate::failure::Result;

/// Past either limit, time counts for the deepest frame that there is room for.
const MAX_DEPTH: usize = 256;
const MAX_FRAMES: usize = 200_000;

/// A span under one particular stack, or a program at the bottom. It comes after its parent.
pub struct Frame {
    pub name: String,
    pub parent: Option<usize>,
    pub self_ns: u64,
}

pub struct Stacks<'a> {
    window: &'a mut Window,
    rings: ByKey<Ring>,
    tree: Tree,
}

struct Ring {
    tid: u32,
    view: View,
    program: usize,
    /// Up to when its time has been charged. There is none across a gap.
    charged_ns: Option<u64>,
    /// The spans that were last seen open, by id and begin, each with its frame.
    path: Vec<((SpanId, u64), usize)>,
}

#[derive(Default)]
struct Tree {
    frames: Vec<Frame>,
    programs: FxHashMap<String, usize>,
    /// By parent and event key.
    children: FxHashMap<(usize, usize), usize>,
    is_full: bool,
}

impl<'a> Stacks<'a> {
    pub fn new(window: &'a mut Window) -> Self {
        Self { window, rings: ByKey::default(), tree: Tree::default() }
    }

    /// Whether some stacks were too deep or too many, and were cut short.
    pub fn were_cut(&self) -> bool {
        self.tree.is_full
    }

    pub fn into_frames(self) -> Vec<Frame> {
        self.tree.frames
    }
}

impl SpanSink for Stacks<'_> {
    const ORDER: Order = Order::ByBlock;

    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result {
        let (thread, view) = (item.thread(), self.window.view(item)?);
        let ring = self.rings.get_or_insert_with(thread.ring, || {
            let program = self.tree.program(&thread.info.program);
            Ring { tid: thread.tid, view, program, charged_ns: None, path: Vec::new() }
        });
        match item {
            Item::Record(record) => ring.charge(around, record.time_ns(), &mut self.tree),
            Item::Gap(_) => ring.charged_ns = None,
            Item::Sync(sync) if ring.charged_ns.is_none() || ring.tid != thread.tid => {
                (ring.tid, ring.charged_ns) = (thread.tid, Some(sync.time_ns));
                ring.path.clear();
            }
            Item::Sync(_) | Item::Sample(_) => {}
        }
        Ok(())
    }

    fn poll(&mut self, thread: &Thread, poll: &Span, around: &[Span]) -> Result {
        self.charge_unfinished(thread, poll, around);
        Ok(())
    }

    fn span(&mut self, thread: &Thread, span: &Span, around: &[Span]) -> Result {
        if span.task.is_none() {
            self.charge_unfinished(thread, span, around);
        }
        Ok(())
    }
}

impl Stacks<'_> {
    /// No record marks the end of the time that a thread has hung in its last span.
    fn charge_unfinished(&mut self, thread: &Thread, span: &Span, around: &[Span]) {
        if let (Outcome::Unfinished, Some(ring)) = (span.outcome, self.rings.get_mut(thread.ring))
            && ring.charged_ns.is_some_and(|charged_ns| charged_ns < span.end_ns)
        {
            let stack = [around, std::slice::from_ref(span)].concat();
            ring.charge(&stack, span.end_ns, &mut self.tree);
        }
    }
}

impl Ring {
    /// Gives the time up to `time_ns` to the innermost span of `stack`.
    #[inline]
    fn charge(&mut self, stack: &[Span], time_ns: u64, tree: &mut Tree) {
        let stretch = self.charged_ns.and_then(|since_ns| self.view.clip(since_ns, time_ns));
        self.charged_ns = self.charged_ns.max(Some(time_ns));
        if let (Some((begin_ns, end_ns)), false) = (stretch, stack.is_empty()) {
            let frame = self.frame_of(stack, tree);
            let self_ns = &mut tree.frames[frame].self_ns;
            *self_ns = self_ns.saturating_add(end_ns - begin_ns);
        }
    }

    fn frame_of(&mut self, stack: &[Span], tree: &mut Tree) -> usize {
        tree.is_full |= stack.len() > MAX_DEPTH;
        let stack = &stack[..stack.len().min(MAX_DEPTH)];
        let identity = |span: &Span| (span.id, span.begin_ns);
        // A span that stands where it stood has the same ones below it.
        let unchanged = self.path.iter().zip(stack).rposition(|(it, span)| it.0 == identity(span));
        self.path.truncate(unchanged.map_or(0, |index| index + 1));
        let mut frame = self.path.last().map_or(self.program, |&(_, frame)| frame);
        for span in &stack[self.path.len()..] {
            frame = tree.child(frame, span);
            self.path.push((identity(span), frame));
        }
        frame
    }
}

impl Tree {
    fn program(&mut self, name: &str) -> usize {
        *self.programs.entry(name.into()).or_insert_with(|| {
            let name = if name.is_empty() { "unknown" } else { name };
            self.frames.push(Frame { name: name.into(), parent: None, self_ns: 0 });
            self.frames.len() - 1
        })
    }

    fn child(&mut self, parent: usize, span: &Span) -> usize {
        let key = (parent, span.event.key());
        if let Some(&frame) = self.children.get(&key) {
            return frame;
        }
        if self.frames.len() >= MAX_FRAMES {
            self.is_full = true;
            return parent;
        }
        self.children.insert(key, self.frames.len());
        self.frames.push(Frame { name: span.name().into(), parent: Some(parent), self_ns: 0 });
        self.frames.len() - 1
    }
}

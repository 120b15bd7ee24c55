//! Follows the items of one process, and says which span each belongs to.

use std::hash::BuildHasher;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use runtime_events::tools::{Event, ProcessInfo, Runtime, SpanKey, SyncRecord};
use runtime_events::{Record, RecordKind, Value};
use runtime_events_analysis::spans::MAX_OPEN;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::node::{Life, Mask, Node};
use super::shape::Shape;
use crate::input::pick::condition::Condition;

/// A task that is deeper than this starts a new tree, so that one which always spawns its successor
/// does not keep all its predecessors.
const MAX_SPAWN_DEPTH: u32 = 1024;

/// The conditions that a first pass found to hold for the subtrees of spans, and for events.
pub type Marks = FxHashMap<SpanKey, Mask>;

#[derive(Default)]
struct Ring {
    tid: u32,
    /// Each open sync span or poll, with its begin.
    stack: Vec<(u64, Rc<Node>)>,
    /// False at first and after a gap.
    is_known: bool,
}

pub struct Lineage {
    pub life: Rc<Life>,
    conditions: Rc<[Condition]>,
    /// By the event's address in memory.
    shapes: FxHashMap<usize, Rc<Shape>>,
    rings: FxHashMap<usize, Ring>,
    /// The async spans that are open.
    pub open: FxHashMap<SpanKey, Rc<Node>>,
    /// The spans of the history's incidents, which the rings may have too.
    pub kept: FxHashMap<SpanKey, Rc<Node>>,
    pub marks: Marks,
}

/// Identifies a process across readings, in which its index may differ.
pub fn process_id(info: &ProcessInfo) -> u64 {
    let start_ns = info.start_ns.filter(|_| info.runtime == Runtime::Rust);
    FxBuildHasher.hash_one((&info.host, info.pid, start_ns))
}

impl Lineage {
    pub fn new(info: &ProcessInfo, conditions: &Rc<[Condition]>, marks: Marks) -> Self {
        let life =
            Life { id: process_id(info), start_ns: info.start_ns.unwrap_or(0), ..Life::default() };
        let (shapes, rings, open, kept) = Default::default();
        Self {
            life: Rc::new(life),
            conditions: Rc::clone(conditions),
            shapes,
            rings,
            open,
            kept,
            marks,
        }
    }

    pub fn shape(&mut self, event: &Arc<Event>) -> Rc<Shape> {
        let new = || Rc::new(Shape::new(event, &self.conditions));
        Rc::clone(self.shapes.entry(Arc::as_ptr(event).addr()).or_insert_with(new))
    }

    /// The sync spans and polls that are open on any thread.
    pub fn on_stacks(&self) -> impl Iterator<Item = &Rc<Node>> {
        self.rings.values().flat_map(|ring| &ring.stack).map(|(_, node)| node)
    }

    fn innermost(&self, ring: usize) -> Option<Rc<Node>> {
        Some(Rc::clone(&self.rings.get(&ring)?.stack.last()?.1))
    }

    /// The node with this key, which is made if there is none.
    pub fn node(&self, key: SpanKey, begin_ns: u64) -> Rc<Node> {
        self.open.get(&key).or_else(|| self.kept.get(&key)).cloned().unwrap_or_else(|| {
            let node = Node::new(&self.life, key, begin_ns);
            node.marks.set(self.marks.get(&key).copied().unwrap_or(0));
            node
        })
    }

    pub fn open_async(&mut self, instance: u64, time_ns: u64) -> Rc<Node> {
        let key = SpanKey::of_instance(instance);
        if let Some(node) = self.open.get(&key) {
            return Rc::clone(node);
        }
        if self.open.len() >= 2 * MAX_OPEN {
            self.forget_some();
        }
        let node = self.node(key, time_ns);
        self.open.insert(key, Rc::clone(&node));
        node
    }

    /// Like the span engine, keeps the oldest spans and the newest.
    #[cold]
    fn forget_some(&mut self) {
        let mut all = Vec::from_iter(mem::take(&mut self.open));
        all.sort_unstable_by_key(|(key, node)| (node.begin_ns.get(), *key));
        all.drain(MAX_OPEN..all.len() - MAX_OPEN / 4);
        self.open.extend(all);
    }

    /// The node of a span that a record or a frame names. The first time, it goes under `parent`.
    fn span(
        &mut self,
        (shape, instance): (&Rc<Shape>, Option<u64>),
        (tid, begin_ns): (u32, u64),
        parent: impl FnOnce(&mut Self, &Node) -> Option<Rc<Node>>,
    ) -> Rc<Node> {
        let node = match instance {
            Some(instance) => self.open_async(instance, begin_ns),
            None => self.node(SpanKey::of_record(tid, begin_ns), begin_ns),
        };
        if !node.is_in_rings.replace(true) {
            node.shape.get_or_init(|| Rc::clone(shape));
            let parent = if node.is_spawned.get() { node.parent() } else { parent(self, &node) };
            attach(&node, parent);
            node.join_parent(shape.event.key(), true);
        }
        node
    }

    /// The span that a record is of or, for an event, is in.
    pub fn record(&mut self, record: &Record<'_>, shape: &Rc<Shape>) -> Option<Rc<Node>> {
        let (ring, time_ns) = (record.thread().ring, record.time_ns());
        let (span, place) = ((shape, record.instance()), (record.tid(), time_ns));
        // If its begin was lost, the history knows its parent better than the stack does.
        let around = |this: &mut Self, node: &Node| {
            let is_real = |parent: &Rc<Node>| parent.key != SpanKey::UNKNOWN;
            node.parent().filter(is_real).or_else(|| this.innermost(ring)).or_else(|| node.parent())
        };
        match record.kind() {
            RecordKind::Begin => {
                shape.note_begin(time_ns);
                let node = self.span(span, place, |this, _| match record.parent() {
                    Some(parent) => Some(this.open_async(parent, time_ns)),
                    None => this.innermost(ring),
                });
                node.is_root.set(record.is_root() && !node.is_spawned.get());
                Some(self.push(ring, time_ns, node))
            }
            RecordKind::Resume => {
                let node = self.span(span, place, around);
                Some(self.push(ring, time_ns, node))
            }
            RecordKind::Suspend | RecordKind::End => {
                let stack = &mut self.rings.entry(ring).or_default().stack;
                let ended = ended_by(record, stack).map(|index| stack.remove(index).1);
                let begin_ns = time_ns.saturating_sub(record.duration_ns().unwrap_or(0));
                let node =
                    ended.unwrap_or_else(|| self.span(span, (record.tid(), begin_ns), around));
                if record.kind() == RecordKind::End {
                    shape.note_end(time_ns);
                    node.end_ns.set(time_ns);
                    self.open.remove(&node.key);
                }
                Some(node)
            }
            _ if record.is_late_fields() => {
                match (record.instance(), record.sync_span_begin_ns()) {
                    (Some(instance), _) => Some(self.open_async(instance, time_ns)),
                    (None, Some(begin_ns)) => {
                        let open =
                            self.rings.get(&ring)?.stack.iter().rfind(|open| open.0 == begin_ns);
                        open.map(|(_, node)| Rc::clone(node))
                    }
                    (None, None) => self.innermost(ring),
                }
            }
            _ => {
                if shape.is_link {
                    self.link(record);
                }
                self.innermost(ring)
            }
        }
    }

    fn push(&mut self, ring: usize, begin_ns: u64, node: Rc<Node>) -> Rc<Node> {
        push(&mut self.rings.entry(ring).or_default().stack, (begin_ns, Rc::clone(&node)));
        node
    }

    /// Puts a task under the span that spawns it.
    fn link(&mut self, record: &Record<'_>) -> Option<()> {
        let link = record.value().ok()?;
        matches!(link.get("kind")?, Value::Variant(kind, _) if &**kind == "Spawn").then_some(())?;
        let spawner = self.innermost(record.thread().ring)?;
        let task = self.open_async(link.get("to")?.as_i128()?.try_into().ok()?, record.time_ns());
        if spawner.depth.get() < MAX_SPAWN_DEPTH {
            task.set_parent(Some(spawner));
        } else {
            task.add_marks(spawner.mask());
        }
        task.note_spawned();
        Some(())
    }

    pub fn gap(&mut self, ring: usize) {
        self.rings.entry(ring).or_default().is_known = false;
    }

    /// Returns the node of each frame.
    pub fn sync(&mut self, sync: &SyncRecord<'_>) -> Vec<Rc<Node>> {
        let (index, tid) = (sync.thread.ring, sync.thread.tid);
        let Ring { tid: old_tid, stack: old, is_known } =
            self.rings.remove(&index).unwrap_or_default();
        let mut stack: Vec<(u64, Rc<Node>)> = Vec::new();
        for frame in sync.frames {
            let same = old.iter().find(|(begin_ns, _)| *begin_ns == frame.begin_ns);
            let node = same.map(|(_, node)| Rc::clone(node)).unwrap_or_else(|| {
                let (shape, outer) =
                    (self.shape(&frame.event), stack.last().map(|outer| Rc::clone(&outer.1)));
                self.span((&shape, frame.instance), (tid, frame.begin_ns), |_, node| {
                    outer.or(node.parent())
                })
            });
            stack.push((frame.begin_ns, node));
        }
        let nodes = stack.iter().map(|(_, node)| Rc::clone(node)).collect();
        if is_known && old_tid == tid && sync.depth as usize > stack.len() {
            stack = old;
        } else {
            let is_gone = |(begin_ns, node): &&(u64, Rc<Node>)| {
                !node.key.is_async() && stack.iter().all(|open| open.0 != *begin_ns)
            };
            for (_, node) in old.iter().filter(is_gone) {
                node.end_ns.set(node.end_ns.get().min(sync.time_ns));
            }
        }
        self.rings.insert(index, Ring { tid, stack, is_known: true });
        nodes
    }

    /// The innermost span of a thread, for a stack sample.
    pub fn innermost_of_thread(&self, tid: u32) -> Option<Rc<Node>> {
        let mut rings = self.rings.values().filter(|ring| ring.tid == tid && ring.is_known);
        rings.find_map(|ring| Some(Rc::clone(&ring.stack.last()?.1)))
    }
}

/// Puts a span under its parent. A request inside another of its name is a tree of its own.
pub fn attach(node: &Rc<Node>, parent: Option<Rc<Node>>) {
    let name = |node: &Node| node.shape.get().map(|shape| shape.event.key());
    let outer = parent.iter().filter(|_| node.is_request()).flat_map(Node::with_ancestors);
    let outer = outer.filter(|outer| outer.is_request()).last();
    let is_apart = outer.as_ref().is_some_and(|outer| name(outer) == name(node));
    node.set_parent(parent.filter(|_| !is_apart));
    if node.is_request() && outer.is_none() {
        node.tell_ancestors(|contents| contents.has_request.replace(true));
    }
}

/// Adds to a thread's stack. Guards that leak must not make it grow for ever.
pub fn push(stack: &mut Vec<(u64, Rc<Node>)>, open: (u64, Rc<Node>)) {
    if stack.len() >= 2 * MAX_OPEN {
        stack.drain(MAX_OPEN..MAX_OPEN / 2 * 3);
    }
    stack.push(open);
}

/// The index of the sync span or poll that a suspend or an end takes off its thread's stack.
pub fn ended_by(end: &Record<'_>, stack: &[(u64, Rc<Node>)]) -> Option<usize> {
    if let Some(instance) =
        end.instance().filter(|_| end.is_held() && end.kind() == RecordKind::Suspend)
    {
        return stack.iter().rposition(|(_, node)| node.key == SpanKey::of_instance(instance));
    }
    let begin_ns = end.time_ns().saturating_sub(end.poll_ns()?);
    let index = stack.partition_point(|open| open.0 <= begin_ns).checked_sub(1)?;
    (stack[index].0 == begin_ns).then_some(index)
}

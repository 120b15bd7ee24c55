//! A span, or an event, with its place in a tree and what is known of all that is inside it.
//!
//! A node points only to its parent, so a finished span that nothing has matched takes no memory.

use std::cell::{Cell, OnceCell, RefCell};
use std::iter;
use std::rc::{Rc, Weak};

use runtime_events::tools::SpanKey;

use super::shape::Shape;

/// One bit for each condition.
pub type Mask = u32;

/// How far up any search goes, so that deep recursion costs no more.
const MAX_CLIMB: usize = 256;
/// How many of the traces and the running tasks inside it a node remembers.
const MAX_REMEMBERED: usize = 64;

/// What the nodes of one process share.
#[derive(Default)]
pub struct Life {
    /// Identifies the process in every pass over the input.
    pub id: u64,
    pub start_ns: u64,
    /// The time up to which it has been read.
    pub read_ns: Cell<u64>,
    /// Whether no more of it will be read.
    pub is_over: Cell<bool>,
    /// Grows whenever what a node inherits may have changed.
    pub version: Cell<u64>,
}

/// What a node's children and their descendants have shown.
#[derive(Default)]
pub struct Contents {
    pub children: Cell<u32>,
    /// A bit for each child's name.
    names: Cell<u128>,
    /// Two child spans have one name.
    pub repeats_spans: Cell<bool>,
    /// Somewhere inside, two children of one span have one name.
    pub has_repeats: Cell<bool>,
    pub has_request: Cell<bool>,
    /// The conditions whose field is in one child's branch, and in two.
    field_once: Cell<Mask>,
    pub field_twice: Cell<Mask>,
    /// The conditions that some value here or inside does not meet.
    pub other_values: Cell<Mask>,
    pub traces: RefCell<Vec<u128>>,
    tasks: RefCell<Vec<Weak<Node>>>,
}

pub struct Node {
    pub life: Rc<Life>,
    pub key: SpanKey,
    /// Empty while the span is known only as another's parent or task.
    pub shape: OnceCell<Rc<Shape>>,
    parent: RefCell<Option<Rc<Node>>>,
    /// How many ancestors it had when it got its parent.
    pub depth: Cell<u32>,
    pub begin_ns: Cell<u64>,
    pub end_ns: Cell<u64>,
    /// The program said that it has no parent.
    pub is_root: Cell<bool>,
    pub is_spawned: Cell<bool>,
    /// False if only the history knows it.
    pub is_in_rings: Cell<bool>,
    pub contents: Contents,
    /// The conditions whose field its branch has shown to its parent.
    reported: Cell<Mask>,
    /// The conditions that hold for its whole subtree.
    pub marks: Cell<Mask>,
    /// Its ancestors' marks and its own, and the [`Life::version`] at which that was so.
    inherited: Cell<Option<(u64, Mask)>>,
    /// Whether some of its records have been passed on, and whether some have been dropped.
    pub was_passed: Cell<bool>,
    pub was_dropped: Cell<bool>,
}

impl Node {
    pub fn new(life: &Rc<Life>, key: SpanKey, begin_ns: u64) -> Rc<Self> {
        Rc::new(Self {
            life: Rc::clone(life),
            key,
            shape: OnceCell::new(),
            parent: RefCell::default(),
            depth: Cell::new(0),
            begin_ns: Cell::new(begin_ns),
            end_ns: Cell::new(u64::MAX),
            is_root: Cell::new(false),
            is_spawned: Cell::new(false),
            is_in_rings: Cell::new(false),
            contents: Contents::default(),
            reported: Cell::new(0),
            marks: Cell::new(0),
            inherited: Cell::new(None),
            was_passed: Cell::new(false),
            was_dropped: Cell::new(false),
        })
    }

    pub fn parent(&self) -> Option<Rc<Self>> {
        self.parent.borrow().clone()
    }

    /// The nearest ancestors, innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = Rc<Self>> + use<> {
        iter::successors(self.parent(), |node| node.parent()).take(MAX_CLIMB)
    }

    pub fn with_ancestors(self: &Rc<Self>) -> impl Iterator<Item = Rc<Self>> + use<> {
        iter::once(Rc::clone(self)).chain(self.ancestors())
    }

    pub fn is_request(&self) -> bool {
        self.shape.get().is_some_and(|shape| shape.is_request)
    }

    /// Whether a span around it, other than a task, has all the conditions `all`.
    pub fn is_inside_picked(&self, all: Mask) -> bool {
        let mut picked = self.ancestors().take_while(|outer| outer.mask() == all);
        picked.any(|outer| {
            outer.key != SpanKey::UNKNOWN && outer.shape.get().is_some_and(|shape| !shape.is_task)
        })
    }

    pub fn is_open(&self) -> bool {
        self.end_ns.get() > self.life.read_ns.get() && !self.life.is_over.get()
    }

    /// Whether it, or a task that was spawned inside it, may yet record something.
    pub fn is_active(&self) -> bool {
        let is_running = |task: &Weak<Self>| task.upgrade().is_some_and(|task| task.is_open());
        self.is_open() || self.contents.tasks.borrow().iter().any(is_running)
    }

    /// Does nothing if the parent is inside this node, which only damaged input could say.
    pub fn set_parent(self: &Rc<Self>, parent: Option<Rc<Self>>) {
        let may_have_children = self.contents.children.get() > 0 || self.inherited.get().is_some();
        let mut above = iter::successors(parent.clone(), |node| node.parent());
        let levels = if may_have_children { usize::MAX } else { 1 };
        if above.by_ref().take(levels).any(|node| Rc::ptr_eq(&node, self)) {
            return;
        }
        if may_have_children {
            self.life.version.set(self.life.version.get() + 1);
        }
        if let Some(parent) = &parent {
            self.depth.set(parent.depth.get().saturating_add(1));
            parent.contents.children.set(parent.contents.children.get().max(1));
        }
        let old = self.parent.replace(parent.clone());
        if let Some(new) = parent.filter(|new| old.is_none_or(|old| !Rc::ptr_eq(&old, new))) {
            self.hand_up(&new);
        }
    }

    /// Tells a new parent what is known so far. A span of the history gets its real parent only
    /// once the rings show it.
    fn hand_up(self: &Rc<Self>, parent: &Rc<Self>) {
        let Contents { other_values, has_request, traces, .. } = &self.contents;
        let (present, unmet) = (self.reported.take(), other_values.take());
        if present | unmet != 0 {
            self.note_fields(present, unmet);
        }
        if has_request.get() {
            self.tell_ancestors(|contents| contents.has_request.replace(true));
        }
        let traces = traces.borrow().clone();
        traces.into_iter().for_each(|trace| parent.note_trace(trace));
    }

    /// Counts this node among its parent's children. Call this once.
    pub fn join_parent(&self, name_key: usize, is_span: bool) {
        let Some(parent) = self.parent() else { return };
        let Contents { children, names, repeats_spans, .. } = &parent.contents;
        children.set(children.get().saturating_add(1));
        let bit = 1 << (name_key % u128::BITS as usize);
        if names.replace(names.get() | bit) & bit != 0 {
            repeats_spans.set(repeats_spans.get() || is_span);
            self.tell_ancestors(|contents| contents.has_repeats.replace(true));
        }
    }

    /// Calls `tell` for each ancestor, and stops at the first that knew already.
    pub fn tell_ancestors(&self, mut tell: impl FnMut(&Contents) -> bool) {
        self.ancestors().any(|ancestor| tell(&ancestor.contents));
    }

    /// Notes that it has the fields of the conditions `present`, and fails those of `unmet`.
    pub fn note_fields(self: &Rc<Self>, present: Mask, unmet: Mask) {
        let (mut present, mut unmet) = (present, unmet);
        for node in self.with_ancestors() {
            let others = &node.contents.other_values;
            unmet &= !others.replace(others.get() | unmet);
            present &= !node.reported.replace(node.reported.get() | present);
            let Some(parent) = node.parent().filter(|_| present | unmet != 0) else { return };
            let Contents { field_once: once, field_twice: twice, .. } = &parent.contents;
            twice.set(twice.get() | once.replace(once.get() | present) & present);
        }
    }

    pub fn note_trace(self: &Rc<Self>, trace: u128) {
        for node in self.with_ancestors() {
            let mut traces = node.contents.traces.borrow_mut();
            if traces.len() >= MAX_REMEMBERED || traces.contains(&trace) {
                return;
            }
            traces.push(trace);
        }
    }

    /// Makes this task's ancestors [active](Self::is_active) for as long as it runs.
    pub fn note_spawned(self: &Rc<Self>) {
        self.is_spawned.set(true);
        self.tell_ancestors(|contents| {
            let mut tasks = contents.tasks.borrow_mut();
            tasks.retain(|task| task.upgrade().is_some_and(|task| task.is_open()));
            let is_full = contents.has_request.get() || tasks.len() >= MAX_REMEMBERED;
            tasks.extend((!is_full).then(|| Rc::downgrade(self)));
            is_full
        });
    }

    pub fn add_marks(&self, marks: Mask) {
        self.marks.set(self.marks.get() | marks);
        self.life.version.set(self.life.version.get() + 1);
    }

    /// The conditions that hold for a tree that it is in.
    pub fn mask(self: &Rc<Self>) -> Mask {
        let version = self.life.version.get();
        let known = |node: &Self| node.inherited.get().filter(|known| known.0 == version);
        let (mut unknown, mut next, mut mask) = (Vec::new(), Some(Rc::clone(self)), 0);
        while let Some(node) = next {
            if let Some(known) = known(&node) {
                mask = known.1;
                break;
            }
            next = node.parent();
            unknown.push(node);
        }
        for node in unknown.iter().rev() {
            mask |= node.marks.get();
            node.inherited.set(Some((version, mask)));
        }
        mask
    }
}

impl Drop for Node {
    /// Without recursion, since a chain of parents may be longer than the stack allows.
    fn drop(&mut self) {
        let mut next = self.parent.take();
        while let Some(parent) = next.and_then(Rc::into_inner) {
            next = parent.parent.take();
        }
    }
}

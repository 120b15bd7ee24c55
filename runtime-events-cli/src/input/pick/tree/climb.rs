//! Finds the top of the tree that a match picks: its request, or else the highest ancestor below
//! any *container*, such as a main loop or a connection.

use std::rc::Rc;

use super::node::{Contents, Mask, Node};

/// A span with more children than this is a loop, and not one piece of work.
const MAX_CHILDREN: u32 = 1000;
/// A span is a unit of work if it has at most this many children, and if this many instances of
/// its name follow the first. A worker that was restarted once does not count.
pub const FEW_CHILDREN: u32 = 64;
const FOLLOWERS: u32 = 2;

/// How long a decision may wait for a span that is still open.
#[derive(Clone, Copy)]
pub struct Patience {
    pub wait_ns: u64,
    /// Spans that began before this time are not waited for, because memory is short.
    pub forced_ns: u64,
}

impl Patience {
    pub const ENDLESS: Self = Self { wait_ns: u64::MAX, forced_ns: 0 };

    pub fn has_run_out(self, node: &Node) -> bool {
        let begin_ns = node.begin_ns.get();
        begin_ns < self.forced_ns || node.life.read_ns.get().saturating_sub(begin_ns) > self.wait_ns
    }
}

/// A node for which some conditions hold.
pub struct Match {
    pub node: Rc<Node>,
    pub conditions: Mask,
    /// Whether it only shares a trace with the node that has the field.
    pub is_by_trace: bool,
}

impl Match {
    /// `None` while that depends on records that are yet to be read.
    pub fn top(&self, patience: Patience) -> Option<Rc<Node>> {
        if let Some(request) = self.request(patience)? {
            return Some(request);
        }
        let mut top = Rc::clone(&self.node);
        for parent in self.node.ancestors() {
            if top.is_root.get() || self.is_container(&parent, patience)? {
                break;
            }
            top = parent;
        }
        Some(top)
    }

    /// The outermost request around the match, unless that only started the worker that it is in.
    fn request(&self, patience: Patience) -> Option<Option<Rc<Node>>> {
        let Some(request) = self.node.with_ancestors().filter(|node| node.is_request()).last()
        else {
            return Some(None);
        };
        let between = self.node.with_ancestors().take_while(|node| !Rc::ptr_eq(node, &request));
        for task in between.filter(|node| node.is_spawned.get() || node.is_root.get()) {
            let has_outlived =
                || task.end_ns.get().min(task.life.read_ns.get()) > request.end_ns.get();
            if task.contents.has_repeats.get() && has_outlived() && is_loop(&task, patience)? {
                return Some(None);
            }
        }
        Some(Some(request))
    }

    fn is_container(&self, node: &Node, patience: Patience) -> Option<bool> {
        let Contents { has_request, repeats_spans, field_twice, other_values, .. } = &node.contents;
        let has_rivals = field_twice.get() & other_values.get() & self.conditions != 0;
        // A shared trace, or the history, does not show that the other children belong with this one.
        if has_request.get() || repeats_spans.get() && self.is_by_trace {
            return Some(true);
        } else if repeats_spans.get() && (has_rivals || !node.is_in_rings.get()) {
            return is_unit_of_work(node, patience).map(|is_unit| !is_unit);
        }
        is_loop(node, patience)
    }
}

/// Whether a span is one of many small jobs. It waits for the answer, since the first job must be
/// picked as the last is.
fn is_unit_of_work(node: &Node, patience: Patience) -> Option<bool> {
    let shape = node.shape.get().filter(|shape| !shape.is_task);
    let Some(shape) = shape.filter(|_| node.contents.children.get() <= FEW_CHILDREN) else {
        return Some(false);
    };
    let is_unit = !node.is_open() && shape.recurs(FOLLOWERS);
    (is_unit || patience.has_run_out(node) || node.life.is_over.get()).then_some(is_unit)
}

/// Whether a span repeats its work very often, or for most of its process's life.
fn is_loop(node: &Node, patience: Patience) -> Option<bool> {
    let (life, is_late) = (&node.life, patience.has_run_out(node));
    if node.contents.children.get() > MAX_CHILDREN {
        return Some(true);
    } else if node.is_open() {
        return is_late.then_some(true);
    }
    let read_ns = life.read_ns.get();
    let duration_ns = node.end_ns.get().min(read_ns).saturating_sub(node.begin_ns.get());
    let looks_like_one = node.contents.has_repeats.get()
        && duration_ns >= read_ns.saturating_sub(life.start_ns) / 2
        && !node.shape.get().is_some_and(|shape| shape.recurs(1));
    // The first job of a young process looks the same, until a second one begins.
    (!looks_like_one || is_late || life.is_over.get()).then_some(looks_like_one)
}

//! Decides which spans are the tops of trees.
//!
//! A top is a request, or else the outermost span that is not a mere container, such as a
//! connection's task or a `main` around everything. Without routes, a container looks like a slow
//! job until the end: only then is it known that its name never came again.
//!
//! `--where` has its own rule, since it must decide while reading and looks at the matched fields.

use std::mem;
use std::rc::Rc;

use runtime_events::tools::Thread;

use super::open::{Container, Handle, Open, OpenNodes};
use super::store::{Held, Store};
use crate::collections::ByKey;
use crate::overview::trees::node::{Merged, Node};
use crate::periods::ProcessWindows;
use crate::spans::{Outcome, Span};

/// A span with this many children is taken for a container while it is still open.
const MANY_CALLS: u64 = 64;
/// So is one with this many children of one name that have fields, as a worker's jobs do.
const MANY_JOBS: usize = 8;
/// A container has at least this many children of one name.
const REPEATED_CALLS: u64 = 3;
const MAX_DOUBTFUL: usize = 64;
/// A tree keeps this many of its outer levels, and about as many of its inner ones.
const LEVELS: u32 = 24;

#[derive(Default)]
struct Name {
    /// The process in which an instance last ended.
    ended_in: Option<usize>,
    /// Whether an instance has begun after another of its process had ended.
    is_repeated: bool,
}

#[derive(Default)]
pub struct Tops {
    pub store: Store,
    pub windows: ProcessWindows,
    /// By row.
    names: ByKey<Name>,
    /// By process, the period of its tops.
    periods: ByKey<(u64, u64)>,
    /// The tops that may be containers, each with whether its children are tops already.
    doubtful: Vec<(Held, bool)>,
}

impl Tops {
    #[inline]
    pub fn note_begin(&mut self, thread: &Thread, span: &Span) {
        if let Some(name) = self.names.get_mut(span.event.key()) {
            name.is_repeated |= name.ended_in == Some(thread.process);
        }
    }

    #[inline]
    fn is_repeated(&self, node: &Node) -> bool {
        self.names.get(node.event.key()).is_some_and(|name| name.is_repeated)
    }

    /// Gives a complete node to its parent, and to the store if it is a top.
    pub fn end(&mut self, handle: Handle, all: &mut OpenNodes) {
        let Some(open) = all.remove(handle) else { return };
        let Open { node, is_request, is_in_request, container, .. } = open;
        let name = self.names.get_or_insert_with(node.event.key(), Name::default);
        name.ended_in = Some(node.thread.process);
        let parent = [open.parent, open.top].into_iter().find(|&outer| all.get(outer).is_some());
        if let Some(parent) = parent.filter(|_| !is_in_request) {
            self.judge_parent(parent, &node, is_request, all);
        }
        // What `--where` has picked is a tree of its own, whatever is around it.
        let is_picked = |node: &Node| self.store.is_picked(node);
        let parent = parent.filter(|&outer| {
            self.store.picked.is_none()
                || !is_picked(&node)
                || all.get(outer).is_some_and(|outer| is_picked(&outer.node))
        });
        let outer = parent.and_then(|parent| all.get(parent));
        if container == Some(Container::Certain) {
            self.store.add_container(&node);
            self.add_inner(&node);
        } else if outer.is_none_or(|outer| outer.container.is_some()) {
            self.add_top(&node, outer.and_then(under), container.is_some());
        } else if !self.store.is_picked(&node) {
            // It may be of a kind that is picked elsewhere, and typical of that.
            self.store.add_top(&node, None);
        } else {
            self.add_inner(&node);
        }
        match parent {
            Some(parent) => add_child(parent, node, all),
            None => all.pool.give(node),
        }
    }

    #[inline]
    fn add_inner(&mut self, node: &Rc<Node>) {
        if node.facts.was_candidate {
            self.store.add_candidate(Held { node: Rc::clone(node), is_top: false, under: None });
        }
    }

    fn add_top(&mut self, node: &Rc<Node>, under: Option<usize>, is_split: bool) {
        let (process, facts) = (node.thread.process, &node.facts);
        let period = self.periods.get_or_insert_with(process, || (facts.begin_ns, facts.end_ns));
        *period = (period.0.min(facts.begin_ns), period.1.max(facts.end_ns));
        if !self.windows.overlaps(process, facts.begin_ns, facts.end_ns) {
            return;
        }
        self.store.add_top(node, under);
        if node.fields.is_empty() && !self.is_repeated(node) && looks_like_loop(node) {
            self.doubtful.push((Held { node: Rc::clone(node), is_top: true, under }, is_split));
            if self.doubtful.len() > 2 * MAX_DOUBTFUL {
                self.doubtful.sort_by_key(|(held, _)| !held.node.duration_ns());
                self.doubtful.truncate(MAX_DOUBTFUL);
            }
        }
    }

    /// Makes `parent` a container, if the `child` that has just ended shows it to be one.
    #[inline]
    fn judge_parent(
        &mut self,
        parent: Handle,
        child: &Node,
        is_request: bool,
        all: &mut OpenNodes,
    ) {
        let Some(outer) = all.get(parent).filter(|outer| !outer.is_request) else { return };
        let is_full = || outer.node.weight() + child.weight() > all.max_weight();
        match outer.container {
            Some(Container::Certain) => {}
            _ if is_request => self.split(parent, true, all),
            None if outer.calls + 1 == MANY_CALLS || outer.calls >= REPEATED_CALLS && is_full() => {
                self.split(parent, false, all);
            }
            None if self.is_worker_loop(outer, child) => self.split(parent, false, all),
            _ => {}
        }
    }

    #[inline]
    fn is_worker_loop(&self, outer: &Open, job: &Node) -> bool {
        let alike = outer.node.children.iter().filter(|child| child.event.key() == job.event.key());
        (MANY_JOBS as u64 - 1..MANY_CALLS).contains(&outer.calls)
            && !job.fields.is_empty()
            && !outer.node.is_task()
            && !self.is_repeated(&outer.node)
            && alike.count() + 1 >= MANY_JOBS
    }

    /// Makes containers of a span and of those around it, and tops of their children so far.
    #[cold]
    fn split(&mut self, innermost: Handle, holds_request: bool, all: &mut OpenNodes) {
        let (mut chain, mut next) = (Vec::new(), innermost);
        while let Some(open) =
            all.get(next).filter(|open| open.container != Some(Container::Certain))
        {
            let container = match open.node.is_task() || holds_request {
                _ if open.is_request || chain.len() > LEVELS as usize => return,
                true => Container::Certain,
                false if self.is_repeated(&open.node) => return,
                false => Container::Likely,
            };
            chain.push((next, container));
            next = open.parent;
        }
        for (handle, container) in chain {
            let Some(open) = all.get_mut(handle) else { continue };
            if open.container.replace(container).is_none() {
                open.node.children.iter().for_each(|child| self.add_top(child, under(open), false));
            }
        }
    }

    pub fn finish(mut self) -> Store {
        while let Some((Held { node, under, .. }, is_split)) = self.doubtful.pop() {
            let (begin_ns, end_ns) =
                self.periods.get(node.thread.process).copied().unwrap_or_default();
            if self.is_repeated(&node) || node.duration_ns() < end_ns.saturating_sub(begin_ns) / 2 {
                continue;
            }
            self.store.demoted.insert(node.facts.id);
            self.store.counts.entry((node.event.key(), under)).and_modify(|(_, count)| *count -= 1);
            self.store.add_container(&node);
            for child in node.children.iter().filter(|_| !is_split) {
                self.add_top(child, None, false);
            }
        }
        let parents = self.store.counts.keys().filter_map(|(_, under)| *under);
        let repeated =
            parents.filter(|&row| self.names.get(row).is_some_and(|name| name.is_repeated));
        self.store.not_containers = repeated.collect();
        mem::take(&mut self.store)
    }
}

fn under(container: &Open) -> Option<usize> {
    (container.container == Some(Container::Likely)).then(|| container.node.event.key())
}

/// Whether a span is a `main`, or calls one span again and again, perhaps through a single child.
fn looks_like_loop(node: &Node) -> bool {
    let longest = node.children.iter().max_by_key(|child| child.duration_ns());
    let Some(longest) = longest else { return false };
    let alike = node.children.iter().filter(|child| child.event.key() == longest.event.key());
    node.event.name() == "main"
        || alike.count() as u64 >= REPEATED_CALLS
        || !node.merged().is_empty()
        || longest.fields.is_empty()
            && longest.duration_ns() >= node.duration_ns() / 10 * 9
            && looks_like_loop(longest)
}

#[inline]
fn add_child(parent: Handle, mut child: Rc<Node>, all: &mut OpenNodes) {
    let Some(open) = all.get_mut(parent) else { return };
    open.calls += 1;
    let max_height = if open.depth < LEVELS { 2 * LEVELS + 1 } else { LEVELS };
    let node = open.node();
    node.facts.inner += 1 + child.facts.inner;
    node.facts.partial |= child.facts.partial;
    node.facts.is_on_thread |= child.facts.is_on_thread && !child.facts.is_spawned;
    node.facts.active_ns = node.facts.active_ns.max(child.facts.active_ns);
    // A longer one of its name has been merged already.
    let is_minor = |sum: &Merged| {
        sum.event.key() == child.event.key() && child.duration_ns() <= sum.longest_ns
    };
    if let Some(rare) = child.rare.as_ref().filter(|_| child.is_candidate()) {
        node.add_candidates(&rare.candidates);
    } else if child.outcome == Outcome::Done && node.merged().iter().any(is_minor) {
        node.merge(&child);
        return all.pool.give(child);
    }
    if child.facts.height >= max_height {
        child = child.skip_level().unwrap_or(child);
    }
    node.facts.height = node.facts.height.max(child.facts.height + 1);
    node.facts.children_weight += child.weight();
    node.children.push(child);
    all.weigh(parent);
}

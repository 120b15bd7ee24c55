//! Puts native frames under the spans, short enough to read in a flame graph.

use std::cmp::Reverse;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::samples::{Spot, Time};
use super::stacks::{Numbered, Seen, Stacks, TOO_MANY, blocked_frame};
use super::{CallTree, MAX_NODES, Node, NodeKind};
use crate::native::{Folded, fold, is_runtime, runs_task, short_name};

const RUNTIME: &str = "(runtime)";

impl CallTree<'_> {
    /// Takes the nodes, with those of the native frames added. Their self times are `time`.
    pub fn take_flame_graph(&mut self, time: Time) -> Vec<Node> {
        if self.samples.is_empty() && time == Time::Wall {
            return std::mem::take(&mut self.nodes);
        }
        let mut shares = self.shares();
        shares.retain(|share| share.ns(time) > 0);
        // If there is no room for all, the narrowest lose their frames.
        shares.sort_by_key(|share| Reverse(share.ns(time)));
        let mut nodes = std::mem::take(&mut self.nodes);
        nodes.iter_mut().for_each(|node| node.self_ns = 0);

        let mut names = Names::new(&self.samples.stacks);
        let mut children = FxHashMap::default();
        for share in shares {
            let mut node = share.spot.node;
            if let Some(seen) = &share.spot.seen {
                let is_blocked = seen.is_blocked();
                for mut name in names.of(&share.spot, seen) {
                    let is_full = children.len() >= MAX_NODES
                        && !children.contains_key(&(node, name, is_blocked));
                    if is_full {
                        name = names.texts.number(&TOO_MANY.into());
                    }
                    node = *children.entry((node, name, is_blocked)).or_insert_with(|| {
                        let name = Rc::clone(&names.texts.values[name]);
                        let kind = NodeKind::Native { name, is_blocked };
                        nodes.push(Node { kind, parent: Some(node), self_ns: 0 });
                        nodes.len() - 1
                    });
                    if is_full {
                        self.samples.is_truncated = true;
                        break;
                    }
                }
            }
            nodes[node].self_ns = nodes[node].self_ns.saturating_add(share.ns(time));
        }
        nodes
    }
}

/// What is worked out once for each distinct frame.
struct FrameInfo {
    name: usize,
    is_runtime: bool,
    runs_task: bool,
}

struct Names<'a> {
    stacks: &'a Stacks,
    texts: Numbered<Rc<str>>,
    frames: Vec<FrameInfo>,
}

impl<'a> Names<'a> {
    fn new(stacks: &'a Stacks) -> Self {
        let mut texts = Numbered::default();
        let frames = Vec::from_iter(stacks.frames().iter().map(|frame| FrameInfo {
            name: texts.number(&short_name(frame).into()),
            is_runtime: is_runtime(frame),
            runs_task: runs_task(frame),
        }));
        Self { stacks, texts, frames }
    }

    /// The names to draw for a stack, outermost first.
    fn of(&mut self, spot: &Spot, seen: &Seen) -> Vec<usize> {
        let (mut indexes, mut missing) = (self.stacks.frames_of(seen), seen.missing);
        // What is outside the task that is being polled only runs the executor, so it is no loss
        // if some of that is missing.
        let runner = indexes.iter().position(|&index| self.frames[index].runs_task);
        if let Some(runner) = runner.filter(|_| spot.is_polled) {
            indexes.truncate(runner + 1);
            missing = None;
        }
        if missing.is_none()
            && let Some(outermost) = indexes.iter().rposition(|&at| !self.frames[at].is_runtime)
        {
            indexes.truncate(outermost + 1);
        }

        let frames = Vec::from_iter(indexes.iter().map(|&index| &*self.stacks.frames()[index]));
        let mut names = Vec::from_iter(missing.map(|text| self.texts.number(&text.into())));
        for line in fold(&frames).into_iter().rev() {
            let Folded::Frame(at) = line else {
                names.push(self.texts.number(&RUNTIME.into()));
                continue;
            };
            // A closure has the short name of its function, which would look like recursion.
            let name = self.frames[indexes[at]].name;
            let is_closure = names.last() == Some(&name)
                && frames.get(at + 1).is_some_and(|outer| outer.function != frames[at].function);
            names.extend((!is_closure).then_some(name));
        }
        let call = self.stacks.call_of(seen).map(blocked_frame);
        names.extend(call.map(|text| self.texts.number(&text.into())));
        names
    }
}

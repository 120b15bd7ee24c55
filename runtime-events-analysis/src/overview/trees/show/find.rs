//! Finds the spans that a finding is about.

use std::collections::VecDeque;

use super::{Forest, Worth};
use crate::explain::{CauseKind, Finding, Remark, RemarkKind};
use crate::overview::trees::gather::{CLIENT, call_id};
use crate::overview::trees::node::Node;
use crate::spans::Outcome;

/// Calls between services could lead in a circle.
pub const MAX_SERVICES: usize = 8;
/// How many spans are searched for each step of a path.
const MAX_VISITS: usize = 1 << 14;

/// A span in a tree, and the span inside it that is to blame.
#[derive(Clone)]
pub struct Spot {
    pub tree: usize,
    pub process: usize,
    pub begin_ns: u64,
    pub duration_ns: u64,
    /// The ids of the spans from the top down to the culprit.
    pub(super) path: Vec<u64>,
    /// The index in `path` of the span itself.
    pub(super) instance: usize,
    pub(super) blame: Blame,
}

impl Spot {
    pub fn is_top(&self) -> bool {
        self.instance == 0
    }
}

/// Which row stands for the last span of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    Span,
    LongestWait,
    /// The wait that has not ended.
    LastWait,
    /// The sum of its siblings.
    Calls,
}

/// The spans from `node` down to the outermost that matches.
fn path_to<'a>(node: &'a Node, matches: &impl Fn(&Node) -> bool) -> Option<Vec<&'a Node>> {
    if matches(node) {
        return Some(vec![node]);
    }
    let mut path = node.children.iter().find_map(|child| path_to(child, matches))?;
    path.insert(0, node);
    Some(path)
}

/// Extends `path` through the children that ended as its last span did, the latest of each level.
pub fn follow_outcome(path: &mut Vec<&Node>) {
    while let Some(last) = path.last().filter(|last| last.outcome != Outcome::Done) {
        let alike = last.children.iter().filter(|child| child.outcome == last.outcome);
        let rank = |child: &Node| {
            (child.facts.is_on_thread, !child.facts.is_spawned, child.facts.begin_ns)
        };
        let Some(child) = alike.max_by_key(|child| rank(child)) else { return };
        path.push(child);
    }
}

impl Forest {
    /// The request that served a call.
    pub(super) fn remote<'a>(&'a self, call: &'a Node) -> Option<&'a Node> {
        let kept = || Some(&self.entries[*self.served.get(&call_id(call, CLIENT)?)?].node);
        call.remote().or_else(kept).map(|request| &**request)
    }

    /// Prefers a top's tree to a span that was kept by itself.
    fn find(&self, matches: impl Fn(&Node) -> bool) -> Option<(usize, Vec<&Node>)> {
        [false, true].into_iter().find_map(|is_inner| {
            let whole =
                self.entries.iter().enumerate().filter(|(_, entry)| entry.worth != Worth::Head);
            let trees = whole.filter(|(_, entry)| (entry.worth == Worth::Inner) == is_inner);
            let found =
                trees.filter_map(|(tree, entry)| Some((tree, path_to(&entry.node, &matches)?)));
            found.min_by_key(|(_, path)| path.len())
        })
    }

    pub(super) fn spot(tree: usize, path: &[&Node], instance: usize, blame: Blame) -> Spot {
        let node = path[instance];
        let (process, begin_ns) = (node.thread.process, node.facts.begin_ns);
        let path = path.iter().map(|node| node.facts.id).collect();
        Spot { tree, process, begin_ns, duration_ns: node.duration_ns(), path, instance, blame }
    }

    fn spot_by_outcome(&self, matches: impl Fn(&Node) -> bool) -> Option<Spot> {
        let (tree, mut path) = self.find(matches)?;
        let instance = path.len() - 1;
        follow_outcome(&mut path);
        Some(Self::spot(tree, &path, instance, Blame::LastWait))
    }

    pub fn of_finding(&self, finding: &Finding) -> Option<Spot> {
        let wanted = &finding.instance;
        let is_instance = |node: &Node| {
            (node.facts.begin_ns, node.thread.pid) == (wanted.begin_ns, wanted.pid)
                && node.duration_ns() == wanted.duration_ns
                && node.event.name() == finding.event
        };
        let (tree, mut path) = self
            .find(|node| is_instance(node) && node.facts.is_kept == wanted.kept)
            .or_else(|| self.find(is_instance))?;
        let instance = path.len() - 1;
        let mut is_reached = true;
        for step in finding.path.iter().skip(1) {
            let below = self.nearest(path[path.len() - 1], &step.label.name, step.longest_ns);
            is_reached = !below.is_empty();
            path.extend(below);
        }
        let blame = match finding.cause.kind {
            _ if !is_reached => Blame::Span,
            CauseKind::Waiting | CauseKind::Runnable | CauseKind::Hog | CauseKind::Unspanned => {
                Blame::LongestWait
            }
            CauseKind::Calls => Blame::Calls,
            _ => Blame::Span,
        };
        Some(Self::spot(tree, &path, instance, blame))
    }

    /// The path to the span below `outer` that has this label and took `ns`. If none did, the path
    /// to the longest of the nearest level that has the label.
    fn nearest<'a>(&'a self, outer: &'a Node, label: &str, ns: u64) -> Vec<&'a Node> {
        // Each is a span, its parent's index and its depth.
        let (mut seen, mut queue) = (vec![(outer, 0, 0)], VecDeque::from([0]));
        while let Some(index) = queue.pop_front().filter(|_| seen.len() < MAX_VISITS) {
            let (node, _, depth) = seen[index];
            for child in node.children.iter().map(|child| &**child).chain(self.remote(node)) {
                queue.push_back(seen.len());
                seen.push((child, index, depth + 1));
            }
        }
        let named = (1..seen.len()).filter(|&index| seen[index].0.event.label() == label);
        let best = named.min_by_key(|&index| {
            let (node, _, depth) = seen[index];
            (node.duration_ns() != ns, depth, !node.duration_ns())
        });
        let up = std::iter::successors(best, |&index| Some(seen[index].1).filter(|&up| up > 0));
        let mut path = Vec::from_iter(up.map(|index| seen[index].0));
        path.reverse();
        path
    }

    pub fn of_remark(&self, remark: &Remark) -> Option<Spot> {
        let is_named =
            |node: &Node| node.event.name() == remark.name || node.event.label() == remark.name;
        let exact =
            self.spot_by_outcome(|node| node.duration_ns() == remark.duration_ns && is_named(node));
        // Such a remark gives the median of a kind, which is rounded.
        let is_near =
            |node: &Node| node.duration_ns().abs_diff(remark.duration_ns) <= remark.duration_ns / 8;
        let is_on_kind = remark.reason == RemarkKind::AlwaysSlow;
        exact.or_else(|| {
            is_on_kind.then(|| self.spot_by_outcome(|node| is_near(node) && is_named(node)))?
        })
    }

    /// An open span of a thread's stack. An async span is known by its instance.
    pub fn of_open_span(&self, pid: u32, span: &crate::stack::OpenSpan) -> Option<Spot> {
        self.spot_by_outcome(|node| {
            node.thread.pid == pid
                && !node.facts.is_kept
                && node.facts.instance == span.instance
                && (span.instance.is_some() || node.facts.begin_ns == span.begin_ns)
                && node.event.name() == span.name
        })
    }

    /// The innermost span of this name that was open at a panic, and did not end well.
    pub fn of_panic(&self, pid: u32, time_ns: u64, name: &str) -> Option<Spot> {
        self.spot_by_outcome(|node| {
            node.thread.pid == pid
                && matches!(node.outcome, Outcome::Panicked | Outcome::Unfinished)
                && node.facts.begin_ns <= time_ns
                && (time_ns <= node.facts.end_ns)
                && (node.outcome == Outcome::Panicked || node.facts.is_on_thread)
                && node.event.name() == name
        })
    }
}

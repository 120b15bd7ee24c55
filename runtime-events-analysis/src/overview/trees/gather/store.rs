//! Keeps the trees that the page may show, in bounded memory.

use std::cmp::Reverse;
use std::rc::Rc;

use runtime_events::tools::SpanKey;
use rustc_hash::{FxHashMap, FxHashSet};

use super::ranked::Ranked;
use crate::collections::ByKey;
use crate::overview::trees::node::{Node, Pool};
use crate::spans::{Outcome, Picked, SpanEvent};

/// 2^64 divided by the golden ratio. The largest multiples of it are spread evenly.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
/// Past this weight of all candidates, the shorter ones are shrunk.
const CANDIDATES_WEIGHT: usize = 100_000;
const SHRUNK_WEIGHT: usize = 48;
/// Past this weight of the samples of all operations, each keeps one tree, and new ones none.
const OPERATIONS_WEIGHT: usize = 100_000;

#[derive(Clone)]
pub struct Held {
    pub node: Rc<Node>,
    /// False for a span that is held only because a finding may be about it.
    pub is_top: bool,
    /// The row of its parent, if it is a top only because that is likely to be a container.
    pub under: Option<usize>,
}

/// The trees of one program, span and route that have ended.
#[derive(Default)]
pub struct Operation {
    pub count: u64,
    pub longest_ns: u64,
    pub sample: Ranked<4096, 8>,
}

#[derive(Default)]
pub struct Store {
    /// The spans that `explain` has kept, and the trees that they are in.
    pub candidates: Vec<Held>,
    /// What was left of them after the last sweep, and what has been added since.
    candidates_weight: (usize, usize),
    pub operations: ByKey<Operation>,
    operations_weight: usize,
    pub sample: Ranked<30_000, 20_000>,
    /// A larger sample, of [heads](Node::head).
    pub heads: Ranked<40_000, 25_000>,
    spare_heads: Vec<Rc<Node>>,
    pub slowest: Ranked<10_000, 200>,
    pub failed: Ranked<10_000, 1000>,
    pub unfinished: Ranked<20_000, 4000>,
    pub containers: Ranked<10_000, 1000>,
    pub incidents: Ranked<30_000, 4000>,
    pub incidents_read: u64,
    /// The ids of the incidents of which the rings had every record.
    pub whole_in_rings: FxHashSet<u64>,
    /// By row and by [`Held::under`], how many trees there were.
    pub counts: FxHashMap<(usize, Option<usize>), (SpanEvent, u64)>,
    /// The ids of the tops that have turned out to be containers.
    pub demoted: FxHashSet<u64>,
    /// The rows that have turned out to be no containers.
    pub not_containers: FxHashSet<usize>,
    /// With `--where`, the other trees serve only as typical ones.
    pub picked: Option<Picked>,
    serial: u64,
}

impl Store {
    pub fn is_picked(&self, node: &Node) -> bool {
        let key = SpanKey::of_span(node.thread.tid, node.facts.begin_ns, node.facts.instance);
        self.picked.as_ref().is_none_or(|picked| picked.has_key(node.thread.process, key))
    }

    pub fn add_top(&mut self, node: &Rc<Node>, under: Option<usize>) {
        if !self.is_picked(node) {
            if let Some(purpose) = node.facts.purpose.filter(|_| node.outcome.is_measured()) {
                let held = || Held { node: Rc::clone(node), is_top: false, under };
                self.add_to_operation(purpose.operation, node, held);
            }
            return;
        }
        let held = || Held { node: Rc::clone(node), is_top: true, under };
        let key = (node.event.key(), under);
        self.counts.entry(key).or_insert_with(|| (node.event.clone(), 0)).1 += 1;
        self.serial += 1;
        let (rank, ns) = (self.serial.wrapping_mul(GOLDEN), node.duration_ns());
        self.sample.offer(rank, held);
        let head = |spare| Held { node: node.head(spare), is_top: true, under };
        self.heads.offer_reusing(rank, &mut self.spare_heads, head);
        if node.is_candidate() {
            self.add_candidate(held());
        }
        match node.outcome {
            Outcome::Unfinished => self.unfinished.offer(urgency(node), held),
            Outcome::Lost => {}
            // The last panic may be the one that ended the process.
            Outcome::Panicked => self.failed.offer(1 << 63 | self.serial, held),
            Outcome::Failed => self.failed.offer(rank >> 1, held),
            _ => {}
        }
        if node.outcome.is_measured() {
            self.slowest.offer(ns, held);
            if let Some(purpose) = node.facts.purpose {
                self.add_to_operation(purpose.operation, node, held);
            }
        }
    }

    #[inline]
    fn add_to_operation(&mut self, key: usize, node: &Node, held: impl FnOnce() -> Held) {
        let operation = self.operations.get_or_insert_with(key, Operation::default);
        operation.count += 1;
        operation.longest_ns = operation.longest_ns.max(node.duration_ns());
        if node.facts.partial || self.operations_weight > 2 * OPERATIONS_WEIGHT {
            return;
        }
        let before = operation.sample.weight();
        operation.sample.offer(operation.count.wrapping_mul(GOLDEN), held);
        if operation.sample.weight() > before && self.operations_weight > OPERATIONS_WEIGHT {
            operation.sample.trim(0, 1);
        }
        self.operations_weight = self.operations_weight + operation.sample.weight() - before;
    }

    /// A finding may be about a container, such as the task around a request. It then needs a
    /// typical one too.
    pub fn add_container(&mut self, node: &Rc<Node>) {
        let held = || Held { node: Rc::clone(node), is_top: false, under: None };
        match node.facts.purpose {
            Some(purpose) if node.outcome == Outcome::Done => {
                self.add_to_operation(purpose.operation, node, held)
            }
            _ if node.outcome != Outcome::Done && self.is_picked(node) => {
                self.containers.offer(urgency(node), held)
            }
            _ => {}
        }
    }

    pub fn add_incident(&mut self, node: Rc<Node>, is_whole_in_rings: bool) {
        let held = Held { node, is_top: true, under: None };
        self.incidents_read += 1;
        if held.node.is_candidate() {
            self.add_candidate(held.clone());
        }
        self.incidents.offer(held.node.duration_ns(), || {
            self.whole_in_rings.extend(is_whole_in_rings.then_some(held.node.facts.id));
            held
        });
    }

    pub fn add_candidate(&mut self, held: Held) {
        let (left, added) = &mut self.candidates_weight;
        *added += held.node.weight();
        self.candidates.push(held);
        if *added > (*left).max(CANDIDATES_WEIGHT / 8) {
            self.sweep_candidates();
        }
    }

    /// Leaves them sorted, the longest first.
    #[cold]
    pub fn sweep_candidates(&mut self) {
        // In a deep recursion, thousands of inner spans are around the same candidate.
        self.candidates.retain(|Held { node, is_top, .. }| match is_top {
            true => node.is_candidate(),
            false => node.is_candidate_itself(),
        });
        self.candidates.sort_by_key(|held| Reverse(held.node.duration_ns()));
        let (mut weight, mut pool) = (0, Pool::default());
        for Held { node, .. } in &mut self.candidates {
            if weight > CANDIDATES_WEIGHT && node.weight() > 2 * SHRUNK_WEIGHT {
                Rc::make_mut(node).shrink(SHRUNK_WEIGHT, &[], &mut pool);
            }
            weight += node.weight();
        }
        self.candidates_weight = (weight, 0);
    }
}

/// A span that a thread is in may have crashed, so it comes before those that wait.
fn urgency(node: &Node) -> u64 {
    u64::from(node.facts.is_on_thread) << 63 | node.duration_ns() >> 1
}

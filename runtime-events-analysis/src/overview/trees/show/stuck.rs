//! Finds the unfinished trees that are stuck.
//!
//! An age alone proves nothing: a `main`, an accept loop and an idle worker stay open for ever. So a
//! tree counts only if others of its kind have ended, all far sooner, if it has fallen silent, and if
//! it is a request or nothing in it looks like a wait for work.

use std::cmp::Reverse;

use super::Forest;
use super::find::{Blame, Spot, follow_outcome};
use crate::collections::DenseMap;
use crate::overview::trees::node::Node;
use crate::spans::Outcome;

const LEAST_AGE_NS: u64 = 1_000_000_000;
/// How many of its kind must have ended, and how many times their longest duration it must have lasted.
const LEAST_ENDED: u64 = 5;
const LEAST_FACTOR: u64 = 4;
/// The starts of the words that name a wait for work, or a span that lasts until a peer leaves.
const IDLE_WORDS: [&str; 22] = [
    "accept", "await", "conn", "consum", "dequeue", "idle", "keep", "listen", "loop", "next",
    "park", "poll", "pop", "read", "receiv", "recv", "session", "sleep", "subscri", "take", "wait",
    "watch",
];

/// The oldest of the trees of one kind that are stuck in the same place.
pub struct Stuck {
    pub spot: Spot,
    pub pid: u32,
    /// The labels of the open spans, outermost first.
    pub path: Vec<String>,
    /// The thread that is inside the last of them, if that is not suspended.
    pub tid: Option<u32>,
    /// How long nothing has been recorded in it.
    pub silent_ns: u64,
    /// How many of its kind have ended, and the longest that one took.
    pub ended: u64,
    pub longest_ns: u64,
    /// How many more are stuck there, of those that were kept.
    pub others: u64,
}

fn may_wait_for_work(node: &Node) -> bool {
    let name = node.event.name().to_lowercase();
    let mut words = name.split(|c: char| !c.is_alphabetic());
    name != "sync.wait" && words.any(|word| IDLE_WORDS.iter().any(|idle| word.starts_with(idle)))
}

impl Forest {
    /// The oldest first.
    pub fn stuck(&self) -> Vec<Stuck> {
        let mut all =
            Vec::from_iter((0..self.entries.len()).filter_map(|tree| self.as_stuck(tree)));
        all.sort_by_key(|(_, stuck)| Reverse(stuck.spot.duration_ns));
        let mut places = DenseMap::default();
        for (operation, stuck) in all {
            let place = places.entry((stuck.pid, operation, stuck.path.clone()));
            place.and_modify(|oldest: &mut Stuck| oldest.others += 1).or_insert(stuck);
        }
        places.into_values().collect()
    }

    fn as_stuck(&self, tree: usize) -> Option<(usize, Stuck)> {
        let top = &*self.entries[tree].node;
        if top.outcome != Outcome::Unfinished || !self.is_counted(tree) {
            return None;
        }
        let (purpose, age_ns) = (top.facts.purpose?, top.duration_ns());
        let (ended, longest_ns) = *self.ended.get(purpose.operation)?;
        let silent_ns = top.facts.end_ns.saturating_sub(top.facts.active_ns);
        let mut path = vec![top];
        follow_outcome(&mut path);
        // A task or a lock's wait does not say what it is for.
        let is_work = || {
            !path.iter().any(|node| may_wait_for_work(node))
                && path.iter().any(|node| !node.is_task() && node.event.name() != "sync.wait")
        };
        let is_overdue = age_ns >= LEAST_AGE_NS.max(longest_ns.saturating_mul(LEAST_FACTOR));
        if ended < LEAST_ENDED
            || !is_overdue
            || silent_ns < age_ns / 2
            || !(purpose.is_request || is_work())
        {
            return None;
        }
        let last = path[path.len() - 1];
        let stuck = Stuck {
            spot: Self::spot(tree, &path, 0, Blame::LastWait),
            pid: top.thread.pid,
            path: path.iter().map(|node| node.event.label().into()).collect(),
            tid: last.facts.is_on_thread.then_some(last.thread.tid),
            silent_ns,
            ended,
            longest_ns,
            others: 0,
        };
        Some((purpose.operation, stuck))
    }
}

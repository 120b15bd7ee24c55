//! Makes a tree smaller. The least telling children are merged by name, and the longest path stays.

use std::cmp::Reverse;
use std::mem;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::node::{Merged, Node, Pool};
use crate::spans::Outcome;

/// Past this many names, further children that are dropped are only counted.
const MAX_MERGED: usize = 32;

impl Node {
    /// Adds a child to the sum of its name.
    #[inline]
    pub fn merge(&mut self, child: &Self) {
        let (merged, begin_ns) = (&mut self.rare().merged, child.facts.begin_ns);
        let has_room = merged.len() < MAX_MERGED;
        match merged.iter_mut().find(|sum| sum.event.key() == child.event.key()) {
            Some(sum) => {
                sum.calls += 1;
                sum.longest_ns = sum.longest_ns.max(child.duration_ns());
                sum.ns = sum.ns.saturating_add(child.duration_ns());
                sum.begin_ns = sum.begin_ns.min(begin_ns);
            }
            None if has_room => {
                let (event, ns) = (child.event.clone(), child.duration_ns());
                merged.push(Merged { event, begin_ns, calls: 1, ns, longest_ns: ns });
            }
            None => {}
        }
    }

    /// Brings the weight down to about `budget`. The spans with the ids in `wanted` stay, if their
    /// parents do.
    #[cold]
    pub fn shrink(&mut self, budget: usize, wanted: &[u64], pool: &mut Pool) {
        self.shrink_own(if self.children.is_empty() { budget } else { budget / 3 });
        let mut children = mem::take(&mut self.children);
        children.sort_by_key(|child| Reverse(child.duration_ns()));
        let mut names = FxHashSet::default();
        let mut ranked = Vec::from_iter(children.into_iter().map(|child| {
            let rank = match names.insert(child.event.key()) {
                _ if wanted.contains(&child.facts.id) => Rank::Wanted,
                // The cause of a finding is in the longest child of some name.
                true => Rank::LongestOfName,
                false if child.is_candidate() => Rank::Candidate,
                false if child.outcome != Outcome::Done => Rank::Unusual,
                false => Rank::Ordinary,
            };
            (rank, child)
        }));
        ranked.sort_by_key(|(rank, _)| *rank);

        let mut room = budget.saturating_sub(self.own_weight());
        self.facts.children_weight = 0;
        let mut names_left = names.len();
        for (rank, mut child) in ranked {
            let is_needed = rank == Rank::Wanted || self.children.is_empty();
            if is_needed || rank == Rank::LongestOfName && room > 0 {
                names_left = names_left.saturating_sub(1);
                let share = room - (room / 4).max(names_left.min(room / 2));
                if child.weight() > share {
                    Rc::make_mut(&mut child).shrink(share, wanted, pool);
                }
            } else if child.weight() > room {
                self.merge(&child);
                pool.give(child);
                continue;
            }
            room = room.saturating_sub(child.weight());
            self.facts.children_weight += child.weight();
            self.children.push(child);
        }
    }

    /// Keeps the first and the last events, and the longest polls and suspensions.
    fn shrink_own(&mut self, budget: usize) {
        self.keep_longest(budget.max(4));
        while self.own_weight() > budget && !self.events.is_empty() {
            let count = self.events.len();
            self.events.drain(count / 4..count - count / 4);
            self.events.shrink_to_fit();
            self.pack();
        }
    }

    /// Keeps `count` polls, and a quarter as many suspensions.
    #[cold]
    pub fn keep_longest(&mut self, count: usize) {
        self.polls.sort_unstable_by_key(|&(_, ns)| Reverse(ns));
        self.polls.truncate(count);
        self.suspensions.sort_by_key(|gap| Reverse(gap.end_ns - gap.begin_ns));
        self.suspensions.truncate(count / 4);
    }

    /// Takes a child's longest child in its place, which makes a deep recursion one level shorter.
    #[cold]
    pub fn skip_level(&self) -> Option<Rc<Self>> {
        let rank = |child: &&Rc<Self>| (child.outcome == Outcome::Unfinished, child.duration_ns());
        self.children.iter().max_by_key(rank).cloned()
    }

    /// Only the span with its fields, for a search. Where those do not say what the tree is for,
    /// its longest child stays too.
    /// It takes the memory of `spare`, an earlier head, since a long input makes very many.
    pub fn head(&self, spare: Option<Rc<Self>>) -> Rc<Self> {
        let mut shared = spare.unwrap_or_else(|| Rc::new(Self::new(&self.event, &self.thread)));
        let head = Rc::make_mut(&mut shared);
        (head.event, head.thread) = (self.event.clone(), Rc::clone(&self.thread));
        head.fields.clear();
        head.bytes.clear();
        let spare_child = head.children.pop();
        (head.outcome, head.facts) = (self.outcome, self.facts);
        for mark in &self.fields {
            head.add_fields(&mark.event, self.bytes_of(mark), mark.is_cut);
        }
        let child = self.children.iter().filter(|child| !child.fields.is_empty());
        let child = child.max_by_key(|child| child.duration_ns());
        let child = child.filter(|_| self.fields.is_empty() || self.is_task());
        head.children.extend(child.map(|child| child.head(spare_child)));
        head.facts.children_weight = head.children.iter().map(|child| child.weight()).sum();
        shared
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Wanted,
    LongestOfName,
    Candidate,
    Unusual,
    Ordinary,
}

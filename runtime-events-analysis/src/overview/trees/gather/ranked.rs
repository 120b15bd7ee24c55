//! The trees of the highest rank that fit in a budget.

use std::cmp::Reverse;
use std::rc::Rc;

use super::store::Held;
use crate::overview::trees::node::Node;

/// Limits the sum of the trees' weights, and their number. Up to twice as much is held for a while.
#[derive(Default)]
pub struct Ranked<const WEIGHT: usize, const COUNT: usize> {
    entries: Vec<(u64, Held)>,
    weight: usize,
    /// The highest rank that was dropped. Taking a lower one would make a sample uneven.
    floor: Option<u64>,
}

impl<const WEIGHT: usize, const COUNT: usize> Ranked<WEIGHT, COUNT> {
    #[inline]
    pub fn offer(&mut self, rank: u64, make: impl FnOnce() -> Held) {
        self.offer_reusing(rank, &mut Vec::new(), |_| make());
    }

    /// The nodes that are dropped go to `spare`, from which `make` can take one.
    #[inline]
    pub fn offer_reusing(
        &mut self,
        rank: u64,
        spare: &mut Vec<Rc<Node>>,
        make: impl FnOnce(Option<Rc<Node>>) -> Held,
    ) {
        if Some(rank) > self.floor {
            let held = make(spare.pop());
            self.weight += held.node.weight();
            self.entries.push((rank, held));
            if self.weight > 2 * WEIGHT || self.entries.len() > 2 * COUNT {
                *spare = self.trim(WEIGHT, COUNT);
            }
        }
    }

    /// Always keeps the first. Returns the nodes that it drops.
    #[cold]
    pub fn trim(&mut self, max_weight: usize, max_count: usize) -> Vec<Rc<Node>> {
        self.entries.sort_by_key(|(rank, _)| Reverse(*rank));
        self.weight = 0;
        let mut count = 0;
        for (rank, held) in &self.entries {
            if count >= max_count || count > 0 && self.weight + held.node.weight() > max_weight {
                self.floor = Some(*rank);
                break;
            }
            (count, self.weight) = (count + 1, self.weight + held.node.weight());
        }
        self.entries.drain(count..).map(|(_, held)| held.node).collect()
    }

    #[inline]
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The highest rank first.
    pub fn take(&mut self) -> impl Iterator<Item = Held> + use<WEIGHT, COUNT> {
        self.entries.sort_by_key(|(rank, _)| Reverse(*rank));
        std::mem::take(self).entries.into_iter().map(|(_, held)| held)
    }
}

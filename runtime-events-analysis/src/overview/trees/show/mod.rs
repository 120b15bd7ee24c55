//! The trees that were kept, in the order in which the page wants them.

mod draw;
mod find;
mod stuck;
mod waits;

use std::collections::HashMap;
use std::iter::successors;
use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use self::draw::{Detail, Drawer, Row, RowKind, Tree, fields_of};
pub use self::find::Spot;
pub use self::stuck::Stuck;
use super::gather::{Held, SERVER, Store, call_id};
use super::node::Node;
use crate::Explain;
use crate::collections::ByKey;
use crate::spans::Outcome;

/// Why a tree was kept. A tree that has several reasons has the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worth {
    Incident,
    Slow,
    Failed,
    Unfinished,
    /// It is part of an even sample.
    Sampled,
    /// It is part of a larger sample, of which only the first rows were kept.
    Head,
    /// It is one of a few of its kind, of which one may be typical.
    OfKind,
    /// It is not the top of a tree, but a finding may be about it.
    Inner,
}

struct Entry {
    node: Rc<Node>,
    worth: Worth,
    /// Whether the history has kept it too.
    is_incident: bool,
}

/// A tree is identified by its index.
pub struct Forest {
    explain: Explain,
    entries: Vec<Entry>,
    /// How many trees were read.
    pub read: u64,
    /// How many incidents there was no room for.
    pub incidents_dropped: u64,
    /// By label, how many instances were tops.
    tops: HashMap<String, u64>,
    /// By operation, how many trees ended, and the longest duration.
    ended: ByKey<(u64, u64)>,
    /// By operation, an even sample of its trees, the shortest first.
    samples: ByKey<Vec<usize>>,
    /// By the id of the call that they served, the slow requests. A call from the history, or from
    /// a host whose clock is behind, has not met its request while they were read.
    served: FxHashMap<u64, usize>,
}

impl Forest {
    pub(super) fn new(explain: Explain, mut store: Store) -> Self {
        let (entries, tops, ended, samples, served) = Default::default();
        let incidents_dropped = store.incidents_read;
        let mut forest =
            Self { explain, entries, read: 0, incidents_dropped, tops, ended, samples, served };
        let (demoted, not_containers) = (store.demoted.clone(), store.not_containers.clone());
        let is_under_top =
            |under: Option<usize>| under.is_some_and(|row| not_containers.contains(&row));
        for (&(_, under), (row, count)) in &store.counts {
            if !is_under_top(under) {
                *forest.tops.entry(row.label().into()).or_default() += count;
                forest.read += count;
            }
        }
        let is_top = |held: &Held| {
            held.is_top && !is_under_top(held.under) && !demoted.contains(&held.node.facts.id)
        };
        let mut by_id = FxHashMap::<u64, usize>::default();
        let mut add = |entries: &mut Vec<Entry>, held: Held, worth| {
            let worth = if is_top(&held) { worth } else { Worth::Inner };
            let index = *by_id.entry(held.node.facts.id).or_insert(entries.len());
            match entries.get_mut(index) {
                // One copy may have been shrunk.
                Some(known) if held.node.weight() > known.node.weight() => known.node = held.node,
                Some(_) => {}
                None => entries.push(Entry { node: held.node, worth, is_incident: false }),
            }
            index
        };

        store.sweep_candidates();
        let (slow, inner): (Vec<_>, Vec<_>) = store.candidates.drain(..).partition(is_top);
        let entries = &mut forest.entries;
        store.incidents.take().for_each(|held| _ = add(entries, held, Worth::Incident));
        store.slowest.take().for_each(|held| _ = add(entries, held, Worth::Slow));
        slow.into_iter().for_each(|held| _ = add(entries, held, Worth::Slow));
        store.failed.take().for_each(|held| _ = add(entries, held, Worth::Failed));
        store.unfinished.take().for_each(|held| _ = add(entries, held, Worth::Unfinished));
        let mut even =
            Vec::from_iter(store.sample.take().map(|held| add(entries, held, Worth::Sampled)));
        store.operations.extract_if(|key, operation| {
            forest.ended.get_or_insert_with(key, || (operation.count, operation.longest_ns));
            even.extend(operation.sample.take().map(|held| add(entries, held, Worth::OfKind)));
            false
        });
        for held in store.heads.take() {
            let index = add(entries, held, Worth::Head);
            if entries[index].worth == Worth::OfKind {
                entries[index].worth = Worth::Head;
            }
        }
        inner
            .into_iter()
            .chain(store.containers.take())
            .for_each(|held| _ = add(entries, held, Worth::Inner));

        forest.incidents_dropped -=
            entries.iter().filter(|entry| entry.node.facts.is_kept).count() as u64;
        forest.sort_samples(even);
        forest.match_incidents(&store);
        for (index, entry) in forest.entries.iter().enumerate().rev() {
            if matches!(entry.worth, Worth::Incident | Worth::Slow | Worth::Failed) {
                forest.served.extend(call_id(&entry.node, SERVER).map(|id| (id, index)));
            }
        }
        forest
    }

    /// Containers, and the trees that `--where` has not picked, may be typical ones too.
    fn sort_samples(&mut self, mut even: Vec<usize>) {
        even.sort_unstable_by_key(|&index| (self.entries[index].node.duration_ns(), index));
        even.dedup();
        for index in even {
            let node = &self.entries[index].node;
            let is_ordinary = node.outcome == Outcome::Done && !node.facts.partial;
            if let Some(purpose) = node.facts.purpose.filter(|_| is_ordinary) {
                self.samples.get_or_insert_with(purpose.operation, Vec::new).push(index);
            }
        }
    }

    /// An incident that is also in a whole tree from the rings is shown only as that tree.
    fn match_incidents(&mut self, store: &Store) {
        let identity =
            |node: &Node| (node.thread.process, node.event.event_key(), node.facts.begin_ns);
        // By the identity of a step, its incidents, each with whether it is their first step.
        let mut incidents = FxHashMap::<_, Vec<(usize, bool)>>::default();
        for (index, Entry { node: first, .. }) in self.entries.iter().enumerate() {
            let first = Some(first).filter(|first| first.facts.is_kept);
            for (level, step) in successors(first, |step| step.children.first()).enumerate() {
                incidents.entry(identity(step)).or_default().push((index, level == 0));
            }
        }
        for index in (0..self.entries.len()).filter(|_| !incidents.is_empty()) {
            let Entry { node: top, worth, .. } = &self.entries[index];
            if top.facts.is_kept || matches!(worth, Worth::Head | Worth::Inner) {
                continue;
            }
            let mut pending = vec![Rc::clone(top)];
            while let Some(node) = pending.pop() {
                pending.extend(node.children.iter().cloned());
                for &(copy, is_first) in incidents.get(&identity(&node)).into_iter().flatten() {
                    // Its first steps may be containers, which are in no tree.
                    let is_whole = store.whole_in_rings.contains(&self.entries[copy].node.facts.id);
                    if is_whole || is_first && !node.facts.partial && node.outcome.is_measured() {
                        self.entries[copy].worth = Worth::Inner;
                        self.entries[index].worth = Worth::Incident;
                        self.entries[index].is_incident = true;
                    }
                }
            }
        }
    }

    /// The trees that were kept for this reason, the most important first.
    pub fn of_worth(&self, worth: Worth) -> impl Iterator<Item = usize> {
        (0..self.entries.len()).filter(move |&tree| self.entries[tree].worth == worth)
    }

    /// How many instances of a span were the top of a tree.
    pub fn tops_named(&self, label: &str) -> u64 {
        self.tops.get(label).copied().unwrap_or(0)
    }

    /// Whether a tree counts among those that were [read](Self::read).
    pub fn is_counted(&self, tree: usize) -> bool {
        self.entries[tree].worth != Worth::Inner && !self.entries[tree].node.facts.is_kept
    }

    /// Another tree of the same operation, which took about `ns`, or else about the median time.
    pub fn typical(&self, tree: usize, ns: Option<u64>) -> Option<usize> {
        let sample = self.samples.get(self.entries[tree].node.facts.purpose?.operation)?;
        let distance =
            |other: &usize| ns.map(|ns| self.entries[*other].node.duration_ns().abs_diff(ns));
        let typical = match ns {
            Some(_) => {
                sample.iter().copied().filter(|&other| other != tree).min_by_key(distance)?
            }
            None => sample[(sample.len() - 1) / 2],
        };
        (typical != tree).then_some(typical)
    }
}

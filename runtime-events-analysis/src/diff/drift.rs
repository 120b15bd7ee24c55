//! Whether the machine itself was slower in one run, judging by the spans that have no children.
//!
//! A change to the code may slow every span too. So drift excuses little, and never more than the
//! span's own durations vary, which on a quiet machine may be nothing.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::noise::{self, log};
use super::statistic::Statistic;
use super::summary::SpanFigures;

/// The most drift that is allowed for, as a logarithm: 35%.
const MAX_DRIFT: f64 = 0.3;
const MAX_WITNESSES: usize = 64;

/// The most frequent spans without children.
pub(super) struct Witnesses<'a>(Vec<Witness<'a>>);

struct Witness<'a> {
    runs: [&'a SpanFigures; 2],
    /// The span and all that it runs in. It says nothing of the machine to those, since it may be
    /// the cause of their change.
    family: FxHashSet<&'a str>,
}

impl<'a> Witnesses<'a> {
    /// `pairs` has each span's figures, before and after.
    pub fn among(pairs: &[[&'a SpanFigures; 2]]) -> Self {
        let parents_of = |span: &'a SpanFigures| span.parents.iter().map(|parent| &*parent.name);
        let by_name = FxHashMap::from_iter(pairs.iter().map(|&[_, new]| (&*new.name, new)));
        // A span still counts as childless if its only children are waits, such as for a lock.
        let children = pairs.iter().flatten().filter(|span| !span.follows_scheduler());
        let parents = FxHashSet::from_iter(children.flat_map(|&span| parents_of(span)));
        let is_leaf = |span: &SpanFigures| !parents.contains(&*span.name);
        let mut leaves = pairs.to_vec();
        leaves.retain(|[_, new]| is_leaf(new) && !new.follows_scheduler());
        leaves.sort_by_key(|[old, new]| Reverse(old.count.min(new.count)));
        let witnesses = leaves.into_iter().take(MAX_WITNESSES).map(|runs| {
            let (mut family, mut next) = (FxHashSet::default(), vec![&*runs[1].name]);
            while let Some(name) = next.pop() {
                if family.insert(name) {
                    next.extend(by_name.get(name).into_iter().flat_map(|&span| parents_of(span)));
                }
            }
            Witness { runs, family }
        });
        Self(witnesses.collect())
    }

    /// How much the witnesses rose from the run with the index `from` to the other.
    pub fn drift(&self, statistic: Statistic, from: usize) -> Drift<'_> {
        let rises = self.0.iter().filter_map(|witness| {
            let has_enough = |run: &SpanFigures| run.count >= statistic.instances_needed();
            let is_judged = statistic.is_time() && witness.runs.into_iter().all(has_enough);
            let rise = noise::rise(witness.runs[from], witness.runs[1 - from], statistic);
            Some((witness, rise.filter(|_| is_judged)?.measured))
        });
        Drift(rises.collect())
    }
}

pub(super) struct Drift<'a>(Vec<(&'a Witness<'a>, [f64; 2])>);

impl Drift<'_> {
    /// How much of each of a span's two [rises](noise::Rise::least) may be the machine's.
    pub fn allowance(&self, runs: [&SpanFigures; 2]) -> [f64; 2] {
        // A slower processor does not lengthen a wait.
        let is_alike = |witness: &Witness| is_waiting(witness.runs[0]) == is_waiting(runs[0]);
        let is_related = |witness: &Witness| witness.family.contains(&*runs[0].name);
        let others = self.0.iter().filter(|(witness, _)| is_alike(witness) && !is_related(witness));
        let most = runs.map(variation).into_iter().fold(0.0, f64::max).min(MAX_DRIFT);
        [0, 1].map(|measure| {
            let mut rises = Vec::from_iter(others.clone().map(|(_, rises)| rises[measure]));
            rises.sort_by(|a, b| b.total_cmp(a));
            // One other span that got slower is no evidence against this one.
            rises.get((rises.len() / 4).max(1)).map_or(0.0, |rise| rise.clamp(0.0, most))
        })
    }
}

fn is_waiting(span: &SpanFigures) -> bool {
    span.busy_ns.is_some_and(|busy_ns| busy_ns < span.total_ns / 2)
}

fn variation(span: &SpanFigures) -> f64 {
    let [fastest, slow] = [0.0, 0.9].map(|fraction| span.quantile(fraction).map_or(0.0, log));
    slow - fastest
}

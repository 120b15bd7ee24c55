//! Runs a model in every way that loom can, and collects the results.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::atomics::{Line, ORDERED, WEAKENED};

/// What a model observed, or `None` if its reader detected a race or found nothing to read.
pub(crate) type Reading = Option<Vec<u64>>;

/// Which of two racing functions gets the spawned thread. Loom explores differently for each.
#[derive(Clone, Copy)]
pub(crate) enum Order {
    FirstIsSpawned,
    SecondIsSpawned,
}

impl Order {
    pub(crate) fn race<A: 'static, B: 'static>(
        self,
        first: impl FnOnce() -> A + 'static,
        second: impl FnOnce() -> B + 'static,
    ) -> (A, B) {
        match self {
            Self::FirstIsSpawned => {
                let (thread, second) = (loom::thread::spawn(first), second());
                (thread.join().unwrap(), second)
            }
            Self::SecondIsSpawned => {
                let thread = loom::thread::spawn(second);
                (first(), thread.join().unwrap())
            }
        }
    }
}

/// Enough for a reader that only loads. Even after the writer has finished, loom lets each load
/// give every value that the orderings allow, and that includes those of every interleaving.
pub(crate) const STALE_LOADS_ONLY: Option<usize> = Some(0);

pub(crate) struct Model {
    /// How often a thread may be preempted in one execution, if that is limited.
    pub(crate) preemptions: Option<usize>,
    pub(crate) run: fn(Order) -> Reading,
    /// Every result that `run` may give. All must occur, so a model that never races fails too.
    pub(crate) expected: fn() -> Vec<Reading>,
}

impl Model {
    fn readings(&self) -> BTreeSet<Reading> {
        let (readings, run) = (Arc::new(Mutex::new(BTreeSet::new())), self.run);
        for order in [Order::FirstIsSpawned, Order::SecondIsSpawned] {
            let readings = Arc::clone(&readings);
            let mut builder = loom::model::Builder::new();
            builder.preemption_bound = self.preemptions;
            builder.check(move || {
                let reading = run(order);
                readings.lock().unwrap().insert(reading);
            });
        }
        std::mem::take(&mut readings.lock().unwrap())
    }

    fn expected(&self) -> BTreeSet<Reading> {
        (self.expected)().into_iter().collect()
    }

    #[track_caller]
    pub(crate) fn check(&self) {
        assert_eq!(self.readings(), self.expected());
    }
}

fn has_ordering(line: &&str) -> bool {
    let is_code = !["//", "use "].iter().any(|start| line.trim_start().starts_with(start));
    is_code && ["Acquire", "Release", "AcqRel"].iter().any(|name| line.contains(name))
}

/// Asserts that the models reach every ordering in `sources`, and that one of them gives a wrong
/// reading when any one ordering is made `Relaxed`.
#[track_caller]
pub(crate) fn assert_every_ordering_is_needed(models: &[&Model], sources: &[&str]) {
    assert_eq!(unneeded_orderings(models, sources), [], "no model needs the ordering here");
}

/// The lines whose ordering can be made `Relaxed` without a wrong reading.
#[track_caller]
pub(crate) fn unneeded_orderings(models: &[&Model], sources: &[&str]) -> Vec<Line> {
    ORDERED.take();
    models.iter().for_each(|model| model.check());
    let lines = ORDERED.take();
    let in_source = sources.iter().flat_map(|source| source.lines()).filter(has_ordering).count();
    assert_eq!(lines.len(), in_source, "an ordering that no model reaches; they reach {lines:?}");
    let is_unneeded = |line: &Line| {
        WEAKENED.set(Some(*line));
        let is_unneeded = models.iter().all(|model| model.readings().is_subset(&model.expected()));
        WEAKENED.set(None);
        is_unneeded
    };
    lines.into_iter().filter(is_unneeded).collect()
}

//! The latest slow instances, which are kept however much slower earlier ones were.

use std::collections::VecDeque;
use std::rc::Rc;

use super::breakdown::FinishedSpan;
use crate::collections::ByKey;
use crate::explain::kind::Kind;
use crate::explain::period::{INCIDENT_GAP_NS, Period};

/// How many are kept for each power of two of the delay, so that jitter displaces only jitter.
const KEPT_PER_CLASS: usize = 12;

#[derive(Default)]
pub struct Latest(ByKey<VecDeque<Rc<FinishedSpan>>>);

impl Latest {
    /// Whether to [`keep`](Self::keep) an instance. An incident needs only its slowest of a kind.
    pub fn wants(&self, kind: Kind, period: Period, excess_ns: u64) -> bool {
        let mut class = self.0.get(class(excess_ns)).into_iter().flatten();
        !class.any(|kept| is_same_incident(kept, kind, period) && kept.period.ns() >= period.ns())
    }

    pub fn keep(&mut self, finished: Rc<FinishedSpan>, excess_ns: u64) {
        let class = self.0.get_or_insert_with(class(excess_ns), VecDeque::new);
        class.retain(|kept| !is_same_incident(kept, finished.kind, finished.period));
        if class.len() == KEPT_PER_CLASS {
            class.pop_front();
        }
        class.push_back(finished);
    }

    pub fn iter(&self) -> impl Iterator<Item = &FinishedSpan> {
        self.0.values().flatten().map(|finished| &**finished)
    }
}

fn class(excess_ns: u64) -> usize {
    excess_ns.max(1).ilog2() as usize
}

fn is_same_incident(kept: &FinishedSpan, kind: Kind, period: Period) -> bool {
    kept.kind == kind && kept.period.end_ns.abs_diff(period.end_ns) < INCIDENT_GAP_NS
}

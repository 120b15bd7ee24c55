//! The spans to which `rte --where` limits a reader's stacks and histories.

use std::collections::{HashMap, HashSet};

use crate::model::{Frame, History, SpanKey, Stack};

#[derive(Debug, Default)]
pub struct PickedSpans {
    /// By process. One that is missing has none.
    pub by_process: HashMap<usize, HashSet<SpanKey>>,
    /// Whether histories keep their totals, which count the other spans too.
    pub keeps_totals: bool,
}

impl PickedSpans {
    /// Keeps each thread's frames from the first that is picked, and the threads that have one.
    pub(super) fn stacks(&self, process: usize, stacks: &mut Vec<Stack>) {
        let picked = self.by_process.get(&process);
        stacks.retain_mut(|Stack { thread, depth, frames }| {
            let is_picked = |frame: &Frame| {
                let key = SpanKey::of_span(thread.tid, frame.begin_ns, frame.instance);
                picked.is_some_and(|picked| picked.contains(&key))
            };
            let Some(first) = frames.iter().position(is_picked) else { return false };
            frames.drain(..first);
            *depth = depth.saturating_sub(first as u32);
            true
        });
    }

    pub(super) fn history(&self, process: usize, history: &mut History) {
        history.retain_picked(self.by_process.get(&process).unwrap_or(&HashSet::new()));
        if !self.keeps_totals {
            history.totals.clear();
            (history.areas.totals, history.refused.totals) = (false, 0);
        }
    }
}

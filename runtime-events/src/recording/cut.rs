//! The state of a process at the end of a file that leaves out its later records.
//!
//! The state that a reader has is the newest one. In such a file, it would make each open span last
//! until the process's end, and would show stacks that the file's records know nothing of.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::open_spans::Missing;
use super::state::ProcessState;
use crate::model::{Ending, Snapshot, Stack, Status};

/// The place where a file's records end.
#[derive(Debug)]
pub struct Cut {
    /// The file has every record before this time.
    time_ns: u64,
    /// By process number, the stack of each ring that has had items.
    stacks: BTreeMap<u64, Vec<Stack>>,
}

impl Cut {
    pub(super) fn new(time_ns: u64, open: BTreeMap<u64, Missing<'_>>) -> Self {
        let stacks = open.into_iter().map(|(number, open)| (number, stacks_of(&open)));
        Self { time_ns, stacks: stacks.collect() }
    }

    /// The status and stacks at the cut. `None` if those in `state` fit the file.
    pub(super) fn snapshot_of(&self, state: &ProcessState) -> Option<Snapshot> {
        let Snapshot { status, stacks: latest } = &state.snapshot;
        let has_ended = !status.alive && status.end_ns.unwrap_or(status.observed_ns) < self.time_ns;
        if state.last_item_ns < self.time_ns && (state.is_fully_read || has_ended) {
            return None;
        }
        let last_alive_ns = status.last_alive_ns().unwrap_or(0).max(state.last_item_ns);
        let status = Status {
            alive: true,
            ending: Ending::Unknown,
            exit_status: None,
            end_ns: None,
            observed_ns: last_alive_ns.min(self.time_ns),
            ..*status
        };
        // Records do not say when a thread exits, so an idle one is listed only if it outlived the cut.
        let owners: BTreeMap<_, _> =
            latest.iter().map(|stack| (stack.thread.ring, stack.thread.tid)).collect();
        let was_running = |stack: &&Stack| {
            stack.depth > 0 || owners.get(&stack.thread.ring) == Some(&stack.thread.tid)
        };
        let stacks = self.stacks.get(&state.number)?.iter().filter(was_running).cloned().collect();
        Some(Snapshot { status, stacks })
    }
}

fn stacks_of(open: &Missing<'_>) -> Vec<Stack> {
    let mut stacks = BTreeMap::from_iter(open.rings.iter().map(|mark| {
        let thread = Arc::as_ref(&mark.thread).clone();
        (thread.ring, Stack { thread, depth: mark.hidden, frames: Vec::new() })
    }));
    let mut begins = Vec::from_iter(open.spans.iter().flatten().filter(|kept| kept.is_on_stack()));
    begins.sort_by_key(|begin| (begin.frame.begin_ns, begin.ordinal));
    for begin in begins {
        if let Some(stack) = stacks.get_mut(&begin.thread.ring) {
            stack.depth = stack.depth.saturating_add(1);
            stack.frames.push(begin.frame.clone());
        }
    }
    stacks.into_values().collect()
}

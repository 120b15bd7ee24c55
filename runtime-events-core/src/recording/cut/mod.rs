//! The state of a process at the end of a file that leaves out its later records.
//!
//! A reader has only the newest state. In such a file, that state would make each open span last
//! until the process's end, and would show spans that began after the file's last record.

pub(super) mod prelude;

use std::collections::BTreeMap;

use super::open_spans::Missing;
use super::state::ProcessState;
use crate::model::{Ending, Snapshot, Stack, Status, Thread};

/// The place where a file's records end.
#[derive(Debug)]
pub struct Cut {
    time_ns: u64,
    /// The first epoch that the file leaves out.
    epoch: u64,
    /// By process number, the stacks of the threads that had items and had not exited.
    stacks: BTreeMap<u64, Vec<Stack>>,
    is_exact: bool,
}

impl Cut {
    pub(super) fn new(time_ns: u64, epoch: u64, open: BTreeMap<u64, Missing<'_>>) -> Self {
        let stacks = open.into_iter().map(|(number, open)| (number, stacks_of(&open)));
        Self { time_ns, epoch, stacks: stacks.collect(), is_exact: false }
    }

    /// Also applies the cut to a process that outlived it without writing another record.
    #[must_use]
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// The file has every record before this time.
    pub fn time_ns(&self) -> u64 {
        self.time_ns
    }

    /// The status and stacks at the cut. `None` if those in `state` fit the file.
    pub(super) fn snapshot_of(&self, state: &ProcessState) -> Option<Snapshot> {
        let Snapshot { status, stacks: latest } = &state.snapshot;
        let has_ended = !status.alive && status.end_ns.unwrap_or(status.observed_ns) < self.time_ns;
        let has_outlived = self.is_exact && status.last_alive_ns() > Some(self.time_ns);
        if state.last_item.epoch < self.epoch && !has_outlived && (!state.has_unread || has_ended) {
            return None;
        }
        let last_alive_ns = status.last_alive_ns().unwrap_or(0).max(state.last_item.time_ns);
        let status = Status {
            alive: true,
            paused: false,
            ending: Ending::Unknown,
            exit_status: None,
            signal: None,
            crash: None,
            end_ns: None,
            observed_ns: last_alive_ns.min(self.time_ns),
            lock_slots: Default::default(),
            ..*status
        };
        // The rings may have lost every record from before the cut.
        let had_started = state.info.start_ns.is_some_and(|start_ns| start_ns <= self.time_ns);
        let unread = || {
            let older = latest.iter().filter(|later| {
                later.frames.first().is_some_and(|frame| frame.begin_ns < self.time_ns)
            });
            let empty = |later: &Stack| Stack {
                thread: later.thread.clone(),
                depth: 0,
                frames: Vec::new(),
            };
            (has_outlived && had_started).then(|| older.map(empty).collect())
        };
        let mut stacks: Vec<Stack> = self.stacks.get(&state.number).cloned().or_else(unread)?;
        for later in latest {
            if let Ok(index) = stacks.binary_search_by_key(&later.thread.ring, |at| at.thread.ring)
            {
                add_filtered_spans(&mut stacks[index], later, self.time_ns);
            }
        }
        Some(Snapshot { status, stacks })
    }
}

/// A filter hides spans from the items. One that began before the cut, and is on the thread's
/// `later` stack, was open at the cut too.
fn add_filtered_spans(stack: &mut Stack, later: &Stack, cut_ns: u64) {
    for frame in later.frames.iter().filter(|frame| frame.begin_ns < cut_ns) {
        if let Err(index) = stack.frames.binary_search_by_key(&frame.begin_ns, |at| at.begin_ns) {
            stack.frames.insert(index, frame.clone());
        }
    }
    stack.depth = stack.depth.max(stack.frames.len() as u32);
}

fn stacks_of(open: &Missing<'_>) -> Vec<Stack> {
    let running = open.rings.iter().filter(|mark| mark.is_running);
    let mut stacks = BTreeMap::from_iter(running.map(|mark| {
        let thread = Thread::clone(&mark.thread);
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

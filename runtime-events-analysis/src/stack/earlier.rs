//! Rebuilds the threads' stacks as they were at the end of a time window.
//!
//! The rings' headers hold only the latest stacks, so these come from the spans themselves.

use std::collections::BTreeMap;
use std::sync::Arc;

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::{Ending, Frame, Stack, Status, Thread};
use runtime_events::{Record, RecordKind};

use crate::records::has_owner;
use crate::spans::Span;

/// The threads of one process, by ring.
#[derive(Default)]
pub(super) struct EarlierStacks(BTreeMap<usize, Stack>);

/// Whether a span or poll was open once all records up to `time_ns` had been written.
pub(super) fn was_open(span: &Span, time_ns: u64) -> bool {
    span.begin_ns <= time_ns && time_ns < span.end_ns
}

/// The status at `time_ns` of a process that outlived that time.
pub(super) fn running_at(time_ns: u64, latest: Status) -> Status {
    let (ending, exit_status, end_ns) = (Ending::Unknown, None, None);
    Status {
        alive: true,
        paused: false,
        ending,
        exit_status,
        signal: None,
        crash: None,
        end_ns,
        observed_ns: time_ns,
        lock_slots: Default::default(),
        ..latest
    }
}

impl EarlierStacks {
    /// Follows which thread owns each ring, from a record that is not after the window.
    pub fn record(&mut self, record: &Record<'_>) {
        let thread = record.thread();
        if record.kind() == RecordKind::Lifecycle
            && record.name() == Lifecycle::DomainTerminate.name()
        {
            self.0.remove(&thread.ring);
        } else if has_owner(thread) {
            self.stack_of(thread);
        }
    }

    /// Adds a sync span or poll that [was open](was_open).
    pub fn add(&mut self, thread: &Thread, span: &Span) {
        let instance = span.async_info.map(|info| info.instance);
        let event = Arc::clone(span.event.shared());
        let stack = self.stack_of(thread);
        stack.frames.push(Frame { event, begin_ns: span.begin_ns, instance });
        stack.depth += 1;
    }

    fn stack_of(&mut self, thread: &Thread) -> &mut Stack {
        let new = || Stack { thread: thread.clone(), depth: 0, frames: Vec::new() };
        let stack = self.0.entry(thread.ring).or_insert_with(new);
        if stack.thread.tid != thread.tid || stack.thread.name != thread.name {
            stack.thread = thread.clone();
        }
        stack
    }

    pub fn into_stacks(self) -> Vec<Stack> {
        let mut stacks = Vec::from_iter(self.0.into_values());
        for stack in &mut stacks {
            // Of two spans with one begin, the inner one was added first.
            stack.frames.reverse();
            stack.frames.sort_by_key(|frame| frame.begin_ns);
        }
        stacks
    }
}

//! Finds threads that wait for each other's locks.
//!
//! Unlocking is not recorded, so what is known of a lock is who took it last. If a thread has
//! waited long, someone holds its lock. That is the last taker, unless another reader has it or a
//! `Condvar` took it back, and neither can be so if no other thread ever took it.

use std::collections::{HashMap, HashSet};

use runtime_events::tools::{LastTaker, Status};
use runtime_events::{Record, RecordKind, Value};

use super::report::{Doubt, LockCycle, LockWait, ThreadStack};

const WAIT_SPAN: &str = "sync.wait";
const HANDOVER_EVENT: &str = "sync.handover";
/// A waiter whose lock was released has run again within this time.
const SETTLED_NS: u64 = 250_000_000;
/// Past this many locks, the older half of the handovers is forgotten.
const MAX_HANDOVERS: usize = 1 << 14;

/// By lock, the time and the thread of the last handover that was read.
#[derive(Default)]
pub(super) struct Handovers(HashMap<u64, (u64, u32)>);

impl Handovers {
    #[inline]
    pub fn is_one(record: &Record<'_>) -> bool {
        matches!(record.kind(), RecordKind::Int | RecordKind::Custom)
            && record.name() == HANDOVER_EVENT
    }

    pub fn add(&mut self, record: &Record<'_>) {
        let Some(lock) = record.value().ok().and_then(|value| value.as_i128()) else { return };
        if self.0.len() >= MAX_HANDOVERS {
            let mut times = Vec::from_iter(self.0.values().map(|&(time_ns, _)| time_ns));
            let middle_ns = *times.select_nth_unstable(MAX_HANDOVERS / 2).1;
            self.0.retain(|_, &mut (time_ns, _)| time_ns > middle_ns);
        }
        let last = self.0.entry(lock as u64).or_default();
        *last = (record.time_ns(), record.tid()).max(*last);
    }
}

/// What is known of one process's locks.
pub(super) struct Evidence<'a> {
    /// Read before the threads' stacks, so that each wait on those was open at this time.
    pub status: &'a Status,
    /// The last time, up to that of `status`, at which the process is known to have run.
    pub time_ns: u64,
    pub handovers: &'a Handovers,
}

struct Edge {
    wait: LockWait,
    doubt: Option<Doubt>,
}

impl Evidence<'_> {
    /// Those that are certain come first. Each starts with its longest wait.
    pub fn cycles(&self, threads: &[ThreadStack]) -> Vec<LockCycle> {
        let edges = Vec::from_iter(threads.iter().filter_map(|thread| self.edge(thread)));
        let by_tid: HashMap<_, _> = edges.iter().map(|edge| (edge.wait.tid, edge)).collect();
        let (mut visited, mut cycles) = (HashSet::new(), Vec::new());
        for start in &edges {
            let next = |edge: &&Edge| by_tid.get(&edge.wait.holder).copied();
            let path = std::iter::successors(Some(start), next);
            let path = Vec::from_iter(path.take_while(|edge| visited.insert(edge.wait.tid)));
            let Some(last) = path.last() else { continue };
            let first = path.iter().position(|edge| edge.wait.tid == last.wait.holder);
            cycles.extend(first.and_then(|first| self.cycle(&path[first..])));
        }
        cycles.sort_by_key(|cycle| !cycle.certain);
        cycles
    }

    fn cycle(&self, edges: &[&Edge]) -> Option<LockCycle> {
        let closed_ns = edges.iter().map(|edge| edge.wait.begin_ns).max()?;
        let is_new = self.time_ns.saturating_sub(closed_ns) < SETTLED_NS;
        // A busy program makes and breaks such cycles all the time.
        if is_new && self.status.alive {
            return None;
        }
        let mut doubts = Vec::from_iter(edges.iter().filter_map(|edge| edge.doubt));
        doubts.extend(is_new.then_some(Doubt::Brief));
        doubts.sort();
        doubts.dedup();
        let mut threads = Vec::from_iter(edges.iter().map(|edge| edge.wait.clone()));
        let longest = (0..threads.len()).min_by_key(|&index| threads[index].begin_ns)?;
        threads.rotate_left(longest);
        Some(LockCycle { certain: doubts.is_empty(), doubts, threads })
    }

    fn edge(&self, thread: &ThreadStack) -> Option<Edge> {
        let (span, outer) = thread.spans.split_last().filter(|(span, _)| span.name == WAIT_SPAN)?;
        let field = |name| span.fields.as_ref()?.get(name);
        let number = |name| field(name).and_then(Value::as_i128);
        let (lock, access) = (number("lock")? as u64, field("access")?.to_string().to_lowercase());
        let (holder, doubt) = match self.status.last_taker(lock) {
            Some(LastTaker { tid, had_others: false, .. }) => (tid, None),
            Some(LastTaker { tid, is_shared: true, .. }) => (tid, Some(Doubt::Readers)),
            Some(LastTaker { tid, .. }) => (tid, (access == "lock").then_some(Doubt::Condvar)),
            None => {
                let handover = self.handovers.0.get(&lock).filter(|last| last.0 >= span.begin_ns);
                let tid = handover.map(|last| last.1).or_else(|| Some(number("holder")? as u32))?;
                (tid, Some(Doubt::Handover))
            }
        };
        let wait = LockWait {
            tid: thread.tid,
            thread: thread.thread.clone(),
            spans: outer.iter().map(|span| span.name.clone()).collect(),
            begin_ns: span.begin_ns,
            waited_ns: span.age_ns,
            access,
            file: field("file")?.as_str()?.into(),
            line: number("line")? as u32,
            lock,
            holder,
        };
        Some(Edge { wait, doubt })
    }
}

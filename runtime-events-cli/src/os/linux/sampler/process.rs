//! One process that is being sampled.

use std::collections::BTreeMap;
use std::sync::Arc;

use runtime_events::tools::{Sampling, StackSample, ThreadPosition, monotonic_ns};
use rustc_hash::{FxHashMap, FxHashSet};

use super::stalls::Stall;
use crate::os::linux::perf::{Perf, PerfRefusal, ThreadEvents};
use crate::os::linux::target::{Binaries, Look, Target, TargetThread};

/// Threads that start faster than they can be attached inherit their events, so few rounds are needed.
const ATTACH_ROUNDS: usize = 3;
/// A thread that ends with fewer samples is brief: too much of its life came before its first.
const FEW_SAMPLES: u8 = 4;
/// Bounds the counts of samples, in case the records of threads' exits are lost.
const MAX_COUNTED_THREADS: usize = 1 << 16;

pub(super) struct SampledProcess {
    /// In our pid namespace.
    pub pid: u32,
    pub target: Target,
    pub sampling: Sampling,
    /// The running samples of each living thread, by its id in our namespace.
    counts: FxHashMap<u32, u8>,
    /// Empty unless its running threads are sampled.
    events: Vec<ThreadEvents>,
    /// By the thread's id in the process's own namespace.
    stalls: BTreeMap<u32, Stall>,
    /// The samples that the reader has yet to be given.
    pub samples: Vec<StackSample>,
}

impl SampledProcess {
    pub fn new(pid: u32, target: Target, sampling: Sampling) -> Self {
        let (counts, events, stalls, samples) = Default::default();
        Self { pid, target, sampling, counts, events, stalls, samples }
    }

    pub fn count_sample(&mut self, tid: u32) {
        if self.counts.len() == MAX_COUNTED_THREADS {
            self.counts.clear();
        }
        let count = self.counts.entry(tid).or_default();
        *count = count.saturating_add(1);
    }

    pub fn count_exit(&mut self, tid: u32) {
        self.sampling.brief_threads +=
            u64::from(self.counts.remove(&tid).unwrap_or(0) < FEW_SAMPLES);
    }

    /// Samples all its threads, or none: samples of only some would mislead.
    pub fn attach(&mut self, perf: &Perf) -> Result<(), PerfRefusal> {
        let (mut attached, mut events) = (FxHashSet::default(), Vec::new());
        for _ in 0..ATTACH_ROUNDS {
            let mut threads = self.target.threads();
            threads.retain(|thread| attached.insert(thread.tid));
            if threads.is_empty() {
                break;
            }
            for thread in threads {
                events.extend(perf.attach(thread.tid)?);
            }
        }
        self.events = events;
        Ok(())
    }

    /// Takes the threads' present positions, and returns those that are due for a look.
    pub fn due_threads(&mut self, positions: &[ThreadPosition], now_ns: u64) -> Vec<u32> {
        if self.stalls.len() > 2 * positions.len() {
            let living = FxHashSet::from_iter(positions.iter().map(|position| position.tid));
            self.stalls.retain(|tid, _| living.contains(tid));
        }
        let due = positions.iter().filter(|position| {
            self.stalls.entry(position.tid).or_default().is_due(position, now_ns)
        });
        due.map(|position| position.tid).collect()
    }

    /// How overdue the look at a thread is.
    pub fn lateness_ns(&self, own_tid: u32, now_ns: u64) -> u64 {
        self.stalls.get(&own_tid).map_or(0, |stall| stall.lateness_ns(now_ns))
    }

    /// Looks at a thread that [`Self::due_threads`] has returned.
    pub fn look_at_stall(&mut self, own_tid: u32, binaries: &mut Binaries) {
        let Some(thread) = self.target.thread_known_as(own_tid) else { return };
        let sample = self.blocked_sample(&thread, binaries);
        let Some(stall) = self.stalls.get_mut(&own_tid) else { return };
        match sample {
            Some(sample) => {
                let weight_ns = stall.saw_blocked(sample.time_ns, &sample.stack);
                self.samples.push(StackSample { weight_ns, ..sample });
            }
            None => stall.saw_running(monotonic_ns()),
        }
    }

    /// A sample that stands for no time, if the thread is blocked.
    pub fn blocked_sample(
        &mut self,
        thread: &TargetThread,
        binaries: &mut Binaries,
    ) -> Option<StackSample> {
        let Look::Blocked { time_ns, call, stack } = self.target.look(thread.tid, binaries) else {
            return None;
        };
        let (tid, thread_name) = (thread.own_tid, Arc::clone(&thread.name));
        Some(StackSample { tid, thread_name, time_ns, weight_ns: 0, blocked: Some(call), stack })
    }
}

//! Keeps each thread's latest stack sample, until something shows that the thread has moved on.

use std::collections::BTreeMap;

use runtime_events::tools::StackSample;

use super::frames::ThreadSample;
use super::report::ThreadStack;

/// A thread that kept running would have had another sample within this time.
const MAX_RUNNING_AGE_NS: u64 = 1_000_000_000;
/// Nothing says when a thread with no ring ends, so past this many the older half is dropped.
const MAX_THREADS: usize = 1 << 16;

/// The samples of one process, by thread id.
#[derive(Default)]
pub(super) struct LatestSamples(BTreeMap<u32, StackSample>);

impl LatestSamples {
    pub fn add(&mut self, sample: &StackSample) {
        self.0.insert(sample.tid, sample.clone());
        if self.0.len() > MAX_THREADS {
            let mut all = Vec::from_iter(std::mem::take(&mut self.0));
            all.sort_by_key(|(_, sample)| sample.time_ns);
            self.0.extend(all.drain(MAX_THREADS / 2..));
        }
    }

    /// The thread wrote a record at this time.
    pub fn outdate(&mut self, tid: u32, time_ns: u64) {
        if self.0.get(&tid).is_some_and(|sample| sample.time_ns < time_ns) {
            self.0.remove(&tid);
        }
    }

    pub fn last_ns(&self) -> Option<u64> {
        self.0.values().map(|sample| sample.time_ns).max()
    }

    /// Gives `threads` their samples, and returns the sampled threads that have no ring.
    pub fn attach(mut self, threads: &mut [ThreadStack], now_ns: u64) -> Vec<ThreadStack> {
        // Not `now_ns`, which for a live process includes the time that reading took.
        let records_ns = threads.iter().filter_map(|thread| thread.last_record_ns).max();
        let oldest_ns =
            records_ns.max(self.last_ns()).unwrap_or(0).saturating_sub(MAX_RUNNING_AGE_NS);
        self.0.retain(|_, sample| sample.blocked.is_some() || sample.time_ns >= oldest_ns);
        for thread in threads {
            let sample = self.0.remove(&thread.tid);
            let sample = sample.filter(|sample| Some(sample.time_ns) >= thread.last_record_ns);
            thread.sample = sample.map(|sample| ThreadSample::of(sample, now_ns));
        }
        Vec::from_iter(self.0.into_values().map(|sample| ThreadStack {
            tid: sample.tid,
            thread: sample.thread_name.to_string(),
            depth: 0,
            last_record_ns: None,
            spans: Vec::new(),
            sample: Some(ThreadSample::of(sample, now_ns)),
        }))
    }
}

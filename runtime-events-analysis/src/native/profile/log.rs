//! The latest samples of every thread, for asking later what a thread did in some period.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use runtime_events::tools::StackSample;
use rustc_hash::FxHashMap;

use super::site::Site;
use super::tally::StackTally;

const MAX_SAMPLES: usize = 32_768;

struct Logged {
    time_ns: u64,
    weight_ns: u64,
    site: Arc<Site>,
}

#[derive(Default)]
pub struct SampleLog {
    /// By process and thread id, in time order.
    threads: FxHashMap<(usize, u32), VecDeque<Logged>>,
    len: usize,
    /// Samples up to this time may have been forgotten.
    forgotten_ns: u64,
}

impl SampleLog {
    pub fn add(&mut self, process: usize, sample: &StackSample, site: Arc<Site>) {
        // The owner thins the log out when it is full, but may not get a turn for a long time.
        if self.len >= 2 * MAX_SAMPLES {
            self.thin_out();
        }
        let logged = Logged { time_ns: sample.time_ns, weight_ns: sample.weight_ns, site };
        self.threads.entry((process, sample.tid)).or_default().push_back(logged);
        self.len += 1;
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len >= MAX_SAMPLES
    }

    /// Forgets the older half, if the log is full.
    pub fn thin_out(&mut self) {
        if !self.is_full() {
            return;
        }
        let mut times = Vec::from_iter(self.threads.values().flatten().map(|old| old.time_ns));
        let middle_ns = *times.select_nth_unstable(self.len / 2).1;
        self.threads.retain(|_, samples| {
            samples.retain(|logged| logged.time_ns > middle_ns);
            samples.shrink_to_fit();
            !samples.is_empty()
        });
        self.len = self.threads.values().map(VecDeque::len).sum();
        self.forgotten_ns = self.forgotten_ns.max(middle_ns);
    }

    pub fn has_forgotten(&self, time_ns: u64) -> bool {
        time_ns < self.forgotten_ns
    }

    /// A thread's samples in a period. One of a blocked thread counts for the part that it covers.
    pub fn during(&self, thread: (usize, u32), period: Range<u64>) -> StackTally {
        let mut tally = StackTally::default();
        let Some(samples) = self.threads.get(&thread) else { return tally };
        let first = samples.partition_point(|logged| logged.time_ns < period.start);
        for Logged { time_ns, weight_ns, site } in samples.range(first..) {
            let from_ns = time_ns.saturating_sub(*weight_ns).max(period.start);
            let covered_ns = period.end.min(*time_ns).saturating_sub(from_ns);
            match (*time_ns <= period.end, site.is_blocked()) {
                (true, false) => tally.add(site, *weight_ns),
                (true, true) => tally.add(site, covered_ns),
                (false, true) if covered_ns > 0 => tally.add(site, covered_ns),
                (false, _) => break,
            }
        }
        tally
    }
}

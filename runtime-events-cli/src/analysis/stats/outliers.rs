//! Whether a name has long instances that matter. Any frequent span has some that do not: those in
//! which its thread happened to be preempted.

use runtime_events::tools::{Sample, Thread};

use crate::analysis::ByKey;
use crate::analysis::cpu::Reading;
use crate::analysis::spans::Span;

/// An instance that is shorter is no outlier.
pub(super) const LONG_NS: u64 = 20_000;
/// One instance this long matters. Shorter ones, which interrupts cause too, matter only where they
/// take most of their name's time.
const TELLING_NS: u64 = 1_000_000;

/// A name's long instances, less the time for which they were preempted.
#[derive(Clone, Copy, Default)]
pub struct Outliers {
    longest_ns: u64,
    total_ns: u64,
    preempted_ns: u64,
}

impl Outliers {
    pub fn add(&mut self, ns: u64, preempted_ns: u64) {
        let own_ns = ns.saturating_sub(preempted_ns);
        self.longest_ns = self.longest_ns.max(own_ns);
        self.total_ns = self.total_ns.saturating_add(own_ns);
        self.preempted_ns = self.preempted_ns.saturating_add(ns - own_ns);
    }

    /// `all_ns` is the time in all of the name's instances.
    pub fn matter(self, all_ns: u64) -> bool {
        self.longest_ns >= TELLING_NS
            || self.total_ns > all_ns.saturating_sub(self.preempted_ns) / 2
    }
}

/// By ring: the last sample, and for how long its thread was preempted since the one before.
#[derive(Default)]
pub(super) struct Preemptions(ByKey<Last>);

struct Last {
    tid: u32,
    time_ns: u64,
    reading: Reading,
    preempted_ns: u64,
}

impl Preemptions {
    pub fn sample(&mut self, sample: &Sample<'_>) {
        let (tid, time_ns, reading) = (sample.thread.tid, sample.time_ns, Reading::of(sample));
        let new = |preempted_ns| Last { tid, time_ns, reading, preempted_ns };
        let last = self.0.get_or_insert_with(sample.thread.ring, || new(0));
        let is_known = last.tid == tid && sample.voluntary.is_some();
        *last = new(if is_known { reading.denied_ns_since(last.reading) } else { 0 });
    }

    /// Of a span that has just ended. A long one's end takes a sample.
    pub fn ns_within(&self, thread: &Thread, span: &Span) -> u64 {
        let last = self.0.get(thread.ring).filter(|_| span.task.is_none());
        last.filter(|last| last.time_ns > span.begin_ns).map_or(0, |last| last.preempted_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn long_instances_matter_by_length_or_by_share_unless_preempted() {
        let matter = |short_ns: u64, long_ns, preempted_ns| {
            let mut outliers = Outliers::default();
            outliers.add(long_ns, preempted_ns);
            outliers.matter(short_ns + long_ns)
        };
        assert!(matter(1000 * MS, 2 * MS, 0));
        assert!(matter(MS / 10, MS / 2, 0));
        assert!(matter(1000 * MS, 50 * MS, 40 * MS));
        assert!(!matter(1000 * MS, MS / 2, 0));
        assert!(!matter(MS, 50 * MS, 50 * MS - LONG_NS));
    }
}

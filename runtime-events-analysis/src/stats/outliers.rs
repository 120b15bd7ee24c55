//! Whether a name has long instances that matter. Any frequent span has some that do not: those in
//! which its thread happened to be preempted.

use std::mem;

use runtime_events::tools::{Sample, Thread};

use crate::analysis::ByKey;
use crate::analysis::cpu::Reading;
use crate::analysis::spans::Span;

/// An instance that is shorter is no outlier.
pub(super) const LONG_NS: u64 = 100_000;
/// One instance this long matters. Shorter ones, which interrupts cause too, matter only where they
/// take most of their name's time.
const TELLING_NS: u64 = 1_000_000;
/// Samples are a millisecond apart, so only a ring that has ceased to have any gathers this many.
const MAX_SUSPECTS: usize = 256;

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

/// A long instance, and what is known of why it was.
pub(super) struct Suspect {
    pub key: usize,
    pub ns: u64,
    pub preempted_ns: u64,
    /// Its part after the last sample, of which only the next one tells. A thread is often
    /// preempted just as it returns from taking a sample.
    unsampled_ns: u64,
}

impl Suspect {
    /// Takes a sample that covers up to `ns` more of it.
    fn account_for(&mut self, ns: u64, preempted_ns: u64) {
        let covered_ns = ns.min(self.unsampled_ns);
        self.preempted_ns += preempted_ns.min(covered_ns);
        self.unsampled_ns -= covered_ns;
    }
}

/// Finds out for how long instances were preempted.
#[derive(Default)]
pub(super) struct Preemptions {
    rings: ByKey<Ring>,
    /// By process.
    rings_of: ByKey<Vec<usize>>,
    /// For the caller to take.
    pub judged: Vec<Suspect>,
}

/// As of its last sample.
struct Ring {
    tid: u32,
    time_ns: u64,
    reading: Reading,
    /// Since the sample before.
    preempted_ns: u64,
    suspects: Vec<Suspect>,
}

impl Preemptions {
    pub fn sample(&mut self, sample: &Sample<'_>) {
        let &Thread { process, tid, ring, .. } = sample.thread;
        let (time_ns, reading) = (sample.time_ns, Reading::of(sample));
        let new = |preempted_ns| Ring { tid, time_ns, reading, preempted_ns, suspects: Vec::new() };
        let ring = self.rings.get_or_insert_with(ring, || {
            self.rings_of.get_or_insert_with(process, Vec::new).push(ring);
            new(0)
        });
        let is_known = ring.tid == tid && sample.voluntary.is_some();
        let preempted_ns = if is_known { reading.denied_ns_since(ring.reading) } else { 0 };
        for mut suspect in mem::replace(ring, new(preempted_ns)).suspects {
            suspect.account_for(u64::MAX, preempted_ns);
            self.judged.push(suspect);
        }
    }

    /// Takes a long instance that has just ended.
    pub fn suspect(&mut self, thread: &Thread, span: &Span) {
        let (key, ns) = (span.event.key(), span.duration_ns());
        let mut suspect = Suspect { key, ns, preempted_ns: 0, unsampled_ns: ns };
        match self.rings.get_mut(thread.ring) {
            Some(ring) if span.task.is_none() && ring.suspects.len() < MAX_SUSPECTS => {
                suspect.account_for(ring.time_ns.saturating_sub(span.begin_ns), ring.preempted_ns);
                ring.suspects.push(suspect);
            }
            _ => self.judged.push(suspect),
        }
    }

    /// No more samples will come from this process.
    pub fn close(&mut self, process: usize) {
        for ring in self.rings_of.remove(process).unwrap_or_default() {
            self.judged.extend(self.rings.remove(ring).into_iter().flat_map(|it| it.suspects));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    #[test]
    fn a_sample_excuses_only_the_part_that_it_covers() {
        let preempted_ms = |covered_ms: u64, first_ms: u64, second_ms: u64| {
            let mut suspect = Suspect { key: 0, ns: 9 * MS, preempted_ns: 0, unsampled_ns: 9 * MS };
            suspect.account_for(covered_ms * MS, first_ms * MS);
            suspect.account_for(u64::MAX, second_ms * MS);
            suspect.preempted_ns / MS
        };
        assert_eq!(preempted_ms(9, 8, 0), 8, "preempted before its end took a sample");
        assert_eq!(preempted_ms(0, 0, 8), 8, "preempted just after that");
        assert_eq!(preempted_ms(9, 0, 50), 0, "it slept, and something later was preempted");
        assert_eq!(preempted_ms(0, 50, 0), 0, "something earlier was");
    }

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

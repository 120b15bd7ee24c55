//! Divides the time between two CPU samples by what the thread was doing. The writer does this for
//! its history and a reader for the rings, so that both come to the same verdict.

/// Samples are about a millisecond apart, so they cannot resolve a shorter time than this.
pub const CPU_RESOLUTION_NS: u64 = 2_000_000;
/// If a thread both blocked and was preempted between two samples, part of its time off the CPU is
/// ambiguous. Each preemption accounts for at most this much: a few of the scheduler's time slices.
const PREEMPTION_NS: u64 = 20_000_000;
/// The ambiguous part is also at most one preemption plus this many times the running time.
const STARVATION: u64 = 16;
/// A thread that computed through this many preemptions was competing for a CPU. At a low priority
/// or under a quota, each can last far longer than a time slice.
const CONTESTED_PREEMPTIONS: u64 = 4;
/// The ambiguous part of such a thread's time is at most this many times its running time.
const CONTESTED_STARVATION: u64 = 256;

/// Nanoseconds running, blocked, preempted, and off the CPU for an unknown reason.
pub type CpuSplit = [u64; 4];
pub(crate) const RUNNING: usize = 0;
pub(crate) const BLOCKED: usize = 1;

/// A thread's running totals at one sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuCounters {
    pub time_ns: u64,
    pub cpu_ns: u64,
    pub blocks: u64,
    pub preemptions: u64,
}

impl CpuCounters {
    pub fn since(self, before: Self) -> CpuSplit {
        let elapsed_ns = self.time_ns.saturating_sub(before.time_ns);
        let running_ns = self.cpu_ns.saturating_sub(before.cpu_ns).min(elapsed_ns);
        let away_ns = elapsed_ns - running_ns;
        let preemptions = self.preemptions.saturating_sub(before.preemptions);
        let blocks = self.blocks.saturating_sub(before.blocks);
        let is_contested =
            preemptions >= CONTESTED_PREEMPTIONS.max(blocks) && running_ns >= CPU_RESOLUTION_NS;
        let (blocked_ns, preempted_ns) = match (blocks > 0, preemptions) {
            (true, _) if is_contested => {
                (away_ns.saturating_sub(running_ns.saturating_mul(CONTESTED_STARVATION)), 0)
            }
            (true, _) => {
                let starved_ns =
                    running_ns.saturating_mul(STARVATION).saturating_add(PREEMPTION_NS);
                let ambiguous_ns = preemptions.saturating_mul(PREEMPTION_NS).min(starved_ns);
                (away_ns.saturating_sub(ambiguous_ns), 0)
            }
            (false, 1..) => (0, away_ns),
            // A hypervisor took the time, or the system does not count context switches.
            (false, 0) => (0, 0),
        };
        [running_ns, blocked_ns, preempted_ns, away_ns - blocked_ns - preempted_ns]
    }
}

#[inline]
pub(crate) fn plus(left: CpuSplit, right: CpuSplit) -> CpuSplit {
    std::array::from_fn(|state| left[state].saturating_add(right[state]))
}

#[inline]
pub(crate) fn minus(left: CpuSplit, right: CpuSplit) -> CpuSplit {
    std::array::from_fn(|state| left[state].saturating_sub(right[state]))
}

#[inline]
pub(crate) fn total_ns(split: CpuSplit) -> u64 {
    split.into_iter().fold(0, u64::saturating_add)
}

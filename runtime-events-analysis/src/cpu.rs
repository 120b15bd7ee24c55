//! Whether a thread was running, blocked or preempted, judging by its CPU samples.

pub(crate) use runtime_events::tools::CPU_RESOLUTION_NS as RESOLUTION_NS;
use runtime_events::tools::{CpuCounters, CpuSample, CpuSplit};
use serde::Serialize;

/// What a thread was doing, judging by its CPU samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CpuState {
    /// On a CPU.
    Running,
    /// In a sleep, I/O or a wait.
    Blocked,
    /// Ready to run, but without a CPU.
    Preempted,
    /// Blocked or preempted: the samples do not show which.
    OffCpu,
}

/// Sampled time, by [`CpuState`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CpuTime {
    /// Time on a CPU.
    pub running_ns: u64,
    /// Time in a sleep, I/O or a wait.
    pub blocked_ns: u64,
    /// Time ready to run, but without a CPU.
    pub preempted_ns: u64,
    /// Time blocked or preempted, where the samples do not show which.
    pub off_cpu_ns: u64,
}

pub(crate) fn counters_of(sample: &CpuSample<'_>) -> CpuCounters {
    CpuCounters {
        time_ns: sample.time_ns,
        cpu_ns: sample.cpu_ns,
        blocks: sample.voluntary.unwrap_or(0),
        preemptions: sample.involuntary.unwrap_or(0),
    }
}

impl CpuTime {
    pub(crate) fn new([running_ns, blocked_ns, preempted_ns, off_cpu_ns]: CpuSplit) -> Self {
        Self { running_ns, blocked_ns, preempted_ns, off_cpu_ns }
    }

    #[inline]
    pub(crate) fn add(&mut self, more: Self) {
        // Most spans are too short to have a sample.
        if more.running_ns | more.blocked_ns | more.preempted_ns | more.off_cpu_ns == 0 {
            return;
        }
        self.running_ns = self.running_ns.saturating_add(more.running_ns);
        self.blocked_ns = self.blocked_ns.saturating_add(more.blocked_ns);
        self.preempted_ns = self.preempted_ns.saturating_add(more.preempted_ns);
        self.off_cpu_ns = self.off_cpu_ns.saturating_add(more.off_cpu_ns);
    }

    fn sampled_ns(self) -> u64 {
        let parts = [self.running_ns, self.blocked_ns, self.preempted_ns, self.off_cpu_ns];
        parts.into_iter().fold(0, u64::saturating_add)
    }

    /// These times, if the samples cover `ns` of a thread's time closely enough to be trusted.
    pub(crate) fn covering(self, ns: u64) -> Option<Self> {
        let sampled_ns = self.sampled_ns();
        (ns >= RESOLUTION_NS && sampled_ns >= ns / 2 && sampled_ns / 2 <= ns).then_some(self)
    }

    /// Fills in what these times leave open of `ns`, from the running and the blocked time that
    /// stack samples stand for.
    pub(crate) fn settled(self, [running_ns, blocked_ns]: [u64; 2], ns: u64) -> Self {
        if self.covering(ns).is_some() {
            let seen_ns = blocked_ns.saturating_sub(self.blocked_ns).min(self.off_cpu_ns);
            let off_cpu_ns = self.off_cpu_ns - seen_ns;
            return Self { blocked_ns: self.blocked_ns + seen_ns, off_cpu_ns, ..self };
        }
        let sampled = Self { running_ns, blocked_ns, ..Self::default() };
        match sampled.covering(ns).filter(|sampled| sampled.sampled_ns() >= ns / 5 * 4) {
            Some(_) => {
                Self { running_ns: running_ns.min(ns), blocked_ns: blocked_ns.min(ns), ..sampled }
            }
            None => self,
        }
    }

    /// The state that explains the time, for work that typically takes `typical_ns`.
    ///
    /// On a busy machine, any long computation is preempted for much of its time. The computation
    /// is still the cause, provided that it ran far longer than is typical.
    pub(crate) fn state(self, typical_ns: u64) -> CpuState {
        let half_ns = self.sampled_ns() / 2;
        let unusual_ns = typical_ns.saturating_mul(2).saturating_add(RESOLUTION_NS);
        // Time off the CPU for an unknown reason may have been a sleep.
        let least_share_ns = half_ns / if self.preempted_ns >= self.off_cpu_ns { 16 } else { 2 };
        let is_heavy = self.running_ns > unusual_ns.max(least_share_ns);
        match () {
            () if self.running_ns >= half_ns => CpuState::Running,
            () if self.blocked_ns >= half_ns => CpuState::Blocked,
            () if is_heavy => CpuState::Running,
            () if self.running_ns.saturating_add(self.preempted_ns) < half_ns => CpuState::OffCpu,
            () => CpuState::Preempted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn of_100_ms(cpu_ms: u64, blocks: u64, preemptions: u64) -> CpuTime {
        let start = CpuCounters { time_ns: 0, cpu_ns: 0, blocks: 0, preemptions: 0 };
        let end = CpuCounters { time_ns: 100 * MS, cpu_ns: cpu_ms * MS, blocks, preemptions };
        CpuTime::new(end.since(start))
    }

    #[test]
    fn context_switches_show_why_a_thread_was_off_the_cpu() {
        for (cpu, state) in [
            (of_100_ms(90, 3, 3), CpuState::Running),
            (of_100_ms(1, 1, 0), CpuState::Blocked),
            (of_100_ms(1, 1, 2), CpuState::Blocked),
            (of_100_ms(1, 0, 1), CpuState::Preempted),
            (of_100_ms(1, 1, 30), CpuState::Blocked),
            (of_100_ms(3, 1, 9), CpuState::OffCpu),
            (of_100_ms(2, 1, 4), CpuState::OffCpu),
            (of_100_ms(10, 1, 4), CpuState::OffCpu),
            (of_100_ms(30, 1, 9), CpuState::Running),
            (of_100_ms(1, 0, 0), CpuState::OffCpu),
        ] {
            assert_eq!((cpu.state(MS), cpu.sampled_ns()), (state, 100 * MS), "{cpu:?}");
        }
    }

    #[test]
    fn a_starved_computation_is_the_cause_only_if_it_is_unusually_long() {
        assert_eq!(of_100_ms(20, 0, 8).state(MS), CpuState::Running);
        assert_eq!(of_100_ms(20, 0, 8).state(20 * MS), CpuState::Preempted);
    }

    #[test]
    fn samples_must_fit_the_time_in_question() {
        let cpu = of_100_ms(1, 1, 0);
        let fits = [MS, 101 * MS, 300 * MS].map(|ns| cpu.covering(ns).is_some());
        assert_eq!(fits, [false, true, false]);
    }
}

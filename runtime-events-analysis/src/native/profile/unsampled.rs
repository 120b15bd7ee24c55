//! Why some time has no stack samples.

use runtime_events::tools::{SampledCpu, Sampling};
use serde::Serialize;

use crate::units::count;

/// Fewer brief threads than this are no pattern.
const MANY_BRIEF_THREADS: u64 = 20;
/// The period that samples brief threads well enough.
const FINE_PERIOD_NS: u64 = 1_000_000;

/// Why some time has no stack samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unsampled {
    /// It came before sampling began.
    BeforeSampling,
    /// It is known only from the history. The records that would tie samples to it are gone.
    History,
    /// It was on another thread, and so long before the end of the instance that `explain` had
    /// discarded its samples.
    Discarded,
    /// `rte` lacked the right to sample running threads.
    NoRightToRunning,
    /// `rte` lacked the right to read the stacks of blocked threads.
    NoRightToBlocked,
    /// It was on a thread that has no ring, and such a thread gets no samples while it is blocked.
    NoRing,
    /// It may have been on threads that ended before or soon after their first sample.
    BriefThreads,
    /// `rte` was held up, or had too many threads to look at, for long enough to account for it.
    Late,
    /// It was probably in the kernel, which `rte` lacked the right to sample.
    Kernel,
    /// The kernel dropped some samples, because `rte` was behind.
    Lost,
    /// It may have been in blocks of a few milliseconds, or at the end of a long one.
    ShortBlocks,
    /// The thread may have been waiting for a CPU.
    Preempted,
    /// It is so short that it may have fallen between samples.
    Chance,
}

#[doc(hidden)]
impl Unsampled {
    /// The ways in which `sampling` misses the time of running or of blocked threads.
    pub fn of(sampling: &Sampling, is_blocked: bool) -> Vec<Self> {
        let lost = (sampling.lost > 0).then_some(Self::Lost);
        match (is_blocked, sampling.cpu) {
            (true, _) if sampling.has_blocked => vec![Self::ShortBlocks],
            (true, _) => vec![Self::NoRightToBlocked],
            (false, SampledCpu::None) => vec![Self::NoRightToRunning],
            (false, SampledCpu::User) => [Self::Kernel].into_iter().chain(lost).collect(),
            (false, SampledCpu::All) => Vec::from_iter(lost),
        }
    }

    /// The number of brief threads if they may skew the shares of running time, or else 0.
    pub fn brief_threads(sampling: &Sampling) -> u64 {
        let are_many = sampling.brief_threads >= MANY_BRIEF_THREADS;
        if are_many && sampling.period_ns > FINE_PERIOD_NS { sampling.brief_threads } else { 0 }
    }

    /// The warning for that number, unless it is 0.
    pub fn skew(brief_threads: u64) -> Option<String> {
        (brief_threads > 0).then(|| {
            format!(
                "{} threads were too brief to be sampled evenly, so the shares of running time \
                 may be wrong",
                count(brief_threads)
            )
        })
    }

    /// [`Late`](Self::Late), if `late_ns` could be a good part of `unsampled_ns`.
    pub fn late(late_ns: u64, unsampled_ns: u64) -> Option<Self> {
        (late_ns > unsampled_ns / 4 && unsampled_ns > 0).then_some(Self::Late)
    }

    /// Completes "has no samples: ".
    pub fn explain(reasons: &[Self]) -> String {
        let is_alone = reasons.len() == 1;
        let words = reasons.iter().map(|reason| match reason {
            Self::BeforeSampling => "it came before sampling began",
            Self::History => "the records that would tie samples to it are gone",
            Self::Discarded => "they were discarded to save memory",
            Self::NoRightToRunning => "rte lacked the right to sample running threads",
            Self::NoRightToBlocked => "rte lacked the right to read blocked threads",
            Self::NoRing => {
                "the thread had recorded nothing, and so was not sampled while it was blocked"
            }
            Self::BriefThreads => "it was on a thread too brief to be sampled",
            Self::Late => "rte was held up",
            Self::Kernel if is_alone => "it was probably in the kernel",
            Self::Kernel => "it was in the kernel",
            Self::Lost if is_alone => "some samples were lost",
            Self::Lost => "its samples were lost",
            Self::ShortBlocks if is_alone => "it was probably in blocks too short to be sampled",
            Self::ShortBlocks => "it was in short blocks or late in long ones",
            Self::Preempted if is_alone => "the thread may have been preempted",
            Self::Preempted => "it was preempted",
            Self::Chance => "it may have fallen between samples",
        });
        Vec::from_iter(words).join(", or ")
    }

    /// What would give such time its samples.
    pub fn remedy(self) -> Option<&'static str> {
        Some(match self {
            Self::History => "a larger RUNTIME_EVENTS_RING_SIZE would keep more records",
            Self::NoRing => "a span on that thread would get its blocked time sampled too",
            Self::BriefThreads => "`--stack-period 1ms` would sample brief threads",
            Self::Kernel => {
                "CAP_PERFMON for rte, or `kernel.perf_event_paranoid=1`, would sample the kernel's \
                 time too"
            }
            // Only the sampler knew whether a setting, a container or another user was in the way.
            Self::NoRightToRunning | Self::NoRightToBlocked => {
                "the warning that rte gave when it began to sample says what would grant the right"
            }
            _ => return None,
        })
    }
}

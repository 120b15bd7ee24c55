//! Why some time has no stack samples.

use runtime_events::tools::{SampledCpu, Sampling};
use serde::Serialize;

/// Why some time has no stack samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unsampled {
    /// It came before sampling began.
    BeforeSampling,
    /// It is known only from the history, which keeps no samples.
    History,
    /// It was on another thread, and so long before the end of the instance that `explain` had
    /// discarded its samples.
    Discarded,
    /// `rte` lacked the right to sample running threads.
    NoRightToRunning,
    /// `rte` lacked the right to read the stacks of blocked threads.
    NoRightToBlocked,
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

    /// Completes "has no samples: ".
    pub fn explain(reasons: &[Self]) -> String {
        let is_alone = reasons.len() == 1;
        let words = reasons.iter().map(|reason| match reason {
            Self::BeforeSampling => "it came before sampling began",
            Self::History => "the history keeps none",
            Self::Discarded => "they were discarded to save memory",
            Self::NoRightToRunning => "rte lacked the right to sample running threads",
            Self::NoRightToBlocked => "rte lacked the right to read blocked threads",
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

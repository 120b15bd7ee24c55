//! Says what the stack samples of an input lack.

use runtime_events::tools::{SampledCpu, Sampling};
use runtime_events_analysis::call_tree::Time;
use runtime_events_analysis::profile::Unsampled;

use crate::input::Input;
use crate::term::units::{counted, duration};

/// The cause and its remedy are known only on the host, at the time of sampling.
const REFUSED: &str = "the system refused them, and rte warned of the reason when sampling began";
/// On a busy machine, `rte` is always a little late.
const NOTABLE_LATE_NS: u64 = 100_000_000;

/// How each process was sampled, of those that were.
pub struct Sampled(Vec<Sampling>);

impl Sampled {
    /// Call this after reading the input.
    pub fn of(input: &mut Input) -> Self {
        let processes = input.reader().processes().iter();
        Self(processes.filter_map(|process| process.status().sampling).collect())
    }

    pub fn is_sampled(&self) -> bool {
        !self.0.is_empty()
    }

    /// The CPU time between the samples of a running thread.
    pub fn period_ns(&self) -> Option<u64> {
        self.0.iter().map(|sampling| sampling.period_ns).find(|&ns| ns > 0)
    }

    /// A sentence for each part of `time` that has no samples.
    pub fn gaps(&self, time: Time) -> Vec<String> {
        let mut gaps = Vec::new();
        let mut add = |lacks: fn(&Sampling) -> bool, what: &str, reason: &str| {
            let whose = match self.0.iter().filter(|sampling| lacks(sampling)).count() {
                0 => return,
                count if count == self.0.len() => String::new(),
                count => format!(" in {count} of {} processes", self.0.len()),
            };
            gaps.push(format!("{what} has no samples{whose}: {reason}"));
        };
        if time != Time::Blocked {
            add(|sampling| sampling.cpu == SampledCpu::None, "running time", REFUSED);
            add(
                |sampling| sampling.cpu == SampledCpu::User,
                "running time in the kernel",
                "that takes `kernel.perf_event_paranoid` at 1 or less, or CAP_PERFMON",
            );
        }
        if time != Time::Running {
            add(|sampling| !sampling.has_blocked, "blocked time", REFUSED);
        }
        // Processes that were sampled together each count the same lost samples.
        let lost = self.0.iter().map(|sampling| sampling.lost).max().unwrap_or(0);
        if time != Time::Blocked && lost > 0 {
            gaps.push(format!(
                "running time lacks at least {} that the kernel dropped while rte was behind",
                counted(lost, "sample")
            ));
        }
        let brief_threads = self.0.iter().map(Unsampled::brief_threads).max().unwrap_or(0);
        let skew = Unsampled::skew(brief_threads).zip(Unsampled::BriefThreads.remedy());
        if let Some((skew, remedy)) = skew.filter(|_| time != Time::Blocked) {
            gaps.push(format!("{skew}; {remedy}"));
        }
        let late_ns = self.0.iter().map(|sampling| sampling.late_ns).max().unwrap_or(0);
        if time != Time::Running && late_ns >= NOTABLE_LATE_NS {
            gaps.push(format!(
                "blocked time may lack samples: rte was held up for {}",
                duration(late_ns)
            ));
        }
        gaps
    }
}

//! One look at a thread from outside, and how such samples were taken.

use std::sync::Arc;

use super::NativeStack;

/// What a thread is blocked in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BlockedCall {
    /// The system call, such as `read`. Empty if it is unknown, or if there is none.
    pub name: String,
    /// What the call acts on, such as `file`, `socket`, `pipe` or `lock`. Empty if unknown.
    pub kind: String,
    /// The file's path, the socket's peer or the lock's static. Empty if unknown.
    pub target: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackSample {
    /// In the process's own pid namespace, as in its records.
    pub tid: u32,
    pub thread_name: Arc<str>,
    pub time_ns: u64,
    /// The time that the sample stands for, which ends at `time_ns`: CPU time if the thread was
    /// running, or else wall time.
    pub weight_ns: u64,
    /// `None` if the thread was running.
    pub blocked: Option<Arc<BlockedCall>>,
    pub stack: Arc<NativeStack>,
}

/// The CPU time that gets samples. Recordings store the numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SampledCpu {
    /// `rte` lacked the right.
    #[default]
    None = 0,
    /// Time in the kernel gets none.
    User = 1,
    All = 2,
}

/// How a process's stacks were sampled, which tells what the absence of samples means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampling {
    /// When sampling began.
    pub since_ns: u64,
    /// The CPU time between the samples of a running thread.
    pub period_ns: u64,
    pub cpu: SampledCpu,
    /// Whether `rte` had the right to read the stacks of blocked threads.
    pub has_blocked: bool,
    /// The samples of running threads that the kernel dropped, because `rte` was behind. They may
    /// have been of any process that was sampled at the time.
    pub lost: u64,
    /// For how long in all `rte` was too late to look at blocked threads, because it was held up or
    /// had too many to look at.
    pub late_ns: u64,
    /// The threads that ended within their first few periods of CPU time. A thread's first sample
    /// comes after a whole period, so what such threads do first is missed every time.
    pub brief_threads: u64,
}

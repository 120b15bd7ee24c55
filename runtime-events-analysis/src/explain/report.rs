//! The report's types. They serialize to the output of `rte explain --json`.

use std::sync::Arc;

use runtime_events::Value;
use runtime_events::tools::{Event, NativeStack};
use serde::Serialize;

use super::period::Period;
use super::role::{Role, place};
use crate::coverage::Coverage;
use crate::cpu::{CpuState, CpuTime};
use crate::native::{Hotspot, StackFrame, StackTally, Unsampled};
use crate::records::{is_default, serialize_payload};
use crate::spans::{Outcome, SpanEvent};

/// The causes of the slowest span instances.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// How many finished instances were considered.
    pub instances: u64,
    /// One for each cause, the worst first. A cause that struck again later has more.
    pub findings: Vec<Finding>,
    /// How many smaller causes were left out.
    pub more_findings: usize,
    /// Long or failed instances that are not findings.
    pub remarks: Vec<Remark>,
    /// How many unfinished instances were past the limit of 131,072 open spans, and not considered.
    #[serde(skip_serializing_if = "is_default")]
    pub untracked: u64,
    /// The period that the report covers. `None` if nothing was read.
    pub coverage: Option<Coverage>,
}

/// A long instance that nothing shows to be slow for its kind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Remark {
    /// Why it is not a finding.
    pub reason: RemarkKind,
    /// The remark in one sentence. The wording may change, and recorded text is not escaped.
    pub text: String,
    /// The span's name.
    pub name: String,
    /// How long the instance took, or has been open.
    pub duration_ns: u64,
}

/// Why a long instance is not a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RemarkKind {
    /// It has not ended.
    Unfinished,
    /// There is no other instance of its kind to compare it with.
    TooFew,
    /// All of its kind take that long, and only their fields or child spans set them apart.
    AlwaysSlow,
    /// It is the latest failure of its span that the history has.
    Failed,
}

/// The moment at which an age is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgeAt {
    /// The end of the analysis: the process is running.
    Now,
    /// The end of the process, or its last record if it died.
    ProcessEnd,
    /// The end of the recording: the process was still running then.
    RecordingEnd,
}

/// One cause, and the instance that it slowed the most.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The finding in one sentence. The wording may change, and recorded text is not escaped.
    pub verdict: String,
    /// The slow instance.
    #[serde(flatten)]
    pub instance: Instance,
    /// The instances that it was compared with, in words.
    pub compared_with: String,
    /// How many of those finished.
    pub count: u64,
    /// Their median duration, if there is another instance to compare with.
    pub typical_ns: Option<u64>,
    /// Whether the instance took much longer than is typical. If so, `path` follows the extra
    /// time; otherwise it follows the most time.
    pub slow: bool,
    /// What the time was spent on.
    pub cause: Cause,
    /// If the records leave the cause open, what would show it. The wording may change.
    pub next_step: Option<String>,
    /// The spans from the instance down to the one that took the time.
    pub path: Vec<Step>,
    /// The instance's whole duration, divided among the steps of `path` and the cause.
    pub shares: Vec<Share>,
    /// The last step's own time by CPU state, where samples cover it.
    pub cpu: Option<CpuTime>,
    /// The stack samples of the cause's time, if stacks were sampled and the cause is in a
    /// thread's own code: the last step's, or that of the hog, worker or holder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<Samples>,
    /// The time of the outermost async span on the path.
    #[serde(rename = "async")]
    pub async_time: Option<AsyncTime>,
    /// The events that were recorded inside the instance.
    pub events: Vec<EventCount>,
    /// How many event records are not listed in `events`.
    pub more_events: u64,
    /// What other threads were doing at the time.
    pub meanwhile: Vec<Activity>,
    /// How many further threads were left out.
    pub more_threads: usize,
    /// Whether some records of the instance were lost.
    pub partial: bool,
    /// Whether other threads lost records at the time.
    pub meanwhile_partial: bool,
    /// A few other instances with the same cause.
    pub similar: Vec<Instance>,
    /// The span's name as it was recorded.
    #[doc(hidden)]
    #[serde(skip)]
    pub event: String,
}

/// What the stack samples show of a cause's time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Samples {
    /// Running or blocked. Only the samples in this state are counted.
    pub state: CpuState,
    /// How many samples there were.
    pub samples: u64,
    /// The time that they stand for.
    pub sampled_ns: u64,
    /// The time in that state by the CPU counters, or else the wall time.
    pub measured_ns: u64,
    /// The part of `measured_ns` without samples, or 0 if that is no more than sampling leaves.
    pub unsampled_ns: u64,
    /// What may be the reasons for `unsampled_ns`.
    pub unsampled_reasons: Vec<Unsampled>,
    /// Whether the samples miss so much of the time that they do not show its cause. `stack` is
    /// then empty.
    pub sparse: bool,
    /// How many threads ended within their first few samples, if so many did that the shares of
    /// running time may be wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub brief_threads: u64,
    /// Up to five, the most time first.
    pub functions: Vec<Hotspot>,
    /// The function with the most time in the other state, if that state had a fifth of the time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_state: Option<Hotspot>,
    /// The innermost function of the program that was on the stack for 90% of the sampled time.
    pub common_caller: Option<String>,
    /// A sample of the first of `functions`, innermost frame first.
    pub stack: Vec<StackFrame>,
    /// Whether `stack` goes back to the start of its thread.
    pub stack_complete: bool,
    /// The same stack, for folding.
    #[doc(hidden)]
    #[serde(skip)]
    pub native: Arc<NativeStack>,
}

/// Identifies a slow instance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Instance {
    /// The span's name and fields.
    #[serde(flatten)]
    pub label: Label,
    /// The route that the fields name, with placeholders for ids: `GET /item/{id}`.
    pub route: Option<String>,
    /// The process's id.
    pub pid: u32,
    /// The program's name.
    pub program: String,
    /// The thread's id. For an async span, this is the thread of the last poll.
    pub tid: u32,
    /// The thread's name.
    pub thread: String,
    /// When the span began, on the monotonic clock.
    pub begin_ns: u64,
    /// The same in nanoseconds since 1970, if the file records UTC.
    pub begin_utc_ns: Option<u64>,
    /// The time from the begin to `age_at`.
    pub age_ns: u64,
    /// The moment at which `age_ns` is measured.
    pub age_at: AgeAt,
    /// How long the span took, or has been open.
    pub duration_ns: u64,
    /// How the span ended.
    pub outcome: Outcome,
    /// Whether it is from the history, which keeps its path and its cause, but not its siblings,
    /// its events or its short calls.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: bool,
}

/// A span's name and fields.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Label {
    /// The span's name, as in the rows of `rte stats`.
    pub name: String,
    /// The span's fields, including those recorded after its begin.
    #[serde(serialize_with = "serialize_payload")]
    pub fields: Option<Value>,
    /// For a wait for a lock, the `file:line` where the lock was created.
    #[serde(skip_serializing_if = "is_default")]
    pub lock: Option<String>,
    /// For a tokio task, the `file:line` where it was spawned.
    #[serde(skip_serializing_if = "is_default")]
    pub spawned_at: Option<String>,
}

impl Label {
    pub(super) fn new(event: &SpanEvent, fields: Option<Value>) -> Self {
        Self::named(event.label().into(), event, fields)
    }

    pub(super) fn named(name: String, event: &Event, fields: Option<Value>) -> Self {
        let place = |role| fields.as_ref().filter(|_| Role::of(event) == role).and_then(place);
        let (lock, spawned_at) = (place(Role::LockWait), place(Role::Task));
        Self { name, fields, lock, spawned_at }
    }

    /// The source line that distinguishes a lock or a task from the others.
    pub(super) fn place(&self) -> Option<&str> {
        self.lock.as_deref().or(self.spawned_at.as_deref())
    }
}

/// One level of a path: the previous step's children that share a name.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The name, and the fields of the longest child.
    #[serde(flatten)]
    pub label: Label,
    /// How many such children there were, or 0 if they were too short for the history to count.
    pub calls: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// The longest duration.
    pub longest_ns: u64,
    /// `calls` in a typical instance. Zero if that has no such child.
    pub typical_calls: u64,
    /// `total_ns` in a typical instance.
    pub typical_ns: u64,
    /// Bytes allocated inside the longest child, if the program counts them.
    pub allocated_bytes: Option<u64>,
    /// The same in a typical instance.
    pub typical_allocated_bytes: Option<u64>,
    /// Whether the history has left out some levels between the previous step and this one.
    #[serde(skip_serializing_if = "is_default")]
    pub follows_gap: bool,
    /// Set if this step ran in another task or service, for which the previous step waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<Link>,
    /// Whether the step is known only from a wake, which does not say what is typical.
    #[serde(skip_serializing_if = "is_default")]
    pub typical_unknown: bool,
}

/// How a path goes on into another task or service.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// Whether it is a task or a service.
    pub kind: LinkKind,
    /// How long the previous step waited for it.
    pub ns: u64,
    /// False if only the timing shows that the previous step waited for it.
    pub certain: bool,
    /// The other service's program.
    pub program: Option<String>,
    /// The other service's process id.
    pub pid: Option<u32>,
    /// The route of the request in the other service.
    pub route: Option<String>,
}

/// Where a [`Link`] leads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LinkKind {
    /// To a spawned task.
    #[default]
    Spawned,
    /// To a request in another service.
    Remote,
}

/// A part of an instance's duration.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The name of a step.
    pub span: String,
    /// The cause's time, or else the step's time outside the next step and the cause.
    pub ns: u64,
    /// Whether this is the cause's time.
    pub cause: bool,
}

/// The longest wait of an async span, as the wake that ended it shows it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// What it was for, such as `mutex` or `timer`. Known only from native frames.
    pub kind: Option<&'static str>,
    /// The time until the wake.
    pub ns: u64,
    /// How many other waiters were between the span and the culprit.
    pub waiters_ahead: u64,
    /// The waker's native frames, innermost first.
    pub frames: Vec<String>,
    /// The culprit. `None` for a timer, a socket or a client's reply.
    pub by: Option<Box<Waker>>,
}

/// The task or thread that kept a span waiting.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waker {
    /// The id of the thread on which it caused the wake.
    pub tid: u32,
    /// That thread's name, unless it was running a task.
    pub thread: Option<String>,
    /// Its spans, outermost first. Empty if it had none.
    pub path: Vec<Label>,
    /// What the last of them did meanwhile: a CPU state, `waiting` or `runnable`.
    pub state: Option<&'static str>,
    /// The time in that state.
    pub ns: u64,
    /// What it waited for in turn.
    pub wait: Option<Wait>,
}

/// What the last step of a path spent its time on.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// The kind of cause.
    pub kind: CauseKind,
    /// The name of the last step.
    pub span: String,
    /// The time that the cause accounts for.
    pub ns: u64,
    /// The `file:line` of the lock that the span, or the poll that held its worker, waited for.
    pub lock: Option<String>,
    /// The lock's holder, the worker that was held, or the thread that was waited for.
    pub by: Option<Activity>,
    /// For [`CauseKind::Waiting`], what the span waited for, if its wake was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<Wait>,
}

/// Why a span took its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CauseKind {
    /// The time was in the span's own code, but no CPU samples cover it.
    Unsampled,
    /// The span waited for a lock.
    Lock,
    /// The thread was blocked until a span on another thread ended.
    Thread,
    /// The async span was suspended while another poll held its worker.
    Hog,
    /// The async span was suspended while its worker was busy outside any span.
    Unspanned,
    /// The async span had been woken, but was not polled.
    Runnable,
    /// The async span was suspended, with no sign that it was ready to run.
    Waiting,
    /// A garbage collector ran.
    Gc,
    /// There were more children of one name than is typical.
    Calls,
    /// The time was spread over children of many names.
    Spread,
    /// The records that would show the cause were lost.
    Lost,
    /// The time was in the span's own code, in this state.
    #[serde(untagged)]
    Own(CpuState),
}

impl CauseKind {
    /// Whether stack samples would take the cause further.
    #[doc(hidden)]
    pub fn is_shown_by_stacks(self) -> bool {
        use CpuState::{Blocked, OffCpu, Running};
        matches!(self, Self::Hog | Self::Unspanned | Self::Own(Running | Blocked | OffCpu))
    }
}

/// How an async span's duration divides.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AsyncTime {
    /// The span's name.
    pub span: String,
    /// How often it was polled. Not known for a `tracing` span.
    #[serde(skip_serializing_if = "is_default")]
    pub polls: Option<u64>,
    /// The time inside polls.
    pub running_ns: u64,
    /// The time from wakes to polls. If wakes are not recorded, it is part of `waiting_ns`.
    pub runnable_ns: Option<u64>,
    /// The rest of the time between polls.
    pub waiting_ns: u64,
}

/// The records of one event inside an instance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EventCount {
    /// The event's name.
    pub name: String,
    /// How many records there were.
    pub count: u64,
    /// The payload of the first.
    #[serde(serialize_with = "serialize_payload")]
    pub first: Option<Value>,
}

/// What a thread was doing.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The thread's id.
    pub tid: u32,
    /// The thread's name, if any of its records were read.
    pub thread: Option<String>,
    /// The thread's longest span in that period, after its enclosing spans. Empty if it had none.
    pub path: Vec<Label>,
    /// A lower bound on the time in those spans.
    pub ns: u64,
    /// How many instances that time is spread over.
    pub calls: u64,
    /// The thread's state, where samples cover the time.
    pub state: Option<CpuState>,
    /// Whether the thread had nothing to do, as a parked tokio worker has.
    pub idle: bool,
    /// Whether the thread was collecting garbage.
    pub gc: bool,
    /// How closely the activity coincides with the slow period, in percent.
    #[serde(skip)]
    pub(super) fit: u64,
    #[serde(skip)]
    pub(super) period: Period,
    /// How `period` divides, unless that says little of `blamed`.
    #[serde(skip)]
    pub(super) cpu: Option<CpuTime>,
    /// The time for which the thread delayed the slow span.
    #[serde(skip)]
    pub(super) blamed: Period,
    /// The stack samples of that time, once they have been looked up.
    #[serde(skip)]
    pub(super) samples: Option<Arc<StackTally>>,
    /// Whether some of those had been discarded by then.
    #[serde(skip)]
    pub(super) lacks_samples: bool,
}

//! The report's types. They serialize to the output of `rte stack --json`.

use std::fmt;
use std::sync::Arc;

use runtime_events::tools::{Ending, ProcessInfo, Status};
use runtime_events::{OwnedRecord, Record, Value};
use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::crash::Crash;
use super::frames::{Frames, ThreadSample};
use crate::coverage::Coverage;
use crate::records::{serialize_payload, write_record_json};

/// Where each process is, or where it was when it ended.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The processes that were read.
    pub processes: Vec<ProcessStacks>,
    /// The period that their records cover. `None` if nothing was read.
    pub coverage: Option<Coverage>,
}

/// The open spans and last records of one process.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProcessStacks {
    /// The process's id.
    pub pid: u32,
    /// The program's name.
    pub program: String,
    /// Whether the process runs, or how it ended.
    pub state: ProcessState,
    /// The exit status, if the process recorded one.
    pub exit_status: Option<i32>,
    /// The name of the signal that ended the process, if `rte` launched it and did not send that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The fatal signal that `sources::crash` caught.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crash: Option<Crash>,
    /// The time up to which ages are measured, on the monotonic clock.
    pub time_ns: u64,
    /// The threads that wait for each other's locks.
    pub lock_cycles: Vec<LockCycle>,
    /// Each thread that has a ring.
    pub threads: Vec<ThreadStack>,
    /// The threads that have a stack sample but no ring.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_threads: Vec<ThreadStack>,
    /// The async spans that are between polls, oldest first.
    pub async_spans: Vec<SuspendedSpan>,
    /// Those of `async_spans` that have no child among them, by path. The most unusual come first.
    pub async_groups: Vec<AsyncGroup>,
    /// The open async spans that are past the limit of 131,072, and so not in `async_spans`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untracked: Vec<Untracked>,
    /// The `rust.panic` record of the last panic.
    pub panic: Option<LastRecord>,
    /// The spans that were open at that panic, outermost first.
    pub panicked_in: Option<Vec<String>>,
    /// The native frames of that panic, if the program has the feature `stacks`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub panic_frames: Option<Frames>,
    /// The process's last records, oldest first.
    pub last_records: Vec<LastRecord>,
    #[doc(hidden)]
    #[serde(skip)]
    pub info: Arc<ProcessInfo>,
    #[doc(hidden)]
    #[serde(skip)]
    pub status: Status,
    /// Whether the process has a history, but its recording ends without that list of open spans.
    #[doc(hidden)]
    #[serde(skip)]
    pub lacks_kept_spans: bool,
    /// Whether this is the process at the end of a time window, which it outlived.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_earlier: bool,
}

/// Whether a process runs, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProcessState {
    /// Running and recording.
    Running,
    /// Running, with recording paused.
    Paused,
    /// Exited, with any status.
    Exited,
    /// Ended by a panic.
    Panicked,
    /// Ended without recording an exit status: killed, aborted or crashed.
    Dead,
}

impl ProcessState {
    #[doc(hidden)]
    pub fn of(status: &Status) -> Self {
        match status.ending {
            _ if status.alive && status.paused => Self::Paused,
            _ if status.alive => Self::Running,
            Ending::Exited | Ending::Preserved => Self::Exited,
            Ending::Panicked => Self::Panicked,
            Ending::Unknown => Self::Dead,
        }
    }

    /// The variant's name in lower case, as in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Exited => "exited",
            Self::Panicked => "panicked",
            Self::Dead => "dead",
        }
    }
}

/// Threads that each wait for a lock that the next one took last.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockCycle {
    /// Whether this is known to be a deadlock: there are no `doubts`.
    pub certain: bool,
    /// Why it may be none.
    pub doubts: Vec<Doubt>,
    /// The last of these waits for the first.
    pub threads: Vec<LockWait>,
}

/// Why a lock's last taker may not be holding it. Unlocking is not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Doubt {
    /// Another thread has used the mutex, and a `Condvar` may have given it back to that one.
    Condvar,
    /// The last taker was a reader, and another reader may be the one that remains.
    Readers,
    /// The last taker is known only from records, and a later one's may be missing.
    Handover,
    /// The process ended, and no record shows that the waits lasted.
    Brief,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Condvar => "if a Mutex here is used with a Condvar, another thread may hold it",
            Self::Readers => "the last reader may have left, while another still holds the RwLock",
            Self::Handover => "the holders are known only from records, which may be incomplete",
            Self::Brief => "no later record shows that the waits lasted",
        })
    }
}

/// One thread of a [`LockCycle`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockWait {
    /// The thread's id.
    pub tid: u32,
    /// The thread's name.
    pub thread: String,
    /// The names of the spans in which it waits, outermost first.
    pub spans: Vec<String>,
    /// When it began to wait.
    pub begin_ns: u64,
    /// The time since then.
    pub waited_ns: u64,
    /// `lock` for a `Mutex`, and `read` or `write` for an `RwLock`.
    pub access: String,
    /// The file in which the lock was created.
    pub file: String,
    /// The line on which the lock was created.
    pub line: u32,
    /// The lock's address.
    pub lock: u64,
    /// The id of the thread that took the lock last.
    pub holder: u32,
}

/// The open spans of one thread.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ThreadStack {
    /// The thread's id.
    pub tid: u32,
    /// The thread's name.
    pub thread: String,
    /// How many spans are open. A ring names only the outermost, so `spans` may be shorter.
    pub depth: u32,
    /// The time of the thread's last record.
    pub last_record_ns: Option<u64>,
    /// The open sync spans and polls, outermost first.
    pub spans: Vec<OpenSpan>,
    /// Its latest stack sample, unless it has recorded anything since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<ThreadSample>,
}

/// A span that has not ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpenSpan {
    /// The span's name.
    pub name: String,
    /// The span's fields, unless its begin was overwritten.
    #[serde(serialize_with = "serialize_payload")]
    pub fields: Option<Value>,
    /// For an async span, its [`Record::instance`].
    pub instance: Option<u64>,
    /// When the span began. For an async span on a thread's stack, when its current poll did.
    pub begin_ns: u64,
    /// The time since then.
    pub age_ns: u64,
    /// For a span on a thread's stack, the `file:line` that declares it.
    #[doc(hidden)]
    #[serde(skip)]
    pub declared_at: Option<String>,
    /// Whether a thread in this span has nothing to do.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_idle: bool,
}

/// An async span between two polls.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SuspendedSpan {
    /// The span.
    #[serde(flatten)]
    pub span: OpenSpan,
    /// The instance of the async span that it began in, or that the program named as its parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
    /// The name of the sync span that it began in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sync_parent: Option<String>,
    /// The id of the thread that last polled the span or, with `kept`, on which it began.
    pub tid: u32,
    /// That thread's name, or empty if it is not known.
    pub thread: String,
    /// How many polls were read. Not known for a `tracing` span.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub polls: Option<u64>,
    /// The time since the last poll.
    pub idle_ns: u64,
    /// For a `tracing` span that may have ended, the descendant that would be keeping it open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_open_by: Option<String>,
    /// Whether some of its records were lost, so that it may be older than it seems.
    pub partial: bool,
    /// Whether only the history has it: the rings have lost all of its polls.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
    /// For a task, the last wake of which the rings have a record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_wake: Option<LastWake>,
    /// Those of its children that are being polled, and so are on a thread's stack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub running_children: Vec<RunningChild>,
    /// Whether its begin was lost, so that its age is only a lower bound.
    #[doc(hidden)]
    #[serde(skip)]
    pub lacks_begin: bool,
}

/// The wake that ended a wait of 5 ms or more. Shorter waits leave no record.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LastWake {
    /// When the task was woken.
    pub time_ns: u64,
    /// How long it had waited.
    pub waited_ns: u64,
    /// The id of the thread that woke it.
    pub tid: u32,
    /// What it had waited for, such as `mutex` or `timer`, if native frames show that.
    pub kind: Option<&'static str>,
    /// Who or what woke it, in words.
    pub by: String,
}

/// An async span that is being polled while its parent is not, as a spawned task may be.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunningChild {
    /// The span's name.
    pub name: String,
    /// Its [`Record::instance`].
    pub instance: u64,
    /// The id of the thread that is polling it.
    pub tid: u32,
}

/// The suspended async spans that have the same name and the same parents' names.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AsyncGroup {
    /// Those names, outermost first. Of more than 16, the middle is left out.
    pub path: Vec<String>,
    /// How many there are.
    pub count: u64,
    /// The age of the oldest.
    pub oldest_ns: u64,
    /// The age of the youngest.
    pub youngest_ns: u64,
    /// The median duration of the instances of that name that have ended, if the history has any.
    pub typical_ns: Option<u64>,
    /// The instances of the oldest ten.
    pub instances: Vec<u64>,
}

/// The open spans of one name that are only counted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Untracked {
    /// The spans' name.
    pub name: String,
    /// How many there are.
    pub count: u64,
}

/// A copy of a record. It serializes as a line of `rte dump --json`.
#[derive(Clone)]
pub struct LastRecord(pub(super) OwnedRecord);

impl LastRecord {
    /// The record.
    pub fn as_record(&self) -> Record<'_> {
        self.0.as_record()
    }
}

impl fmt::Debug for LastRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_record().fmt(f)
    }
}

impl Serialize for LastRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = Vec::new();
        write_record_json(&mut json, &self.as_record()).map_err(S::Error::custom)?;
        serde_json::from_slice::<&RawValue>(&json).map_err(S::Error::custom)?.serialize(serializer)
    }
}

//! What `rte explain` found. The field names are the keys of its JSON.

use runtime_events::Value;
use runtime_events::tools::Event;
use serde::Serialize;

use super::known::{Role, place};
use super::window::Window;
pub use crate::analysis::cpu::{Cpu, State};
use crate::output::json::{is_default, serialize_payload};

pub struct Report {
    /// The finished instances of the spans that were considered.
    pub instances: u64,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// Further causes, past those asked for.
    pub more_findings: usize,
}

/// One cause, and the instance that it slowed the most.
#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub instance: Instance,
    /// The finished instances of its name.
    pub count: u64,
    /// Their median, if there is another to compare with.
    pub typical_ns: Option<u64>,
    /// Whether it took so much longer that the path follows the extra time, and not just the most.
    pub slow: bool,
    pub cause: Cause,
    /// From the instance down to the span that took the time.
    pub path: Vec<Step>,
    /// The last step's own time, where the samples can tell.
    pub cpu: Option<Cpu>,
    /// Of the outermost async span on the path.
    #[serde(rename = "async")]
    pub split: Option<Split>,
    pub events: Vec<EventCount>,
    pub more_events: u64,
    pub meanwhile: Vec<Activity>,
    pub more_threads: usize,
    /// Loss touched the instance.
    pub partial: bool,
    /// Loss touched other threads at the time.
    pub meanwhile_partial: bool,
    /// Some other instances with this cause.
    pub similar: Vec<Instance>,
}

#[derive(Serialize)]
pub struct Instance {
    #[serde(flatten)]
    pub label: Label,
    pub pid: u32,
    pub program: String,
    pub tid: u32,
    pub thread: String,
    pub begin_ns: u64,
    pub begin_utc_ns: Option<u64>,
    pub duration_ns: u64,
    pub outcome: &'static str,
}

/// A span's name and fields.
#[derive(Clone, Serialize)]
pub struct Label {
    pub name: &'static str,
    #[serde(serialize_with = "serialize_payload")]
    pub fields: Option<Value>,
    /// On a wait for a lock, where the lock was made.
    #[serde(skip_serializing_if = "is_default")]
    pub lock: Option<String>,
    /// On a task.
    #[serde(skip_serializing_if = "is_default")]
    pub spawned_at: Option<String>,
}

impl Label {
    pub(super) fn new(event: &'static Event, fields: Option<Value>) -> Self {
        let place = |role| fields.as_ref().filter(|_| Role::of(event) == role).and_then(place);
        let (lock, spawned_at) = (place(Role::LockWait), place(Role::Task));
        Self { name: event.name(), fields, lock, spawned_at }
    }

    /// The line of source that tells a lock or a task from the others.
    pub fn place(&self) -> Option<&str> {
        self.lock.as_deref().or(self.spawned_at.as_deref())
    }
}

/// All the children of one name in the step before. The fields are those of the longest.
#[derive(Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub label: Label,
    pub calls: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
    /// Zero if a typical instance has no such child.
    pub typical_calls: u64,
    pub typical_ns: u64,
    pub allocated_bytes: Option<u64>,
    pub typical_allocated_bytes: Option<u64>,
}

#[derive(Serialize)]
pub struct Cause {
    pub kind: Kind,
    /// The name of the last step.
    pub span: &'static str,
    /// The time that it accounts for.
    pub ns: u64,
    /// Where the lock was made that the span, or its hog, waited for.
    pub lock: Option<String>,
    /// The lock's holder, the hog, or the thread waited for.
    pub by: Option<Activity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// In the span's own code, but the samples cannot tell how.
    Unsampled,
    Lock,
    /// Blocked until a span on another thread ended.
    Thread,
    /// Suspended while another poll held its worker.
    Hog,
    Runnable,
    Waiting,
    Gc,
    /// More children of one name than is typical.
    Calls,
    /// Children of too many names to tell apart.
    Spread,
    Lost,
    #[serde(untagged)]
    Own(State),
}

/// An async span's time.
#[derive(Serialize)]
pub struct Split {
    pub span: &'static str,
    pub polls: u64,
    pub running_ns: u64,
    /// Absent if wakes are not recorded: that time is then part of the waiting.
    pub runnable_ns: Option<u64>,
    pub waiting_ns: u64,
}

#[derive(Serialize)]
pub struct EventCount {
    pub name: String,
    pub count: u64,
    #[serde(serialize_with = "serialize_payload")]
    pub first: Option<Value>,
}

/// What a thread was in.
#[derive(Clone, Default, Serialize)]
pub struct Activity {
    pub tid: u32,
    pub thread: Option<String>,
    /// Outermost first. Empty if the rings show it in no span.
    pub path: Vec<Label>,
    /// At least so long, in so many instances. The path is that of the longest.
    pub ns: u64,
    pub calls: u64,
    pub state: Option<State>,
    pub idle: bool,
    pub gc: bool,
    /// How closely, in percent, it coincides with the time in question.
    #[serde(skip)]
    pub(super) fit: u64,
    #[serde(skip)]
    pub(super) window: Window,
}

//! The names that mean something more: those of `runtime_events::sources`, and of OCaml's runtime.

use runtime_events::Value;
use runtime_events::tools::{Event, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// A span in which a thread has nothing to do. It is never slow, and never to blame.
    Idle,
    /// A phase of a language runtime, such as a collection.
    Phase,
    LockWait,
    /// A spawned task. Its fields tell where, and that is its real name.
    Task,
    /// A thread took a lock for which others still wait.
    Handover,
    /// A figure of the whole process, which says nothing of the span that it falls in.
    Metric,
}

impl Role {
    pub fn of(event: &Event) -> Self {
        match (event.origin(), event.name()) {
            (Origin::User, "tokio.park") | (Origin::Phase, "domain_condition_wait") => Self::Idle,
            (Origin::Phase, _) => Self::Phase,
            (Origin::User, "sync.wait") => Self::LockWait,
            (Origin::User, "tokio.task") => Self::Task,
            (Origin::User, "sync.handover") => Self::Handover,
            (
                Origin::User,
                "alloc.live-bytes"
                | "alloc.totals"
                | "tokio.workers"
                | "tokio.alive-tasks"
                | "tokio.global-queue-depth"
                | "tokio.busy-ns"
                | "tokio.parks",
            )
            | (Origin::Counter, _) => Self::Metric,
            _ => Self::Ordinary,
        }
    }
}

/// Where a lock was made or a task spawned, as `file:line`.
pub fn place(fields: &Value) -> Option<String> {
    Some(format!("{}:{}", fields.get("file")?.as_str()?, fields.get("line")?.as_i128()?))
}

/// What a wait for a lock knows as it begins.
pub struct LockWait {
    pub address: Option<i128>,
    pub holder: Option<u32>,
}

impl LockWait {
    pub fn of(fields: &Value) -> Self {
        let number = |name| fields.get(name).and_then(Value::as_i128);
        Self { address: number("lock"), holder: number("holder").and_then(|it| it.try_into().ok()) }
    }
}

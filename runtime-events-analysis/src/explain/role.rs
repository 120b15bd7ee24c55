//! The events that have a special meaning: those of `runtime_events::sources` and OCaml's runtime.

use runtime_events::Value;
use runtime_events::tools::{Event, Origin, RawWake};

use crate::records::{is_idle, is_shown_by_spans};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ordinary,
    /// A span in which a thread has nothing to do. Such a span is never slow, and never a cause.
    Idle,
    /// A phase of a language runtime, such as a garbage collection.
    Phase,
    LockWait,
    /// A spawned task. Its fields hold the spawn site, which serves as its name.
    Task,
    /// A thread took a lock for which others still wait.
    Handover,
    /// The wake that ended a long wait.
    Wake,
    /// A statistic, a link or a scheduler's record, which says nothing of the span that it is in.
    Metric,
}

impl Role {
    pub fn of(event: &Event) -> Self {
        match (event.origin(), event.name()) {
            _ if is_idle(event) => Self::Idle,
            (Origin::Phase, _) => Self::Phase,
            (Origin::User, "sync.wait") => Self::LockWait,
            (Origin::User, "tokio.task") => Self::Task,
            (Origin::User, "sync.handover") => Self::Handover,
            _ if is_shown_by_spans(event) => Self::Metric,
            _ if RawWake::is_event(event) => Self::Wake,
            (
                Origin::User,
                "span.link"
                | "alloc.live-bytes"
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

/// Where a lock was created or a task spawned, as `file:line`.
pub fn place(fields: &Value) -> Option<String> {
    Some(format!("{}:{}", fields.get("file")?.as_str()?, fields.get("line")?.as_i128()?))
}

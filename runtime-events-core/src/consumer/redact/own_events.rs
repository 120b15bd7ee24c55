//! What redaction knows about the events of this library and of Eio.

use crate::format::catalog::EventKind;
use crate::format::history::wake::WAKE_EVENT;
use crate::format::schema::{Group, TypeNode};
use crate::model::Event;
use crate::payload::{Rules, UNNAMED};

/// Adds the fields that hold none of the program's data, and that analyses or readers rely on.
pub(super) fn with_exemptions(mut rules: Rules, event: &str) -> Rules {
    rules.exempt = match event {
        "sync.wait" => &["file", "line", "lock", "access", "holder", "shared"],
        "tokio.task" => &["file", "line"],
        "tokio.park" => &["runtime"],
        "span.link" => &["from", "to", "kind"],
        WAKE_EVENT => &["waited_ns", "delay_ns", "thread", "detail"],
        "rust.panic" => &["file", "line", "column", "frames"],
        "alloc.totals" => &["allocations", "frees", "allocated_bytes", "freed_bytes", "sizes"],
        "sync.handover" | "alloc.live-bytes" | "alloc.large" => &[UNNAMED],
        "tokio.workers" | "tokio.alive-tasks" | "tokio.global-queue-depth" => &[UNNAMED],
        "tokio.busy-ns" | "tokio.parks" => &[UNNAMED],
        "eio.create_fiber" | "eio.create_cc" | "eio.create_obj" | "eio.domain_spawn" => &[UNNAMED],
        "eio.fiber" | "eio.exit_fiber" | "eio.try_get" | "eio.get" | "eio.put" => &[UNNAMED],
        _ => &[],
    };
    rules.spared = match event {
        "http.request" | "http.client" => &["trace_id", "span_id", "parent_id"],
        "log.error" | "log.warn" | "log.info" | "log.debug" | "log.trace" => {
            &["target", "file", "line"]
        }
        "eio.suspend_fiber" => &["operation"],
        _ => &[],
    };
    rules
}

/// Whether this is an event of `tracing`, whose first field is its level.
pub(super) fn is_tracing_event(event: &Event) -> bool {
    event.schema().is_some_and(|schema| {
        let first = schema.named_fields().and_then(|(_, group)| group.fields.first());
        first.is_some_and(|(field, id)| {
            let is_level =
                matches!(schema.node(*id), TypeNode::Enum(name, _) if &**name == "Level");
            is_level && &**field == "level"
        })
    })
}

/// Whether an event holds late fields, or may hold the error of `#[instrument(err)]`.
pub(super) fn adds_to_span(event: &Event) -> bool {
    let fields = event.schema().and_then(|schema| schema.named_fields());
    let has_error = |group: &Group| group.fields.iter().any(|(name, _)| &**name == "error");
    event.kind() == EventKind::Custom
        && (event.name().ends_with(".fields")
            || is_tracing_event(event) && fields.is_some_and(|(_, group)| has_error(group)))
}

/// For an event of Eio that has a text: the name that `rte` gives it, and the bytes before it.
pub(super) fn eio_text(event: &Event) -> Option<(&'static str, usize)> {
    const ID_BYTES: usize = 8;
    let is_custom = event.kind() == EventKind::Custom && event.declared.kind.is_none();
    Some(match event.name().strip_prefix("eio.").filter(|_| is_custom)? {
        "log" => ("message", 0),
        "enter_span" => ("name", 0),
        "suspend_fiber" => ("operation", 0),
        "name" => ("name", ID_BYTES),
        "error" => ("error", ID_BYTES),
        _ => return None,
    })
}

//! Tests the integrations in `runtime_events::sources` against the real crates.

#[path = "../common/format_once.rs"]
mod format_once;
mod locks;
mod logger;
mod support;
mod tasks;
mod tracing_fields;
mod tracing_guards;
mod tracing_parents;
mod tracing_spans;
mod wakers;

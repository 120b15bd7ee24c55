//! The sources, against the real crates that they record.

#[path = "../common/format_once.rs"]
mod format_once;
mod locks;
mod logger;
mod support;
mod tasks;
mod tracing_fields;
mod tracing_spans;

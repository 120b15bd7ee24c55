//! The sources, against the real crates that they record.

#[path = "../common/fussy.rs"]
mod fussy;
mod locks;
mod logger;
mod support;
mod tasks;
mod tracing_fields;
mod tracing_spans;

//! The recorder. No probe takes a lock, allocates or waits, also when it is the first of its
//! site, its thread or its process.
//!
//! Imports run one way: `probe` -> `lifecycle` -> `writer`, `site` -> `file`.

mod file;
mod lifecycle;
mod probe;
mod site;
mod writer;

pub use file::catalog::EventId;
pub use lifecycle::config::{Config, start};
pub(crate) use lifecycle::control::{current_file, ring_position};
pub use lifecycle::control::{is_active, path, pause, resume};
#[cfg(feature = "alloc")]
pub(crate) use lifecycle::exit_flush;
#[cfg(feature = "sync")]
pub(crate) use lifecycle::startup::thread_id;
pub use probe::register::{Registered, register};
pub use probe::runtime;
pub(crate) use probe::{future, macro_support};
pub use site::declaration::{Describe, Name, Site};
#[cfg(feature = "tracing")]
pub(crate) use writer::async_span::SharedSpan;
pub use writer::async_span::{AsyncSpan, Cause, Outcome, Poll};
#[cfg(any(feature = "alloc", feature = "sync", feature = "tokio", feature = "tracing"))]
pub(crate) use writer::current::IS_COMPILED_IN;
pub use writer::events::{custom, custom_in, int, now_ns, unit};
pub use writer::span::{SpanGuard, begin, begin_with, count_allocated};

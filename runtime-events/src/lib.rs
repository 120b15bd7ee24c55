//! An always-on flight recorder for Rust.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod atomics;
mod consumer;
mod error;
mod filter;
mod format;
mod future;
pub mod payload;
mod probes;
mod producer;
mod register;
mod size;
pub mod sources;
mod span_name;
mod sys;
mod tag_search;
pub mod testing;
mod text;
#[doc(hidden)]
pub mod tools;
mod vocabulary;

pub use consumer::{Callbacks, Cursor, Lost, Record, RecordKind, Span, Tag};
pub use error::{Error, ErrorKind};
pub use format::catalog::EventKind;
pub use future::Spanned;
pub use payload::EventPayload;
pub use payload::internal::{DecodeError, Value};
pub use producer::{Config, SpanGuard, is_active, path, pause, resume, runtime, start};
pub use register::{Registered, register};
pub use runtime_events_macros::{EventPayload, event, events, scope, span, spanned};

//! All of [`runtime-events`](https://docs.rs/runtime-events) except its macros. Use that crate,
//! which re-exports this one.
//!
//! By default this crate does not depend on the macros, so it need not wait for them to compile.

// Some of what the reading modules hold is used only through `tools`.
mod api;
mod atomics;
#[cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]
mod consumer;
mod error;
#[cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]
mod format;
#[cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]
mod model;
#[cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]
pub mod payload;
mod producer;
#[cfg(feature = "recordings")]
mod recording;
pub mod sources;
#[cfg_attr(not(feature = "tools"), allow(dead_code, unused_imports))]
mod sys;
mod text;
mod utc;

#[doc(hidden)]
pub use api::__private;
pub use api::testing;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub use api::tools;
#[cfg(feature = "tokio")]
pub use consumer::RecordStream;
pub use consumer::{
    Callbacks, Cursor, DeclaredEvent, Follow, Lost, OpenSpan, OwnedRecord, RecordedProcess,
};
pub use error::{Error, ErrorKind};
pub use model::{Record, RecordKind, Span, Tag};
pub use payload::EventPayload;
pub use payload::internal::{DecodeError, Value};
pub use producer::future::Spanned;
pub use producer::{
    Config, Registered, RegisteredSpan, SpanGuard, is_active, path, pause, register, register_span,
    resume, runtime, start,
};
#[cfg(feature = "macros")]
#[allow(unused_imports, reason = "each source uses some of these, and any may be disabled")]
use runtime_events_macros::{EventPayload, event, events};

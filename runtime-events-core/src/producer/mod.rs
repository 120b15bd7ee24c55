//! The writing half of the library. No probe takes a lock, allocates or waits, not even the first
//! probe of a site, a thread or the process.
//!
//! Imports run one way: `probe` -> `lifecycle` -> `writer`, `site` -> `file`.

mod file;
mod lifecycle;
mod probe;
mod site;
mod writer;

#[cfg(feature = "tower")]
pub(crate) use file::catalog::EventId;
pub use lifecycle::config::{Config, start};
pub use lifecycle::control::*;
#[cfg(native_frames)]
pub(crate) use lifecycle::crash::record_crashes;
#[cfg(feature = "alloc")]
pub(crate) use lifecycle::exit::flush_at_exit;
#[cfg(any(feature = "sync", feature = "tokio"))]
pub(crate) use lifecycle::startup::thread_id;
pub use probe::register::{Registered, RegisteredSpan, register, register_span};
pub use probe::runtime;
pub(crate) use probe::{future, late_fields, macro_support};
#[cfg(feature = "log")]
pub(crate) use site::declaration::SiteSchema;
pub use site::declaration::{Name, Site};
pub use site::summary::DocSummary;
#[cfg(feature = "tower")]
pub(crate) use writer::current::FORKED_NS;
#[cfg(feature = "sync")]
pub(crate) use writer::current::lock_slots;
#[cfg(feature = "tools")]
pub use writer::events::custom;
#[cfg(feature = "tracing")]
pub(crate) use writer::shared_span::{Closing, SharedPoll, SharedSpan};
#[cfg(feature = "tools")]
pub use writer::span::begin_with;
pub use writer::span::{SpanGuard, begin};
#[cfg(feature = "tokio")]
pub(crate) use writer::wakes;
#[allow(unused_imports, reason = "each source uses some of these, and any may be disabled")]
pub(crate) use writer::{async_span::*, current::IS_COMPILED_IN, events::*, span::*};

//! The recorder. No probe takes a lock, allocates or waits, also when it is the first of its
//! site, its thread or its process.

mod async_span;
mod catalog;
mod clock;
mod config;
mod control;
mod dead_files;
mod ending;
mod failure;
mod folder;
mod fork;
#[cfg(feature = "alloc")]
pub(crate) mod last_words;
mod lease;
mod listing;
mod panics;
mod probes;
mod recorder;
mod ring;
pub mod runtime;
mod settings;
mod site;
mod span;
mod startup;
mod storage;
mod thread;
mod utc_anchor;

#[cfg(feature = "tracing")]
pub(crate) use async_span::SharedSpan;
pub use async_span::{AsyncSpan, Cause, Outcome, Poll};
pub use config::{Config, start};
pub(crate) use control::{current_file, ring_position};
pub use control::{is_active, path, pause, resume};
pub use probes::{custom, custom_in, int, now_ns, unit};
pub use site::{Describe, EventId, Name, Site};
pub use span::{SpanGuard, begin, begin_with, count_allocated};
#[cfg(feature = "sync")]
pub(crate) use thread::thread_id;

/// False where every probe is compiled away.
pub(crate) const IS_COMPILED_IN: bool = cfg!(all(recording, not(feature = "off")));

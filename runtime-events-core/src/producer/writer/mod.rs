//! Writes records to the calling thread's ring.

pub(super) mod async_span;
mod clock;
mod conversion;
pub(super) mod current;
pub(super) mod events;
mod history;
pub(super) mod late_fields;
mod lease;
mod ring;
#[cfg(feature = "tracing")]
pub(super) mod shared_span;
pub(super) mod span;
pub(super) mod thread;
#[cfg(feature = "tokio")]
pub(crate) mod wakes;

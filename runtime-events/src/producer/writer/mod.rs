//! Writes records to the calling thread's ring.

pub(super) mod async_span;
mod clock;
pub(super) mod current;
pub(super) mod events;
mod lease;
mod ring;
pub(super) mod span;
pub(super) mod thread;

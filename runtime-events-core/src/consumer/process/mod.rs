//! Finds, launches, controls and reads one recorded process.
//!
//! A `Process` has a `FileReader`, with a `RingReader` for each ring. A `RingReader` copies
//! segments to the queue of an `ItemStream`, which decodes them. Replaying a recording fills the
//! same queues.

pub(super) mod clock;
#[cfg(feature = "tools")]
pub(super) mod control;
pub(super) mod descendants;
pub(super) mod discover;
pub(super) mod file_reader;
pub(super) mod item_stream;
pub(super) mod launch;
pub(super) mod launch_folder;
pub(super) mod recorded_process;
mod ring_reader;

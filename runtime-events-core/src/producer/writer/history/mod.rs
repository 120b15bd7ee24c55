//! What a thread does for the history. Whatever writes to the file or to a note runs under the
//! ring's busy mark, unless it is one atomic operation.
//!
//! Every span is counted. A span with a *note* keeps its fields at hand until it ends. A slow span
//! then builds its *path*: its own step, followed by the path of the child that explains it, or by
//! the cause of its own time. It offers the path to retention, and passes it up to its parent.

mod activities;
mod counting;
mod ending;
mod idle;
mod lane;
mod notes;
mod path;
mod samples;
mod stacks;
mod steps;
mod waits;
#[cfg(feature = "tokio")]
mod wakes;

pub(crate) use counting::{Count, QuickCount};
pub(crate) use ending::Ending;
pub(crate) use lane::{Lane, ThreadHistory};
pub(crate) use notes::{Begin, release_without_lane};
#[cfg(feature = "tokio")]
pub(crate) use wakes::CURRENT_TASK;

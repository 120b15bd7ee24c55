//! Records what a tokio runtime and its tasks do. It needs no `tokio_unstable`.
//!
//! ```
//! use runtime_events::sources;
//!
//! let mut builder = tokio::runtime::Builder::new_current_thread();
//! let runtime = sources::tokio::instrument(&mut builder).build()?;
//! let answer = runtime.block_on(async { sources::tokio::spawn(async { 42 }).await })?;
//! assert_eq!(answer, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod task;
mod worker;

pub use events::{AliveTasks, BusyNs, GlobalQueueDepth, Park, Parks, Tag, Task, Workers};
pub use task::spawn;
pub use worker::instrument;

#[crate::events(crate = crate)]
mod events {
    use crate::event;

    /// A span in which a worker has nothing to run.
    #[event("tokio.park", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Park {
        /// Which call of [`instrument`](super::instrument) set up the worker's runtime, from 0.
        pub runtime: u32,
    }

    /// An async span over a task of [`spawn`](super::spawn). Each poll carries the time since the
    /// task was spawned or woken.
    #[event("tokio.task", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Task<'a> {
        /// The file in which the task was spawned.
        pub file: &'a str,
        /// The line on which it was spawned.
        pub line: u32,
    }

    /// How many workers the runtime has.
    #[event("tokio.workers", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Workers(pub u64);

    /// How many tasks have been spawned, in any way, and have not ended.
    #[event("tokio.alive-tasks", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AliveTasks(pub u64);

    /// How many tasks wait in the queue that all workers share.
    #[event("tokio.global-queue-depth", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct GlobalQueueDepth(pub u64);

    /// The time that all workers together have been busy since the runtime was built.
    #[event("tokio.busy-ns", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct BusyNs(pub u64);

    /// How often all workers together have parked since the runtime was built.
    #[event("tokio.parks", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Parks(pub u64);
}

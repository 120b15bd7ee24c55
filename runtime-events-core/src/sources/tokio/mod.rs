//! Records the activity of a tokio runtime and its tasks. Does not need `tokio_unstable`.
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

pub(crate) mod entry;
mod task;
mod worker;

pub use events::{AliveTasks, BusyNs, GlobalQueueDepth, Park, Parks, Tag, Task, Workers};
pub use task::{Traced, spawn, spawn_blocking, traced};
pub use worker::instrument;

#[crate::events(crate = crate)]
mod events {
    use crate::event;

    /// A span in which a worker has nothing to run.
    #[event("tokio.park", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Park {
        /// The worker's runtime: 0 for the first [`instrument`](super::instrument) call, and so on.
        pub runtime: u32,
    }

    /// An async span that covers a spawned task.
    ///
    /// It is recorded by [`spawn`](super::spawn), [`spawn_blocking`](super::spawn_blocking) and
    /// [`traced`](super::traced). Its parent is the async span that spawned it. Each poll records the
    /// time since the task was spawned or woken.
    #[event("tokio.task", span, crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Task<'a> {
        /// The file in which the task was spawned.
        pub file: &'a str,
        /// The line on which the task was spawned.
        pub line: u32,
    }

    /// How many workers the runtime has.
    #[event("tokio.workers", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Workers(pub u64);

    /// How many tasks are alive, however they were spawned.
    #[event("tokio.alive-tasks", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AliveTasks(pub u64);

    /// How many tasks wait in the queue that all workers share.
    #[event("tokio.global-queue-depth", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct GlobalQueueDepth(pub u64);

    /// The total busy time of all workers since the runtime was built, in nanoseconds.
    #[event("tokio.busy-ns", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct BusyNs(pub u64);

    /// The total number of times that workers have parked since the runtime was built.
    #[event("tokio.parks", crate = crate)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Parks(pub u64);
}

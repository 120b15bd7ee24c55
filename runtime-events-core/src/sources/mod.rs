//! Ready-made integrations for the allocator, locks, tokio and logging, each set up in one line.
//!
//! Each module is behind the cargo feature of its name, and has a `Tag` for consumers to match.
//! The exception is `crash`, which needs the feature `stacks` and writes no records.
//!
//! | Module | Records |
//! |---|---|
//! | `alloc` | live bytes, totals, sizes, very large allocations, and the bytes allocated in each span |
//! | `crash` | a fatal signal, its thread and its native frames |
//! | `sync` | waits for a `Mutex` or `RwLock`, and who held it |
//! | `tokio` | idle workers, the runtime's metrics, and each task's polls, scheduling delay and long waits |
//! | `tower` | HTTP and gRPC requests, served and sent, with their W3C trace context |
//! | `tracing` | the spans and events of code that uses `tracing` |
//! | `log` | the messages of code that uses `log` |

#[cfg(feature = "alloc")]
pub mod alloc;
#[cfg(feature = "stacks")]
pub mod crash;
#[cfg(any(feature = "tokio", feature = "tracing"))]
mod link;
#[cfg(feature = "log")]
pub mod log;
#[cfg(any(feature = "log", feature = "tracing"))]
mod shape;
#[cfg(feature = "sync")]
pub mod sync;
#[cfg(feature = "tokio")]
mod task;
#[cfg(feature = "tokio")]
pub mod tokio;
#[cfg(feature = "tower")]
pub mod tower;
#[cfg(feature = "tracing")]
pub mod tracing;

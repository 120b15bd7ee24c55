//! An always-on flight recorder for Rust.
//!
//! Spans and typed events go to per-thread rings in a memory-mapped file. Any process can read that
//! file, live or after a crash, with a [`Cursor`] or with the `rte` command. A probe takes no lock,
//! does not allocate and never waits for a reader.
//!
//! ```
//! use runtime_events::{Cursor, event, span};
//!
//! #[event("queue.depth")]
//! struct Depth(u32);
//!
//! #[span]
//! fn enqueue() {
//!     Depth(3).emit();
//! }
//!
//! # runtime_events::Config::new().dir(std::env::temp_dir()).start()?;
//! runtime_events::start()?; // or RUNTIME_EVENTS_START=1, with no call at all
//! enqueue();
//!
//! let mut cursor = Cursor::current()?.ordered(); // or attach(pid), open(path), launch(command)
//! while let Some(record) = cursor.read()? {
//!     match record.decode::<Depth>()? {
//!         Some(Depth(depth)) => println!("{depth} are queued"),
//!         None => println!("{} {}", record.kind().name(), record.name()),
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | time code | [`#[span]`](macro@span), [`scope!`], [`spanned!`], [`record!`], [`register_span`] |
//! | declare events | [`#[event]`](macro@event), [`#[events]`](macro@events), [`EventPayload`](trait@EventPayload), [`register`] |
//! | control recording | [`start`], [`Config`], [`pause`], [`resume`] |
//! | read records | [`Cursor`], [`Callbacks`], [`testing::capture`] |
//! | record the allocator, locks, tokio, tower, `tracing`, `log` or crashes | [`sources`] |
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Effect |
//! |---|---|
//! | `alloc`, `sync`, `tokio`, `tracing`, `log` | each adds that module of [`sources`] |
//! | `tokio` | also adds `#[runtime_events::main]` and `Cursor::into_stream` |
//! | `stacks` | records the native frames of wakes and panics, and adds `sources::crash`; Linux on x86-64 and aarch64 |
//! | `tower`, `axum` | `tower` adds that module of [`sources`]; `axum` makes it record the matched route |
//! | `serde` | `#[payload(serde)]` records a field of any `Serialize` type |
//! | `bytes`, `chrono`, `http`, `indexmap`, `jiff`, `smallvec`, `time`, `uuid` | each makes that crate's common types payloads |
//! | `recordings` | [`Cursor::open`] also reads `.rte` recordings; needs a C compiler |
//! | `off` | compiles every probe away; set it only in the final binary |
//!
//! Recording works on 64-bit Linux, macOS and Windows (MSVC). Elsewhere probes do nothing, and
//! [`start`] fails.

// The code is in a crate of its own so that it compiles at the same time as the macros.
#[doc(inline)]
pub use runtime_events_core::*;
#[cfg(feature = "tokio")]
pub use runtime_events_macros::main;
pub use runtime_events_macros::{EventPayload, event, events, record, scope, span, spanned};

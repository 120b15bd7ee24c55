//! Turns the records of [`runtime_events`] into span instances and reports. `rte` is built on it.
//!
//! [`spans()`] yields whole span instances. [`analyze`] runs an analysis, or a tuple of them in
//! one pass. The reports own their data, and `serde_json` turns them into `rte`'s JSON.
//!
//! ```no_run
//! use runtime_events::Cursor;
//! use runtime_events_analysis::{Explain, Stats, analyze};
//!
//! let (stats, explained) = analyze(Cursor::attach(4711)?, (Stats::new(), Explain::new()))?;
//! for span in &stats.spans {
//!     println!("{}: {} instances, p99 {} ns", span.name, span.count, span.p99_ns);
//! }
//! for finding in &explained.findings {
//!     println!("{}", finding.verdict);
//! }
//! # Ok::<(), runtime_events::Error>(())
//! ```
//!
//! With the feature `recordings`, `Cursor::open` also reads `.rte` recordings. With `symbols`,
//! reports name the native frames that a program records with the feature `stacks`.

mod coverage;
mod cpu;
mod eio;
pub mod explain;
pub mod lifetime;
mod read;
mod rows;
pub mod stack;
pub mod stats;

// The hidden modules are for `rte`, which pins this crate's version. Any release may change them.
#[doc(hidden)]
pub mod aggregate;
#[doc(hidden)]
pub mod by_field;
#[doc(hidden)]
pub mod call_tree;
#[doc(hidden)]
pub mod collections;
#[doc(hidden)]
pub mod diff;
#[doc(hidden)]
pub mod gc;
#[doc(hidden)]
pub mod native;
#[doc(hidden)]
pub mod overview;
#[doc(hidden)]
pub mod periods;
#[doc(hidden)]
pub mod records;
#[doc(hidden)]
pub mod spans;
#[doc(hidden)]
pub mod symbols;
#[doc(hidden)]
pub mod top;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod wakes;
#[doc(hidden)]
pub mod window;

/// The parts of reports that come from native stacks.
pub mod profile {
    #[doc(inline)]
    pub use crate::native::{
        Call, Hotspot, NoFunction, Profile, ProfileRow, StackFrame, Unsampled,
    };
}

pub use coverage::Coverage;
pub use read::{Analysis, SpanInstance, Spans, analyze, spans};
#[doc(inline)]
pub use spans::{Outcome, SpanId};
#[doc(no_inline)]
pub use {explain::Explain, lifetime::Lifetime, stack::Stacks, stats::Stats};

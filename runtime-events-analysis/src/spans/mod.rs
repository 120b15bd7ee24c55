//! The span engine, which turns records into span instances for every analysis and export.
//!
//! Each span whose begin or end was read, or that a sync record names, reaches [`SpanSink::span`]
//! once: when it ends, or when it turns out that no end will come. There are two exceptions, both
//! after loss. An OCaml end without its begin has no duration, and is dropped. A span that is open
//! across a gap, and nested too deeply for a sync record to name, is emitted twice: as
//! [`Outcome::Lost`], and again when it ends.
//!
//! Past [`MAX_OPEN`] open spans, newer ones are evicted and only counted, in
//! [`OpenSpans::untracked`]. An evicted span reaches [`SpanSink::span`] only if it has more records.
//!
//! What the rings have lost is taken from the process's history, where that has it: open async
//! spans join the others, and slow or failed spans reach [`SpanSink::kept`].

mod async_spans;
mod engine;
mod factory;
mod fields;
mod history;
mod limits;
mod middle;
mod nesting;
mod picked;
mod recursion;
mod sink;
mod slots;
mod span;

pub use engine::Engine;
pub(crate) use fields::SHORT_BYTES;
pub use fields::{merged_fields, named_fields};
pub use limits::{MAX_OPEN, Overflow};
pub(crate) use middle::OUTER_SPANS;
pub use nesting::OpenSpans;
pub use picked::Picked;
pub(crate) use sink::forward;
pub use sink::{Flow, SpanSink};
pub(crate) use slots::{Slot, SpanData};
pub use span::{AsyncInfo, KeptIncident, KeptSpan, Outcome, Span, SpanId};

pub use crate::rows::SpanEvent;

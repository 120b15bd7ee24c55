//! Reads a [`Cursor`](runtime_events::Cursor) through the span engine.

mod analyze;
mod instances;

pub use analyze::{Analysis, analyze};
pub use instances::{SpanInstance, Spans, spans};

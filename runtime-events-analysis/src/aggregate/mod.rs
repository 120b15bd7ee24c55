//! The mergeable tallies of spans and of counters, which every report adds up its numbers with.

mod counter;
mod durations;
mod span;

pub use counter::CounterTally;
pub use durations::{Durations, Histogram};
pub use span::SpanTally;

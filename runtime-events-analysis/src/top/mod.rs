//! Cuts records into intervals and reports on the latest ones, for `rte top`.
//!
//! Intervals follow the records' timestamps. So what the rings already held becomes history, and a
//! recording gives the same statistics as its process gave live.

mod current;
mod history;
mod interval;
mod meter;
mod report;

pub use history::History;
pub use interval::{Interval, NameTally, OpenSpan, ThreadRow};
pub use meter::{Meter, ProcessSummary, Viewer};
pub use report::{CounterRow, Report, Series, SpanRow};

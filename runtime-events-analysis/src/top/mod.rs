//! Cuts records into intervals and reports on the latest ones, for `rte top`.
//!
//! Intervals follow the records' timestamps. So what the rings already held becomes history, and a
//! recording gives the same statistics as its process gave live.

mod boundaries;
mod current;
mod history;
mod interval;
mod meter;
mod process_summary;
mod report;

pub use history::History;
pub use interval::{Interval, NameTally, OpenSpan, ThreadRow};
pub use meter::{Meter, Viewer};
pub use process_summary::ProcessSummary;
pub use report::{CounterRow, Report, Series, SpanRow};

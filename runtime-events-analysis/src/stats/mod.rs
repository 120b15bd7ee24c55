//! Totals and percentiles by name: the report of `rte stats`.

mod analysis;
mod report;

pub use analysis::Stats;
pub use report::{CounterRow, EventRow, LossRow, ProcessRow, Report, SpanRow};

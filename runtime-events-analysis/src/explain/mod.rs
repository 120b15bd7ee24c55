//! Why the slowest instances of a span were slow: the report of `rte explain`.

mod analysis;
mod collect;
mod diagnose;
mod period;
#[doc(hidden)]
pub mod phrases;
mod report;
mod role;

pub use analysis::Explain;
pub use report::{
    Activity, AsyncTime, Cause, CauseKind, EventCount, Finding, Instance, Label, Report, Step,
};

pub use crate::cpu::{CpuState, CpuTime};

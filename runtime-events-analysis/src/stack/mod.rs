//! The spans that each thread is in, and what the process did last: the report of `rte stack`.

mod analysis;
mod report;

pub use analysis::Stacks;
pub use report::{
    LastRecord, OpenSpan, ProcessStacks, ProcessState, Report, SuspendedSpan, ThreadStack,
};

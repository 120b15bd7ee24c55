//! Reads native stacks: whose code each frame is, which frame to blame, and which to fold away.

mod call;
mod culprit;
mod fold;
mod place;
mod profile;
mod report;

pub use call::describe_call;
pub use culprit::Culprit;
pub(crate) use culprit::runs_task;
pub use fold::{Folded, fold};
#[cfg(feature = "symbols")]
pub(crate) use place::RUNTIME_CRATES;
pub use place::{OR, Place, is_runtime, short_name};
pub use profile::{
    Amount, Hotspot, NoFunction, Profile, ProfileRow, SampleLog, Site, SpanProfiler, SpanTallies,
    StackTally, Unsampled,
};
pub use report::{Call, StackFrame};

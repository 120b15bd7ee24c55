//! Adds stack samples up by the function to blame, for `explain`, `stats` and `top`.

mod by_span;
mod hotspot;
mod log;
mod site;
mod tally;
mod unsampled;

pub use by_span::{Profile, ProfileRow, SpanProfiler, SpanTallies};
pub use hotspot::{Hotspot, NoFunction};
pub use log::SampleLog;
pub use site::Site;
pub use tally::{Amount, StackTally};
pub use unsampled::Unsampled;

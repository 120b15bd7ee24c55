//! What a garbage collector did, from the records of OCaml or `runtime_events::runtime`.

mod analysis;
mod pauses;
mod report;
mod role;

pub use analysis::GcStats;
pub use pauses::PauseRow;
pub use report::{DomainRow, Report, Words};
pub use role::{is_pause, is_pause_phase};

//! Everything that `rte` prints: where it goes, and how text, figures and tables look.

mod destination;
mod distortion;
mod escape;
pub mod explain;
pub mod export;
pub mod gc_stats;
pub mod json;
pub mod json_records;
pub mod json_stack;
pub mod near_names;
pub mod notice;
pub mod progress;
pub mod records;
pub mod saved;
pub mod stack;
pub mod stats;
pub mod style;
mod table;
pub mod top;
pub mod units;

use runtime_events::tools::{Ending, Status};

pub use destination::{Output, OutputArgs};
pub use escape::Escaped;
pub use table::{Cell, Table};

/// How a process is named to the user: `server (pid 4711)`. It is not yet escaped.
pub fn process_title(program: &str, pid: u32) -> String {
    if program.is_empty() { format!("pid {pid}") } else { format!("{program} (pid {pid})") }
}

/// One word for how a process is doing. `dead` is an end without a word.
pub fn process_state(status: &Status) -> &'static str {
    match status.ending {
        _ if status.alive && status.paused => "paused",
        _ if status.alive => "running",
        Ending::Exited | Ending::Preserved => "exited",
        Ending::Panicked => "panicked",
        Ending::Unknown => "dead",
    }
}

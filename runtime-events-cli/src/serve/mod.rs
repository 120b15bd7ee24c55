//! Feeds a fleet's own engines. Sockets belong to other threads, which reading never waits for.

mod delivery;
#[cfg(feature = "prometheus")]
pub mod metrics;
#[cfg(feature = "otlp")]
pub mod otlp;

use runtime_events::tools::ProcessInfo;

pub use crate::os::keep_buffers_out_of_the_heap;

/// The name that a process's series and spans go by. A dead OCaml program's file tells none.
fn program_name(info: &ProcessInfo) -> &str {
    info.program.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("unknown")
}

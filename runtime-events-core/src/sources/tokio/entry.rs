//! What `#[runtime_events::main]` calls.

use std::io::{self, Write};

use tokio::runtime::Builder;

/// Starts recording, and instruments the runtime. If recording cannot start, the program goes on.
pub fn start_with_runtime(builder: &mut Builder) -> &mut Builder {
    if let Err(error) = crate::producer::start() {
        // `eprintln!` would panic if the stream is closed.
        _ = writeln!(io::stderr(), "runtime-events: {error}");
    }
    super::instrument(builder)
}

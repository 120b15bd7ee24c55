//! Starts, pauses and resumes recording in this process.

use crate::status::{guarded, rtev_status, without_status};

/// Starts recording, configured by the `RUNTIME_EVENTS_*` variables. A second call does nothing.
/// With `RUNTIME_EVENTS_START=1` this call is not needed: the first write starts recording.
#[unsafe(no_mangle)]
pub extern "C" fn rtev_start() -> rtev_status {
    guarded(|| Ok(runtime_events::start()?))
}

/// Stops all writes until `rtev_resume`. Spans that are open still record their ends.
#[unsafe(no_mangle)]
pub extern "C" fn rtev_pause() {
    without_status(runtime_events::pause);
}

/// Undoes `rtev_pause`, or `rte pause`.
#[unsafe(no_mangle)]
pub extern "C" fn rtev_resume() {
    without_status(runtime_events::resume);
}

/// Whether recording has started and is not paused.
#[unsafe(no_mangle)]
pub extern "C" fn rtev_are_active() -> bool {
    without_status(runtime_events::is_active).unwrap_or(false)
}

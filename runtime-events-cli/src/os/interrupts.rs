//! Counts the requests to stop: the user's to `rte`, and `rte`'s to a launched program.
//! A signal handler may call any of these functions.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

static INTERRUPTS: AtomicU32 = AtomicU32::new(0);
static HAS_ASKED_PROGRAM: AtomicBool = AtomicBool::new(false);

/// How many times the user has asked `rte` to stop.
pub fn interrupts() -> u32 {
    INTERRUPTS.load(Relaxed)
}

/// Whether the launched program has been asked to end, by the user or by `rte`.
pub fn was_asked_to_end() -> bool {
    interrupts() > 0 || HAS_ASKED_PROGRAM.load(Relaxed)
}

/// Returns whether `rte` must end at once. A third interrupt means that it is stuck, for example on
/// a stalled output pipe.
pub(super) fn count_interrupt() -> bool {
    INTERRUPTS.fetch_add(1, Relaxed) >= 2
}

pub(super) fn note_request_to_program() {
    HAS_ASKED_PROGRAM.store(true, Relaxed);
}

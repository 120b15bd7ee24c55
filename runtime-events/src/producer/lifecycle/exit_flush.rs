//! Lets the allocator source record at thread or process exit, while the thread still has its ring.

use super::startup;
use crate::producer::writer::thread::{EXIT_FLUSH, EndOfThread};
use crate::sys;

/// Calls `flush` when this thread exits, possibly twice, and on the thread that exits the process.
///
/// This avoids a thread-local destructor, because registering one may allocate.
pub(crate) fn register(flush: &'static fn()) {
    let _os_error = sys::SavedOsError::new();
    let _ = EXIT_FLUSH.set(flush);
    // The exit hook cancels the callback below if this library is unloaded.
    startup::install_process_hooks();
    sys::call_at_thread_exit::<EndOfThread>();
}

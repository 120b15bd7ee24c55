//! Lets the allocator record as a thread or the process ends, while the thread still has its ring.

use super::startup;
use crate::producer::writer::thread::{EXIT_FLUSH, EndOfThread};
use crate::sys;

/// Has `flush` called when this thread ends, perhaps twice, and on the thread that ends the process.
///
/// A thread-local destructor would not do: registering one may allocate.
pub(crate) fn register(flush: &'static fn()) {
    let _os_error = sys::SavedOsError::new();
    let _ = EXIT_FLUSH.set(flush);
    // These withdraw the call below if our library is unloaded.
    startup::install_process_hooks();
    sys::call_at_thread_exit::<EndOfThread>();
}

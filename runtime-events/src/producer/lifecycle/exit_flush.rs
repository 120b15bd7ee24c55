//! Lets the allocator record as a thread or the process ends, while the thread still has its ring.

use once_cell::race::OnceRef;

use super::startup;
use super::thread::EndOfThread;
use crate::sys;

static WRITER: OnceRef<'static, fn()> = OnceRef::new();

/// Has `writer` called when this thread ends, perhaps twice, and on the thread that ends the process.
///
/// A thread-local destructor would not do: registering one may allocate.
pub(crate) fn arrange(writer: &'static fn()) {
    let _errno = sys::KeptErrno::new();
    let _ = WRITER.set(writer);
    // These withdraw the call below if our library is unloaded.
    startup::install_process_hooks();
    sys::call_at_thread_exit::<EndOfThread>();
}

pub(super) fn write() {
    if let Some(writer) = WRITER.get() {
        writer();
    }
}

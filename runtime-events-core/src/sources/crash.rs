//! Keeps a fatal signal, its thread and its native frames, for `rte stack`.
//!
//! ```
//! runtime_events::sources::crash::install();
//! ```

/// Handles `SIGSEGV`, `SIGBUS`, `SIGILL`, `SIGFPE` and `SIGABRT`. Stack overflows and failed
/// allocations end in one of those.
///
/// Each signal's earlier handler still runs, and the exit status and the core dump stay the same.
/// A handler that is installed later takes the place of this one, so call this last.
///
/// It may be called before [`start`](crate::start), and more than once. It does nothing with the
/// feature `off`, or anywhere but on Linux on x86-64 or aarch64.
pub fn install() {
    #[cfg(native_frames)]
    crate::producer::record_crashes();
}

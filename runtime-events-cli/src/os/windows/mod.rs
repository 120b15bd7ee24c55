//! Windows 10 and later.

pub mod files;
pub mod memory;
pub mod program;
pub mod replace;
pub mod shell;
pub mod signals;
pub mod terminal;

use std::{panic, thread};

/// Runs `work` on a stack of 8 MiB. The main thread has only 1 MiB, and the limits on the depth of
/// payloads and span trees are the same on every system.
pub fn with_large_stack<T: Send + 'static>(work: fn() -> T) -> T {
    match thread::Builder::new().name("main".into()).stack_size(8 << 20).spawn(work) {
        Ok(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
        Err(_) => work(),
    }
}

//! Linux, macOS and other Unix systems.

pub mod files;
pub mod memory;
pub mod program;
pub mod replace;
pub mod shell;
pub mod signals;
pub mod terminal;

/// Runs `work` on a stack of 8 MiB, which is what the main thread usually has.
pub fn with_large_stack<T: Send>(work: fn() -> T) -> T {
    work()
}

//! The operations that depend on the operating system. Each platform's folder offers the same ones.

mod interrupts;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod no_sampler;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use interrupts::{interrupts, was_asked_to_end};
#[cfg(target_os = "linux")]
pub use linux::Sampler;
#[cfg(not(target_os = "linux"))]
pub use no_sampler::Sampler;
#[cfg(unix)]
use unix as platform;
#[cfg(windows)]
use windows as platform;

pub use self::platform::{
    files::*, memory::*, program::*, replace::*, shell, signals::*, terminal::*, with_large_stack,
};

/// Whether `rte` and the library can take native stacks on this system.
pub const HAS_NATIVE_STACKS: bool = cfg!(target_os = "linux");

//! The operations that depend on the operating system. Each platform's folder offers the same ones.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod no_sampler;
#[cfg(unix)]
mod unix;

#[cfg(target_os = "linux")]
pub use linux::Sampler;
#[cfg(not(target_os = "linux"))]
pub use no_sampler::Sampler;
#[cfg(unix)]
pub use unix::{files::*, memory::*, replace::*, signals::*, terminal::*};

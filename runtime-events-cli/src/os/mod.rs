//! The operations that depend on the operating system. Each platform's folder offers the same ones.

#[cfg(target_os = "linux")]
pub mod linux;
#[cfg(unix)]
mod unix;

#[cfg(unix)]
pub use unix::{files::*, memory::*, replace::*, signals::*, terminal::*};

//! The operations that depend on the operating system. Each platform's folder offers the same ones.

#[cfg(unix)]
mod unix;

#[cfg(unix)]
pub use unix::{files::*, memory::*, replace::*, signals::*, terminal::*};

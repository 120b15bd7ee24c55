//! Linux, macOS and other Unix systems.

pub mod files;
pub mod memory;
pub mod replace;
pub mod signals;
pub mod terminal;

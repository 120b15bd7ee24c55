//! An always-on flight recorder for Rust.

mod atomics;
mod error;
mod filter;
mod format;
mod sys;
mod text;
mod vocabulary;

pub use error::{Error, ErrorKind};

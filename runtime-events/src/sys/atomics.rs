//! The atomics of the ring protocol. The loom models compile the two `ring` modules against their
//! own version of this module, and so check the shipped code.

pub(crate) use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
pub(crate) use std::sync::atomic::{AtomicU64, fence};

pub(crate) use crate::sys::append_words;

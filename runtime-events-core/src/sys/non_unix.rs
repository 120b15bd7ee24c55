//! What all systems other than Unix share: paths are Unicode, and a mapped file cannot be truncated.

use std::path::Path;
use std::sync::atomic::AtomicU64;

pub fn path_from_bytes(bytes: &[u8]) -> Option<&Path> {
    std::str::from_utf8(bytes).ok().map(Path::new)
}

/// Does nothing, since there is no truncation to survive.
pub fn survive_truncation() {}

#[derive(Debug)]
pub(crate) struct FaultWatch;

impl FaultWatch {
    pub(crate) fn new(_: &[AtomicU64]) -> Self {
        Self
    }

    pub(crate) fn is_guarded(&self) -> bool {
        true
    }

    pub(crate) fn fault_offset(&self) -> Option<usize> {
        None
    }
}

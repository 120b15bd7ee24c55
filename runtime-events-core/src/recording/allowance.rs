//! Limits the memory that recordings may make a reader use for their processes, rings, events and
//! stacks. Without a limit, a few compressed bytes could declare millions of them.

use std::mem;
use std::path::Path;

use crate::model::read_error;
use crate::{Error, ErrorKind};

/// The approximate memory that a reader needs for a process, a ring or a stack.
pub(crate) const ENTRY_BYTES: usize = 1024;
const BASE_BYTES: usize = 128 << 20;
const BYTES_PER_STORED_BYTE: usize = 1024;

/// One allowance serves all of a reader's recordings, so many small files earn no more than one.
#[derive(Debug)]
pub(crate) struct Allowance {
    bytes_left: usize,
    has_refused: bool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { bytes_left: BASE_BYTES, has_refused: false }
    }
}

impl Allowance {
    pub(crate) fn earn(&mut self, stored_bytes: usize) {
        let earned = stored_bytes.saturating_mul(BYTES_PER_STORED_BYTE);
        self.bytes_left = self.bytes_left.saturating_add(earned);
    }

    pub(crate) fn bytes_left(&self) -> usize {
        self.bytes_left
    }

    pub(crate) fn charge(&mut self, bytes: usize) -> Option<()> {
        let left = self.bytes_left.checked_sub(bytes);
        self.has_refused |= left.is_none();
        left.map(|left| self.bytes_left = left)
    }

    /// Fails if a charge was refused since the last call.
    pub(crate) fn check(&mut self, path: &Path) -> Result<(), Error> {
        if !mem::take(&mut self.has_refused) {
            return Ok(());
        }
        let cause = format!(
            "its processes, threads and events need more memory than the limit of {} MiB plus \
             {BYTES_PER_STORED_BYTE} times the size of the recordings; read fewer files at once, \
             or record fewer processes in one",
            BASE_BYTES >> 20
        );
        Err(read_error::reading(ErrorKind::LimitReached, path, cause))
    }
}

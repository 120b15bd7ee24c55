//! The words of a stack: from perf's copy, or from the process as they are needed.

use runtime_events::tools::StackEnd;

use super::super::proc::Task;

/// Most stacks fit in one such read.
const WINDOW_BYTES: usize = 8 << 10;
/// An address this far above the stack pointer is not on the same stack.
const MAX_STACK_BYTES: u64 = 64 << 20;

pub(super) enum Memory<'a> {
    Copied { start: u64, bytes: &'a [u8], is_full: bool },
    Live { task: Task, start: u64, window: Vec<u8> },
}

impl Memory<'_> {
    pub(super) fn live(task: Task) -> Self {
        Self::Live { task, start: 0, window: Vec::new() }
    }

    pub(super) fn task(&self) -> Option<Task> {
        match self {
            Self::Copied { .. } => None,
            Self::Live { task, .. } => Some(*task),
        }
    }

    pub(super) fn word(&mut self, address: u64) -> Result<u64, StackEnd> {
        match self {
            Self::Copied { start, bytes, is_full } => {
                let is_above = address.wrapping_sub(*start) < MAX_STACK_BYTES;
                let end = if *is_full && is_above { StackEnd::TooDeep } else { StackEnd::Broken };
                word_in(*start, bytes, address).ok_or(end)
            }
            Self::Live { task, start, window } => {
                if let Some(word) = word_in(*start, window, address) {
                    return Ok(word);
                }
                // A frame's saved registers are just below its return address.
                *start = address.saturating_sub(64).max(address & !0xfff);
                window.resize(WINDOW_BYTES, 0);
                let length = task.memory(*start, window).map_or(0, <[u8]>::len);
                window.truncate(length);
                word_in(*start, window, address).ok_or(StackEnd::Broken)
            }
        }
    }
}

fn word_in(start: u64, bytes: &[u8], address: u64) -> Option<u64> {
    let offset = usize::try_from(address.checked_sub(start)?).ok()?;
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_le_bytes)
}

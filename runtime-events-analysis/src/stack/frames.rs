//! The report's types for native stacks.

use std::sync::Arc;

use runtime_events::tools::{NativeStack, StackEnd, StackSample};
use serde::Serialize;

use crate::native::{Call, StackFrame};

/// The native frames of one thread.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Frames {
    /// Outermost first, as spans are.
    pub frames: Vec<StackFrame>,
    /// `complete`, or why outer frames are missing: `too_deep`, `broken` (a caller could not be
    /// found for certain) or `unreadable`.
    pub end: &'static str,
    /// The middle of a very deep stack, which a crash does not keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<Omitted>,
    /// Why the frames have no names, and how to get them, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unnamed: Option<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub stack: Arc<NativeStack>,
}

/// Frames that are missing from the middle of a stack.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Omitted {
    /// How many there were.
    pub count: u64,
    /// The index of the frame that they came before.
    pub before: usize,
}

impl Frames {
    pub(super) fn of(stack: Arc<NativeStack>) -> Self {
        let frames = stack.frames.iter().rev().map(|frame| StackFrame::of(frame)).collect();
        let end = match stack.end {
            StackEnd::Complete => "complete",
            StackEnd::TooDeep => "too_deep",
            StackEnd::Broken => "broken",
            StackEnd::Unreadable => "unreadable",
        };
        Self { frames, end, omitted: None, unnamed: None, stack }
    }
}

/// The latest look at a thread from outside. The thread has recorded nothing since.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ThreadSample {
    /// When it was taken, on the monotonic clock.
    pub time_ns: u64,
    /// The time since then.
    pub age_ns: u64,
    /// What the thread was blocked in, or `None` if it was running.
    pub blocked: Option<Call>,
    /// Its native frames.
    #[serde(flatten)]
    pub frames: Frames,
}

impl ThreadSample {
    pub(super) fn of(sample: StackSample, now_ns: u64) -> Self {
        Self {
            time_ns: sample.time_ns,
            age_ns: now_ns.saturating_sub(sample.time_ns),
            blocked: sample.blocked.as_deref().map(Call::of),
            frames: Frames::of(sample.stack),
        }
    }
}

//! Folds the frames of the standard library and the runtime, which are most of a stack.

use std::borrow::Borrow;
use std::ops::Range;

use runtime_events::tools::NativeFrame;

use super::place::is_runtime;

/// A line of a stack, by index in its frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Folded {
    Frame(usize),
    /// At least two frames of the runtime.
    Runtime(Range<usize>),
}

/// `frames` are innermost first, as is the result. The runtime's function that the innermost other
/// frame called stays, since it says what the thread is doing.
pub fn fold(frames: &[impl Borrow<NativeFrame>]) -> Vec<Folded> {
    let is_folded = Vec::from_iter(frames.iter().map(|frame| is_runtime(frame.borrow())));
    let (mut lines, mut start) = (Vec::new(), 0);
    for run in is_folded.chunk_by(|a, b| a == b) {
        let end = start + run.len();
        let is_called = start == 0 && end < frames.len();
        let folded_end = if run[0] { end - usize::from(is_called) } else { start };
        let shown_from = if folded_end - start < 2 { start } else { folded_end };
        lines.extend((shown_from > start).then_some(Folded::Runtime(start..shown_from)));
        lines.extend((shown_from..end).map(Folded::Frame));
        start = end;
    }
    lines
}

//! Picks the frames that answer "where was it?".

use std::borrow::Borrow;

use runtime_events::tools::{Code, NativeFrame};

use super::place::{Place, is_runtime};

/// The frames that run a task. What is further out only runs the executor.
const TASK_RUNNERS: &[&str] = &["tokio::runtime::task::raw", "tokio::runtime::task::harness"];

/// Both may be missing, as in a stripped binary, or where the program's code was inlined into the
/// executor's and there is no debug info to say so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Culprit<'a> {
    /// The innermost frame of the program's own code.
    pub own: Option<&'a NativeFrame>,
    /// Where `own` entered the library that it is in. Without `own`, the innermost frame of any
    /// library. Never a frame of the standard library or the runtime.
    pub library: Option<&'a NativeFrame>,
}

impl<'a> Culprit<'a> {
    /// `frames` are innermost first.
    pub fn of(frames: &'a [impl Borrow<NativeFrame>]) -> Self {
        let frames = frames.iter().map(Borrow::borrow);
        let (mut innermost, mut outermost) = (None, None);
        for frame in frames.take_while(|frame| !runs_task(frame)) {
            if frame.code == Code::Own {
                return Self { own: Some(frame), library: outermost };
            }
            if frame.code == Code::Dependency && !is_runtime(frame) {
                (innermost, outermost) = (innermost.or(Some(frame)), Some(frame));
            }
        }
        Self { own: None, library: innermost }
    }
}

/// Waking and spawning a task go through the same modules as polling one.
pub(crate) fn runs_task(frame: &NativeFrame) -> bool {
    let place = Place::of(frame);
    place.is_in_any(TASK_RUNNERS) && place.mentions(&["::poll"])
}

//! Copies a thread's name and open spans into an incident.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use super::lane::{Frame, StackView};
use crate::format::history::note::Note;
use crate::format::history::parts::{PartList, kind};
use crate::format::ring::word;

/// Of a deeper stack, the middle is left out.
const OUTER_FRAMES: usize = 2;
const INNER_FRAMES: usize = 4;

impl StackView {
    /// Appends the thread's name and its outermost `count` frames, in at most `max_words`. The
    /// innermost frame has the first claim to room for its fields, and then the outermost.
    pub(super) fn write<const N: usize>(
        self,
        out: &mut PartList<N>,
        count: usize,
        max_words: usize,
    ) {
        let unused = out.room().saturating_sub(max_words);
        let long_name = &self.header[word::OWNER_LONG_NAME];
        let name = match long_name[0].load(Relaxed) {
            0 => &self.header[word::OWNER_NAME],
            _ => long_name,
        };
        let mut copy = [0; word::OWNER_LONG_NAME.end - word::OWNER_LONG_NAME.start];
        copy.iter_mut().zip(name).for_each(|(value, word)| *value = word.load(Relaxed));
        out.push(kind::THREAD_NAME, 0, copy.split(|&word| word == 0).next().unwrap_or_default());

        let is_shown =
            |frame: &Frame| frame.depth < OUTER_FRAMES || frame.depth + INNER_FRAMES >= count;
        let mut frames_left = count.min(OUTER_FRAMES + INNER_FRAMES);
        let Some(room) = out.room().checked_sub(unused + frames_left).filter(|_| count > 0) else {
            return;
        };
        let copy_of = |frame| self.note(frame).and_then(Note::copy);
        let innermost = copy_of(self.frame(count - 1));
        let innermost_words =
            innermost.as_ref().map_or(0, |copy| copy.fields().len()).min(room * 2 / 3);
        for frame in self.frames(count).filter(is_shown) {
            out.push(kind::FRAME, (frame.label.0 as u16).into(), &[]);
            frames_left -= 1;
            let room = out.room() - unused - frames_left;
            match (frames_left, &innermost) {
                (0, Some(copy)) => out.extend_with_fields(copy.fields(), room),
                (0, None) => {}
                _ => copy_of(frame).into_iter().for_each(|copy| {
                    out.extend_with_fields(copy.fields(), room - innermost_words);
                }),
            }
        }
    }

    /// Passes `copy` the innermost frame of another thread that has been open since `time_ns`.
    /// Returns false if there is none, or if it ended meanwhile, so that the copy may be wrong.
    pub(super) fn copy_open_since(self, time_ns: u64, copy: impl FnOnce(Frame)) -> bool {
        let (state, depth) = (self.state(), self.depth());
        // ORDERING: pairs with the writer's release of the state, which follows a frame's stores.
        fence(Acquire);
        let found = self.frames(depth).take_while(|frame| frame.begin_ns <= time_ns).last();
        let Some(frame) = found.filter(|_| !state.is_changing()) else { return false };
        copy(frame);
        // ORDERING: pairs with the writer's release fence before it reuses a frame.
        fence(Acquire);
        let is_in_use = self.depth() > frame.depth && !self.state().is_changing();
        // ORDERING: as for the first. If the frame is another span's by now, its begin differs.
        fence(Acquire);
        is_in_use && self.frame(frame.depth).begin_ns == frame.begin_ns
    }
}

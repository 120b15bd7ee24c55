//! Keeps each distinct native stack once, in bounded memory.

use std::hash::Hash;
use std::iter::successors;
use std::sync::Arc;

use runtime_events::tools::{BlockedCall, NativeFrame, StackEnd, StackSample};
use rustc_hash::FxHashMap;

use crate::native::describe_call;

const MAX_LINKS: usize = 500_000;
/// For the frames and the calls, with their text.
const MAX_BYTES: usize = 32 << 20;

/// Stands for the frames that there was no room for.
pub(super) const TOO_MANY: &str = "(too many stacks)";

/// The name of the frame that stands for the outer frames which a stack lacks.
pub fn missing_frames(end: StackEnd) -> Option<&'static str> {
    match end {
        StackEnd::Complete => None,
        StackEnd::Broken | StackEnd::TooDeep => Some("(outer frames missing)"),
        StackEnd::Unreadable => Some("(stack not readable)"),
    }
}

/// The name of the frame that ends a blocked stack.
pub fn blocked_frame(call: &BlockedCall) -> String {
    match describe_call(&call.name, &call.kind, &call.target) {
        words if words.is_empty() => "blocked".into(),
        words => format!("blocked {words}"),
    }
}

/// Numbers distinct values from 0, in the order in which they come.
pub struct Numbered<T> {
    pub values: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, value: &T) -> usize {
        self.numbers.get(value).copied().unwrap_or_else(|| {
            self.numbers.insert(value.clone(), self.values.len());
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    /// `None` if the value is new and there is no room for it.
    fn number_if(&mut self, has_room: bool, value: &T) -> Option<usize> {
        if has_room { Some(self.number(value)) } else { self.numbers.get(value).copied() }
    }
}

/// What a sample saw. [`Stacks`] has the frames and the call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Seen {
    innermost: Option<usize>,
    call: Option<usize>,
    /// What stands for the outer frames, if they are missing.
    pub missing: Option<&'static str>,
}

impl Seen {
    pub fn is_blocked(&self) -> bool {
        self.call.is_some()
    }
}

#[derive(Default)]
pub struct Stacks {
    frames: Numbered<Arc<NativeFrame>>,
    /// A frame and its caller's link, so that stacks share their outer parts.
    links: Numbered<(usize, Option<usize>)>,
    calls: Numbered<Arc<BlockedCall>>,
    bytes: usize,
}

impl Stacks {
    /// `None` if there is no room for the sample's stack.
    pub(super) fn add(&mut self, sample: &StackSample) -> Option<Seen> {
        let mut innermost = None;
        for frame in sample.stack.frames.iter().rev() {
            let known = self.frames.values.len();
            let number = self.frames.number_if(self.bytes < MAX_BYTES, frame)?;
            if number == known {
                let file_bytes = frame.file.as_ref().map_or(0, String::len);
                self.bytes += size_of::<NativeFrame>() + frame.function.len() + file_bytes;
            }
            let has_room = self.links.values.len() < MAX_LINKS;
            innermost = Some(self.links.number_if(has_room, &(number, innermost))?);
        }
        let mut call = None;
        if let Some(blocked) = &sample.blocked {
            let known = self.calls.values.len();
            call = Some(self.calls.number_if(self.bytes < MAX_BYTES, blocked)?);
            if call == Some(known) {
                self.bytes += size_of::<BlockedCall>() + blocked.target.len();
            }
        }
        // Even a complete stack says nothing if it has no frames.
        let end = match sample.stack.end {
            StackEnd::Complete if innermost.is_none() => StackEnd::Unreadable,
            end => end,
        };
        Some(Seen { innermost, call, missing: missing_frames(end) })
    }

    /// Keeps only whether the thread was blocked.
    pub(super) fn add_without_frames(&mut self, sample: &StackSample) -> Seen {
        let call = sample.blocked.as_ref().map(|_| self.calls.number(&Arc::default()));
        Seen { innermost: None, call, missing: Some(TOO_MANY) }
    }

    /// Every distinct frame.
    pub fn frames(&self) -> &[Arc<NativeFrame>] {
        &self.frames.values
    }

    /// The indexes in [`frames`](Self::frames) of a stack's frames, innermost first.
    pub fn frames_of(&self, seen: &Seen) -> Vec<usize> {
        let links = &self.links.values;
        successors(seen.innermost, |&link| links[link].1).map(|link| links[link].0).collect()
    }

    pub fn call_of(&self, seen: &Seen) -> Option<&BlockedCall> {
        seen.call.map(|call| &*self.calls.values[call])
    }
}

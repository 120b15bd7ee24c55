//! Where one sample was, in the terms by which samples are grouped.

use std::sync::Arc;

use runtime_events::tools::{BlockedCall, Code, NativeFrame, NativeStack, StackEnd, StackSample};

use super::hotspot::NoFunction;
use crate::native::{Culprit, Place, short_name};

/// How many of the program's functions on a stack are remembered, from the innermost.
const MAX_OWN_FUNCTIONS: usize = 12;

/// Equal for the samples that count together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub function: Result<String, NoFunction>,
    /// The start of the library's name, which crates such as `regex` and `regex_automata` share.
    pub family: String,
    /// The name and the kind of the call, if the thread was blocked.
    pub call: Option<(String, String)>,
}

#[derive(Debug)]
pub struct Site {
    pub(super) key: Key,
    /// The function by which the library was entered, or its file. Empty if there is none.
    pub(super) library: String,
    /// The program's functions on the stack, innermost first.
    pub(super) own_functions: Vec<String>,
    pub(super) call: Option<Arc<BlockedCall>>,
    pub(super) stack: Arc<NativeStack>,
    /// The index of the frame to blame: the program's own, or else the innermost unnamed one.
    pub(super) blamed: Option<usize>,
}

impl Site {
    pub fn of(sample: &StackSample) -> Arc<Self> {
        let frames = &sample.stack.frames;
        let culprit = Culprit::of(frames);
        let own = culprit.own.and_then(|own| frames.iter().position(|frame| **frame == *own));
        let unnamed = frames[..own.unwrap_or(frames.len())]
            .iter()
            .position(|frame| frame.code == Code::Unknown);
        let function = match (culprit.own, unnamed) {
            (Some(own), _) => Ok(short_name(own)),
            (None, Some(_)) => Err(NoFunction::Stripped),
            (None, None) if sample.stack.end == StackEnd::Complete => Err(NoFunction::NotOnStack),
            (None, None) => Err(NoFunction::IncompleteStack),
        };
        let (family, library) = match (culprit.library, unnamed) {
            (Some(entry), _) => (family(entry), short_name(entry)),
            (None, Some(index)) => (binary(&frames[index]).into(), binary(&frames[index]).into()),
            (None, None) => Default::default(),
        };
        let mut own_functions = Vec::new();
        let outer = frames[own.unwrap_or(frames.len())..].iter();
        for name in outer.filter(|frame| frame.code == Code::Own).map(|frame| short_name(frame)) {
            if own_functions.len() == MAX_OWN_FUNCTIONS {
                break;
            } else if !own_functions.contains(&name) {
                own_functions.push(name);
            }
        }
        let call = sample.blocked.as_ref().map(|call| (call.name.clone(), call.kind.clone()));
        Arc::new(Self {
            key: Key { function, family, call },
            library,
            own_functions,
            call: sample.blocked.clone(),
            stack: Arc::clone(&sample.stack),
            blamed: own.or(unnamed),
        })
    }

    pub(super) fn is_blocked(&self) -> bool {
        self.call.is_some()
    }

    pub(super) fn blamed_frame(&self) -> Option<&NativeFrame> {
        Some(&self.stack.frames[self.blamed?])
    }

    /// Whether both were on the same line of the blamed frame, and had the same callers.
    pub(super) fn has_same_path(&self, other: &Self) -> bool {
        fn callers(site: &Site) -> impl Iterator<Item = u64> {
            site.stack.frames.iter().skip(site.blamed.unwrap_or(0) + 1).map(|frame| frame.address)
        }
        let line = |site: &Self| site.blamed_frame().and_then(|frame| frame.line);
        line(self) == line(other) && callers(self).eq(callers(other))
    }
}

fn binary(frame: &NativeFrame) -> &str {
    frame.module.path.rsplit('/').next().unwrap_or_default()
}

/// A C function has no crate, but its library's functions tend to share a prefix too.
fn family(entry: &NativeFrame) -> String {
    let place = Place::of(entry);
    let mut words = place.path().split(['_', ':']);
    words.find(|word| !word.is_empty()).unwrap_or_default().into()
}

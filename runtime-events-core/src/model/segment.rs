//! Runs of records in our format, queued between a ring file or recording and an item stream.

use super::{GapInfo, PreludeTimes, StackSample};
use crate::format::WORD_BYTES;
use crate::format::record::{Header, PREFIX_WORDS, internal, ty};
use crate::format::ring::{ThreadName, sync};

#[derive(Debug)]
pub(crate) enum Segment {
    /// Part of one of our blocks, with its ring position and file offset.
    Copied {
        words: Vec<u64>,
        position: u64,
        offset: u64,
    },
    /// Whole records that the reader built.
    Built(Vec<u64>),
    /// A gap of size 0 marks damage whose size is unknown until the next sync record.
    Gap(GapInfo),
    Sample(Box<StackSample>),
    /// The items that follow are from this prelude, or from none.
    #[cfg_attr(not(feature = "recordings"), expect(dead_code))]
    Prelude(Option<PreludeTimes>),
}

impl Segment {
    pub(crate) fn words(&self) -> usize {
        match self {
            Self::Copied { words, .. } | Self::Built(words) => words.len(),
            Self::Sample(_) => size_of::<StackSample>() / WORD_BYTES,
            Self::Gap(_) | Self::Prelude(_) => 0,
        }
    }
}

/// Appends a sync record to `words`, and a name record if the name is long. `frames` are the frames' words.
#[cfg_attr(on_demand, inline)]
pub(crate) fn build_sync(
    words: &mut Vec<u64>,
    time_ns: u64,
    (tid, name): (u32, &str),
    depth: u32,
    frames: &[u64],
) {
    let header = Header::new(ty::INTERNAL, internal::SYNC).with_words(sync::FRAMES + frames.len());
    let name = ThreadName::new(crate::text::prefix(name, ThreadName::MAX_BYTES).as_bytes());
    words.extend([header.0, time_ns, 0, u64::from(depth) << 32 | u64::from(tid)]);
    words.extend(name.short());
    words.extend(frames);
    if let long_name @ [_, ..] = name.long() {
        let header = Header::new(ty::INTERNAL, internal::THREAD_NAME);
        words.extend([header.with_words(PREFIX_WORDS + long_name.len()).0, time_ns]);
        words.extend(long_name);
    }
}

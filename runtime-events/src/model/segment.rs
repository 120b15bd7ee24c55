//! Runs of records in our format, queued between a ring file or recording and an item stream.

use super::GapInfo;
use crate::format::pack_words;
use crate::format::record::{Header, internal, ty};
use crate::format::ring::{THREAD_NAME_BYTES, sync};

#[derive(Debug)]
pub(crate) enum Segment {
    /// Part of one of our blocks, with its ring position and file offset.
    Copied { words: Vec<u64>, position: u64, offset: u64 },
    /// Whole records that the reader built.
    Built(Vec<u64>),
    /// A gap of size 0 marks damage whose size is unknown until the next sync record.
    Gap(GapInfo),
}

impl Segment {
    pub(crate) fn words(&self) -> usize {
        match self {
            Self::Copied { words, .. } | Self::Built(words) => words.len(),
            Self::Gap(_) => 0,
        }
    }
}

/// Appends a sync record to `words`. `frames` are the frames' words.
pub(crate) fn build_sync(
    words: &mut Vec<u64>,
    time_ns: u64,
    (tid, name): (u32, &str),
    depth: u32,
    frames: &[u64],
) {
    let header = Header::new(ty::INTERNAL, internal::SYNC).with_words(sync::FRAMES + frames.len());
    let name = pack_words(crate::text::prefix(name, THREAD_NAME_BYTES).as_bytes());
    words.extend([header.0, time_ns, 0, u64::from(depth) << 32 | u64::from(tid)]);
    words.extend(name.chain([0, 0]).take(sync::THREAD_NAME.len()));
    words.extend(frames);
}

//! A fatal signal, as the process recorded it.

use std::ops::Range;

use crate::format::file::crash;
use crate::format::{WORD_BYTES, pack_words};

const KEPT_FRAMES: usize = crash::FRAMES.end - crash::FRAMES.start;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawCrash {
    /// If not, the program's own handler got the signal, and may have recovered from it.
    pub is_fatal: bool,
    /// Linux's number, as is `code`.
    pub signal: i32,
    pub code: i32,
    /// The fault's address if `code` is positive, or else the sender's pid.
    pub origin: u64,
    pub tid: u32,
    pub time_ns: u64,
    /// Whether the fault's address is beside the stack pointer.
    pub is_overflow: bool,
    /// Whether the frames reach the thread's start.
    pub is_complete: bool,
    /// How many frames were found, kept or not.
    depth: u64,
    thread_name: [u8; (crash::THREAD_NAME.end - crash::THREAD_NAME.start) * WORD_BYTES],
    library: [u8; (crash::LIBRARY.end - crash::LIBRARY.start) * WORD_BYTES],
    slots: [u32; KEPT_FRAMES],
}

impl RawCrash {
    /// Decodes a crash area. `None` if it holds no crash.
    pub(crate) fn of_words(word: impl Fn(usize) -> u64) -> Option<Self> {
        let state = Some(word(crash::STATE))
            .filter(|state| [crash::HANDED, crash::FATAL].contains(state))?;
        let byte = |words: Range<usize>, index: usize| {
            word(words.start + index / WORD_BYTES).to_le_bytes()[index % WORD_BYTES]
        };
        Some(Self {
            is_fatal: state == crash::FATAL,
            signal: word(crash::SIGNAL) as i32,
            code: word(crash::CODE) as i32,
            origin: word(crash::ORIGIN),
            tid: word(crash::THREAD) as u32,
            time_ns: word(crash::TIME_NS),
            is_overflow: word(crash::FLAGS) & crash::IS_OVERFLOW != 0,
            is_complete: word(crash::FLAGS) & crash::IS_COMPLETE != 0,
            depth: word(crash::DEPTH),
            thread_name: std::array::from_fn(|index| byte(crash::THREAD_NAME, index)),
            library: std::array::from_fn(|index| byte(crash::LIBRARY, index)),
            slots: std::array::from_fn(|slot| word(crash::FRAMES.start + slot) as u32),
        })
    }

    /// The crash area that holds this.
    #[cfg_attr(not(feature = "recordings"), allow(dead_code))]
    pub(crate) fn to_words(self) -> Vec<u64> {
        let mut words = vec![0; crash::THREAD_NAME.start];
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        words[crash::STATE] = if self.is_fatal { crash::FATAL } else { crash::HANDED };
        words[crash::SIGNAL] = self.signal as u64;
        words[crash::CODE] = i64::from(self.code) as u64;
        words[crash::ORIGIN] = self.origin;
        words[crash::THREAD] = self.tid.into();
        words[crash::TIME_NS] = self.time_ns;
        words[crash::FLAGS] =
            flag(self.is_overflow, crash::IS_OVERFLOW) | flag(self.is_complete, crash::IS_COMPLETE);
        words[crash::DEPTH] = self.depth;
        words.extend(pack_words(&self.thread_name).chain(pack_words(&self.library)));
        words.extend(self.slots.map(u64::from));
        words
    }

    /// Up to its first 15 bytes.
    pub fn thread_name(&self) -> String {
        text(&self.thread_name)
    }

    /// The file name of the binary that the innermost frame is in, if that is another than the one
    /// which holds this library. Empty if unknown.
    pub fn library(&self) -> String {
        text(&self.library)
    }

    /// The innermost frames, how many after them were not kept, and the outermost frames. Each list
    /// is innermost first.
    pub fn frames(&self) -> (Vec<u32>, u64, Vec<u32>) {
        let inner = self.depth.min(crash::INNER_FRAMES);
        let omitted = self.depth.saturating_sub(KEPT_FRAMES as u64);
        let frames = |depths: Range<u64>| depths.map(|at| self.slots[crash::slot_of(at)]).collect();
        (frames(0..inner), omitted, frames(inner + omitted..self.depth))
    }
}

fn text(padded: &[u8]) -> String {
    String::from_utf8_lossy(padded.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

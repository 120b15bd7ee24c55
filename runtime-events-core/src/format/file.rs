//! The file header, and the layout of the regions.
//!
//! ```text
//! header | switches | ring headers | ring data | name table | name index | event index | heap |
//! history
//! ```
//!
//! OCaml defines header words 0 to 7, the first two words of a ring header, the ring data and the
//! name table. The file is sparse: readers touch only what the counts in the header cover.

use std::ops::Range;

use super::{WORD_BYTES, catalog, ring};

/// The only version of OCaml's format that we read or write.
pub(crate) const OCAML_VERSION: u64 = 1;
/// Marks a file as ours.
pub(crate) const MAGIC: u64 = u64::from_le_bytes(*b"RTEVENTS");
/// Our own format version, independent of the crate's.
pub(crate) const FORMAT_VERSION: u64 = 1;
/// The most rings that OCaml's reader accepts.
pub(crate) const MAX_RINGS: usize = 4096;
/// The size of our header, including OCaml's words.
pub(crate) const HEADER_BYTES: usize = 4096;
/// A longer build id is cut to this length.
pub(crate) const MAX_BUILD_ID_BYTES: usize = 32;
/// Regions start on a multiple of this, the largest page size in use.
const REGION_ALIGN: usize = 64 * 1024;
pub(crate) const EXTENSION: &str = "events";
/// Starts the name of the temporary folder in which a launched program records.
pub(crate) const LAUNCH_FOLDER_PREFIX: &str = "rte-launch-";

/// Indexes of the header's words. Offsets are in bytes from the start of the file.
pub(crate) mod word {
    use super::Range;

    pub(crate) const OCAML_VERSION: usize = 0;
    pub(crate) const RING_COUNT: usize = 1;
    pub(crate) const RING_HEADER_BYTES: usize = 2;
    pub(crate) const RING_BYTES: usize = 3;
    pub(crate) const RING_WORDS: usize = 4;
    pub(crate) const RING_HEADERS_OFFSET: usize = 5;
    pub(crate) const RING_DATA_OFFSET: usize = 6;
    pub(crate) const NAME_TABLE_OFFSET: usize = 7;

    pub(crate) const MAGIC: usize = 8;
    pub(crate) const FORMAT_VERSION: usize = 9;
    pub(crate) const PID: usize = 10;
    pub(crate) const PARENT_PID: usize = 11;
    /// The inode of the pid namespace, or 0.
    pub(crate) const PID_NAMESPACE: usize = 12;
    pub(crate) const START_NS: usize = 13;
    /// Nanoseconds since 1970 at `START_NS`.
    pub(crate) const START_UTC_NS: usize = 14;
    pub(crate) const BLOCK_WORDS: usize = 15;
    pub(crate) const SWITCHES_OFFSET: usize = 16;
    pub(crate) const NAME_INDEX_OFFSET: usize = 17;
    pub(crate) const EVENT_INDEX_OFFSET: usize = 18;
    pub(crate) const HEAP_OFFSET: usize = 19;
    pub(crate) const HEAP_BYTES: usize = 20;
    /// The [`checksum`](super::checksum) of the fixed words, or 0 in a file from the first release.
    pub(crate) const CHECKSUM: usize = 21;

    /// Rings below this index have a header that may be read.
    pub(crate) const RINGS_USED: usize = 24;
    /// How many slots of the name index may be read. A slot that holds 0 is not yet published.
    pub(crate) const NAME_COUNT: usize = 25;
    /// Like `NAME_COUNT`, for the event index.
    pub(crate) const EVENT_COUNT: usize = 26;
    /// 1 while paused.
    pub(crate) const PAUSED: usize = 27;
    /// An [`Ending`](super::Ending).
    pub(crate) const ENDING: usize = 28;
    /// The exit status plus one, or 0 if unknown.
    pub(crate) const EXIT_STATUS: usize = 29;
    /// When `ENDING` was last set.
    pub(crate) const END_NS: usize = 30;

    /// Records dropped because their probe ran inside another probe.
    pub(crate) const DROPPED_REENTRANT: usize = 32;
    pub(crate) const DROPPED_NO_RING: usize = 33;
    /// Records dropped because the catalog had no room for their event.
    pub(crate) const DROPPED_NO_EVENT: usize = 34;
    pub(crate) const THREADS_WITHOUT_RING: usize = 35;
    pub(crate) const EVENTS_REFUSED: usize = 36;
    /// Rings that could not grow to their full size, because the file system refused.
    pub(crate) const RINGS_CUT_SHORT: usize = 37;

    /// `offset << 1 | 1`, where `offset` is what the writer's time namespace adds to the host's
    /// clock. 0 if unknown.
    pub(crate) const TIME_NAMESPACE: usize = 38;
    /// The length of the filter with which recording started, of which `FILTER` may hold only part.
    pub(crate) const FILTER_BYTES: usize = 39;
    /// 1 if that filter came from the environment, and 0 if from the program.
    pub(crate) const FILTER_IS_VARIABLE: usize = 40;
    /// The offset of the [`crash`](super::crash) area, or 0 if there is none.
    pub(crate) const CRASH_OFFSET: usize = 41;
    /// These two and `UTC_LOG` belong to [`utc_log`](crate::format::utc_log).
    pub(crate) const UTC_OFFSET_NS: usize = 46;
    pub(crate) const UTC_LOG_COUNT: usize = 47;

    /// NUL-padded text, as are `HOST` and `FILTER`.
    pub(crate) const PROGRAM: Range<usize> = 48..64;
    pub(crate) const HOST: Range<usize> = 64..80;
    pub(crate) const FILTER: Range<usize> = 80..127;

    /// How many entries have been appended to `CONTROL_LOG`.
    pub(crate) const CONTROL_COUNT: usize = 127;
    /// A circular log of pauses and resumes by other processes: `time_ns << 1 | paused`.
    pub(crate) const CONTROL_LOG: Range<usize> = 128..192;
    pub(crate) const UTC_LOG: Range<usize> = 192..384;

    /// These four describe the binary that holds the library, if it records native frames.
    pub(crate) const LOAD_ADDRESS: usize = 416;
    /// The length of `BUILD_ID` plus one, or 0 if the binary is not described.
    pub(crate) const BUILD_ID_BYTES: usize = 417;
    pub(crate) const BUILD_ID: Range<usize> = 418..422;
    /// NUL-padded. Empty if the path is unknown, or too long.
    pub(crate) const BINARY_PATH: Range<usize> = 422..480;
    /// See [`lock_slots`](crate::format::lock_slots).
    pub(crate) const LOCK_SLOTS: Range<usize> = 480..480 + crate::format::lock_slots::LOCK_SLOTS;
}

/// Indexes and values of the words of the crash area, which is in the heap.
pub(crate) mod crash {
    use super::Range;

    pub(crate) const STATE: usize = 0;
    pub(crate) const SIGNAL: usize = 1;
    pub(crate) const CODE: usize = 2;
    /// The fault's address if `CODE` is positive, or else the sender's pid.
    pub(crate) const ORIGIN: usize = 3;
    pub(crate) const THREAD: usize = 4;
    pub(crate) const TIME_NS: usize = 5;
    pub(crate) const FLAGS: usize = 6;
    /// How many frames were found.
    pub(crate) const DEPTH: usize = 7;
    /// NUL-padded text, as is `LIBRARY`.
    pub(crate) const THREAD_NAME: Range<usize> = 8..10;
    pub(crate) const LIBRARY: Range<usize> = 10..16;
    pub(crate) const FRAMES: Range<usize> = 16..WORDS;
    pub(crate) const WORDS: usize = 144;

    /// The states: no signal; one that went to the program's own handler; one that was fatal.
    #[cfg(native_frames)]
    pub(crate) const NONE: u64 = 0;
    pub(crate) const HANDED: u64 = 1;
    pub(crate) const FATAL: u64 = 2;

    pub(crate) const IS_OVERFLOW: u64 = 1;
    pub(crate) const IS_COMPLETE: u64 = 2;

    /// Half of `FRAMES` is for the innermost frames. The other half wraps around, and so ends up
    /// with the outermost.
    pub(crate) const INNER_FRAMES: u64 = 64;

    pub(crate) fn slot_of(depth: u64) -> usize {
        (if depth < INNER_FRAMES { depth } else { INNER_FRAMES + depth % INNER_FRAMES }) as usize
    }
}

/// How a process ended, as it recorded in its header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// Still running, or ended without recording it (killed, aborted or crashed).
    #[default]
    Unknown = 0,
    /// Exited cleanly, and is removing the file.
    Exited = 1,
    /// Exited cleanly, and was configured to keep the file.
    Preserved = 2,
    /// Exited because of a panic.
    Panicked = 3,
}

/// The region offsets that a writer uses for a new file. Readers take them from the header.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) ring_count: usize,
    pub(crate) ring_bytes: usize,
    pub(crate) switches: usize,
    pub(crate) ring_headers: usize,
    pub(crate) ring_data: usize,
    pub(crate) name_table: usize,
    pub(crate) name_index: usize,
    pub(crate) event_index: usize,
    pub(crate) heap: usize,
    /// The history, if there is one, starts here.
    pub(crate) heap_end: usize,
}

impl Layout {
    pub(crate) fn new(ring_count: usize, ring_bytes: usize) -> Self {
        let switches = HEADER_BYTES;
        let ring_headers = switches + catalog::MAX_ENTRIES;
        let ring_data =
            (ring_headers + ring_count * ring::HEADER_BYTES).next_multiple_of(REGION_ALIGN);
        let name_table = ring_data + ring_count * ring_bytes;
        let name_index = name_table + catalog::MAX_ENTRIES * catalog::LABEL_BYTES;
        let event_index = name_index + catalog::MAX_ENTRIES * WORD_BYTES;
        let heap = event_index + catalog::MAX_ENTRIES * WORD_BYTES;
        let heap_end = heap + catalog::HEAP_BYTES;
        Self {
            ring_count,
            ring_bytes,
            switches,
            ring_headers,
            ring_data,
            name_table,
            name_index,
            event_index,
            heap,
            heap_end,
        }
    }

    /// The header words that describe this layout, as pairs of index and value.
    pub(crate) fn header_words(&self) -> [(usize, u64); 16] {
        [
            (word::OCAML_VERSION, OCAML_VERSION),
            (word::RING_COUNT, self.ring_count as u64),
            (word::RING_HEADER_BYTES, ring::HEADER_BYTES as u64),
            (word::RING_BYTES, self.ring_bytes as u64),
            (word::RING_WORDS, (self.ring_bytes / WORD_BYTES) as u64),
            (word::RING_HEADERS_OFFSET, self.ring_headers as u64),
            (word::RING_DATA_OFFSET, self.ring_data as u64),
            (word::NAME_TABLE_OFFSET, self.name_table as u64),
            (word::MAGIC, MAGIC),
            (word::FORMAT_VERSION, FORMAT_VERSION),
            (word::BLOCK_WORDS, ring::BLOCK_WORDS as u64),
            (word::SWITCHES_OFFSET, self.switches as u64),
            (word::NAME_INDEX_OFFSET, self.name_index as u64),
            (word::EVENT_INDEX_OFFSET, self.event_index as u64),
            (word::HEAP_OFFSET, self.heap as u64),
            (word::HEAP_BYTES, catalog::HEAP_BYTES as u64),
        ]
    }
}

/// Covers the words that describe the layout and the process. Changing any one changes the result.
pub(crate) fn checksum(word_at: impl Fn(usize) -> u64) -> u64 {
    let covered = (0..word::CHECKSUM).chain(word::TIME_NAMESPACE..=word::FILTER_IS_VARIABLE);
    let covered = covered.chain(word::PROGRAM).chain(word::HOST).chain(word::FILTER);
    checksum_of(covered.map(word_at))
}

pub(super) fn checksum_of(words: impl Iterator<Item = u64>) -> u64 {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    words.fold(0, |sum, word| (sum ^ word).wrapping_mul(FNV_PRIME))
}

/// The pid in a ring file's name, `<pid>.events` or `<pid>.<n>.events`.
pub(crate) fn pid_in_name(file_name: &str) -> Option<u32> {
    let stem = file_name.strip_suffix(EXTENSION)?.strip_suffix('.')?;
    let (pid, copy) = stem.split_once('.').unwrap_or((stem, "0"));
    copy.parse::<u32>().ok().and(pid.parse().ok())
}

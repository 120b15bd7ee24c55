//! The layout of a recording: a header, then self-contained chunks. `docs/formats/recording.md`
//! describes the chunks' bodies.

pub(crate) const EXTENSION: &str = "rte";
/// A recording's first bytes. The line endings reveal a transfer that has converted them.
pub(crate) const MAGIC: [u8; 8] = *b"\x89RTE\r\n\x1a\n";
/// A chunk's first bytes, which a reader searches for after damage.
pub(crate) const CHUNK_MARK: [u8; 4] = *b"RTEC";
/// The size of the magic and the version, which the first chunk follows.
pub(crate) const HEADER_BYTES: usize = 16;

#[cfg(feature = "recordings")]
pub use chunks::*;

#[cfg(feature = "recordings")]
mod chunks {
    use super::{CHUNK_MARK, HEADER_BYTES};

    /// The version of this layout, independent of the ring file's.
    pub(crate) const VERSION: u8 = 1;
    /// What every recording starts with: the magic, then the version in 8 little-endian bytes.
    pub const RECORDING_HEADER: [u8; HEADER_BYTES] = {
        let mut header = [0; HEADER_BYTES];
        *header.first_chunk_mut().unwrap() = super::MAGIC;
        header[super::MAGIC.len()] = VERSION;
        header
    };

    /// The largest body, compressed or not.
    pub(crate) const MAX_BODY_BYTES: usize = 32 << 20;
    /// The most ring words that one chunk's items may expand to.
    pub(crate) const MAX_CHUNK_WORDS: usize = 1 << 20;

    /// Chunk kinds. Readers skip unknown kinds.
    pub(crate) mod chunk {
        pub(crate) const RECORDS: u32 = 1;
        pub(crate) const STATE: u32 = 2;
        pub(crate) const END: u32 = 3;
        /// The records of the spans that were open at the start of a file.
        pub(crate) const PRELUDE: u32 = 4;
        /// Part of a copy of a process's history.
        pub(crate) const HISTORY: u32 = 5;
        /// Stack samples, with the names of their frames.
        pub(crate) const SAMPLES: u32 = 6;
        /// Names for the frames that a process took itself.
        pub(crate) const NAMES: u32 = 7;
    }

    /// The codes in the column of steps.
    pub(crate) mod step {
        pub(crate) const CHANGE_RING: u64 = 0;
        pub(crate) const SYNC: u64 = 1;
        pub(crate) const SAMPLE: u64 = 2;
        pub(crate) const GAP: u64 = 3;
        /// A code from this value up is a record whose shape has the index `code - FIRST_SHAPE`.
        pub(crate) const FIRST_SHAPE: u64 = 4;
    }

    /// What a shape's records store after their optional words.
    pub(crate) mod tail {
        pub(crate) const NOTHING: u8 = 0;
        pub(crate) const INT: u8 = 1;
        pub(crate) const BYTES: u8 = 2;
        /// An end's duration.
        pub(crate) const DURATION: u8 = 3;
        /// Nothing: the record is the end that matches the ring's latest open begin.
        pub(crate) const PAIRED: u8 = 4;
        /// A payload of one to eight whole words, each stored as a delta.
        pub(crate) const WORDS: std::ops::Range<u8> = 8..16;
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct ChunkHeader {
        pub(crate) kind: u32,
        pub(crate) stored_bytes: u32,
        pub(crate) body_bytes: u32,
        /// A random id shared by all chunks of one run of a recorder, across all its files.
        pub(crate) run: u64,
        pub(crate) sequence: u64,
        pub(crate) first_ns: u64,
        pub(crate) last_ns: u64,
        /// For a record chunk, its counted records. For a state or a history, its process number.
        /// For a prelude, one more than the sequence number of the last record chunk that it stands for.
        pub(crate) subject: u64,
        pub(crate) stored_checksum: u32,
    }

    impl ChunkHeader {
        pub(crate) const BYTES: usize = 64;
        const CHECKED_BYTES: usize = Self::BYTES - size_of::<u32>();

        pub(crate) fn write(&self, out: &mut Vec<u8>) {
            let start = out.len();
            out.extend(CHUNK_MARK);
            let shorts = [self.kind, self.stored_bytes, self.body_bytes];
            out.extend(shorts.map(u32::to_le_bytes).concat());
            let longs = [self.run, self.sequence, self.first_ns, self.last_ns, self.subject];
            out.extend(longs.map(u64::to_le_bytes).concat());
            out.extend(self.stored_checksum.to_le_bytes());
            out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
        }

        /// `None` unless `bytes` start with a header whose mark and checksum are correct.
        pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
            let bytes = bytes.get(..Self::BYTES).filter(|bytes| bytes.starts_with(&CHUNK_MARK))?;
            let short = |at: usize| u32::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
            let long = |at: usize| u64::from_le_bytes(std::array::from_fn(|i| bytes[at + i]));
            let checksum = crc32fast::hash(&bytes[..Self::CHECKED_BYTES]);
            (short(Self::CHECKED_BYTES) == checksum).then(|| Self {
                kind: short(4),
                stored_bytes: short(8),
                body_bytes: short(12),
                run: long(16),
                sequence: long(24),
                first_ns: long(32),
                last_ns: long(40),
                subject: long(48),
                stored_checksum: short(56),
            })
        }
    }
}

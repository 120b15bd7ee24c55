//! A record: a header word, a timestamp, the optional words that the header lists, and the payload.
//!
//! ```text
//! 63    54 | 53  49 | 48 36 | 35  18 | 17       8 | 7   0
//!  length  |  type  |  id   | small  |  optional  | flags
//! ```
//!
//! OCaml defines the length, type and id, and leaves the low 36 bits unused.

/// The words before the optional ones: the header and the timestamp.
pub(crate) const PREFIX_WORDS: usize = 2;
/// Two records with a payload of this size fit in a block.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 3968;
/// The largest custom payload that does not crash OCaml's reader.
pub(crate) const MAX_OCAML_PAYLOAD_BYTES: usize = 1024;
/// The event of the fields that `record!`, `ret` and `err(..)` add to a span.
pub const LATE_FIELDS: &str = "span.fields";
/// The number of counts in an allocation record.
pub(crate) const ALLOC_BUCKETS: usize = 20;

/// Record types: OCaml's four type bits, below the bit that marks a user event.
pub(crate) mod ty {
    pub(crate) const INTERNAL: u8 = 0;
    pub(crate) const LIFECYCLE: u8 = 1;
    pub(crate) const PHASE_BEGIN: u8 = 2;
    pub(crate) const PHASE_END: u8 = 3;
    pub(crate) const COUNTER: u8 = 4;
    pub(crate) const ALLOC: u8 = 5;
    pub(crate) const FLUSH: u8 = 6;
    /// A custom event hidden from OCaml: its payload is large or omitted, or it has an instance.
    pub(crate) const EXTENDED_CUSTOM: u8 = 7;
    /// The end of an async span outside any poll. It has no matching begin in this ring.
    pub(crate) const CLOSE: u8 = 8;

    pub(crate) const USER: u8 = 16;
    pub(crate) const UNIT: u8 = USER;
    pub(crate) const INT: u8 = USER + 1;
    pub(crate) const BEGIN: u8 = USER + 2;
    pub(crate) const END: u8 = USER + 3;
    pub(crate) const CUSTOM: u8 = USER + 4;
}

/// The ids of records of type `ty::INTERNAL`.
pub(crate) mod internal {
    /// Fills the end of a block. May be a single word, with no timestamp.
    pub(crate) const PADDING: u16 = 0;
    pub(crate) const SYNC: u16 = 1;
    pub(crate) const SAMPLE: u16 = 2;
    pub(crate) const THREAD_NAME: u16 = 3;
}

pub(crate) mod flag {
    /// Text or sequences in the payload were shortened.
    pub(crate) const TRUNCATED: u64 = 1 << 0;
    /// The payload could not be made to fit, and was left out.
    pub(crate) const OMITTED: u64 = 1 << 1;
    /// A begin that resumes an async span, or an end that only suspends it.
    pub(crate) const CONTINUED: u64 = 1 << 2;
    /// The future was dropped before it finished.
    pub(crate) const CANCELLED: u64 = 1 << 3;
    /// The span ended by unwinding.
    pub(crate) const PANICKED: u64 = 1 << 4;
    /// The function returned `Err`.
    pub(crate) const FAILED: u64 = 1 << 5;
    /// On a close: a child ended after the span's last poll.
    pub(crate) const OUTLIVED: u64 = 1 << 6;
    /// On a close: the span stayed entered while its task was suspended. On a suspend: the poll
    /// was left open, and really ended at an unknown earlier time.
    pub(crate) const HELD: u64 = 1 << 7;
}

/// Each bit marks the presence of one optional word. The words appear in the order of their bits.
pub(crate) mod optional {
    /// The id of the async span instance, unique in the file.
    pub(crate) const INSTANCE: u64 = 1 << 8;
    /// On an end: the time since its begin in this ring, when that is too large for `small`.
    pub(crate) const DURATION: u64 = 1 << 9;
    /// On an async span's last record: its duration.
    pub(crate) const WALL: u64 = 1 << 10;
    /// On an async span's last record: the time inside its polls.
    pub(crate) const BUSY: u64 = 1 << 11;
    /// On an async span's last record: the number of polls.
    pub(crate) const POLLS: u64 = 1 << 12;
    /// On an end: bytes allocated since its begin. On an async span's last record: in all polls.
    pub(crate) const ALLOCATED: u64 = 1 << 13;
    /// On a begin: the time from the task's wake to this poll.
    pub(crate) const SCHEDULED: u64 = 1 << 14;
    /// On an async span's first begin: the parent instance, if nesting does not imply it.
    pub(crate) const PARENT: u64 = 1 << 15;
    /// On a close: how long before this record the span ended, with its last poll.
    pub(crate) const CLOSE_DELAY: u64 = 1 << 16;
    /// On a sync span's late fields: how long before this record the span began.
    pub(crate) const SPAN_AGE: u64 = CLOSE_DELAY;
    /// All optional bits, including those reserved for later releases.
    pub(crate) const ALL: u64 = 0x3ff << 8;
}

const LENGTH_SHIFT: u32 = 54;
const TYPE_SHIFT: u32 = 49;
const ID_SHIFT: u32 = 36;
const SMALL_SHIFT: u32 = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header(pub(crate) u64);

impl Header {
    pub(crate) const MAX_SMALL: u64 = (1 << 18) - 1;

    /// A header with no length yet.
    #[inline]
    pub(crate) const fn new(ty: u8, id: u16) -> Self {
        Self((ty as u64) << TYPE_SHIFT | (id as u64) << ID_SHIFT)
    }

    #[inline]
    pub(crate) const fn with_words(self, words: usize) -> Self {
        Self(self.0 | (words as u64) << LENGTH_SHIFT)
    }

    /// Adds [`flag`] and [`optional`] bits.
    #[inline]
    pub(crate) const fn with(self, bits: u64) -> Self {
        Self(self.0 | bits)
    }

    #[inline]
    pub(crate) const fn with_small(self, small: u64) -> Self {
        Self(self.0 | small << SMALL_SHIFT)
    }

    /// The record's length, including the header.
    #[inline]
    pub(crate) const fn words(self) -> usize {
        (self.0 >> LENGTH_SHIFT) as usize
    }

    #[inline]
    pub(crate) const fn ty(self) -> u8 {
        (self.0 >> TYPE_SHIFT) as u8 & 0x1f
    }

    #[inline]
    pub(crate) const fn id(self) -> u16 {
        (self.0 >> ID_SHIFT) as u16 & 0x1fff
    }

    /// For an end, its duration. For a begin or an extended custom record, its payload's length.
    #[inline]
    pub(crate) const fn small(self) -> u64 {
        self.0 >> SMALL_SHIFT & Self::MAX_SMALL
    }

    #[inline]
    pub(crate) const fn has(self, bits: u64) -> bool {
        self.0 & bits != 0
    }

    /// The index in the record of the word for one [`optional`] bit, if that word is present.
    #[inline]
    pub(crate) const fn optional_index(self, bit: u64) -> Option<usize> {
        let earlier = optional_words(self.0 & (bit - 1));
        if self.has(bit) { Some(PREFIX_WORDS + earlier) } else { None }
    }

    /// The index in the record of the payload's first word.
    #[inline]
    pub(crate) const fn payload_index(self) -> usize {
        PREFIX_WORDS + optional_words(self.0)
    }

    /// Whether the record counts as written, and therefore as lost when overwritten. Internal and
    /// lifecycle records do not, so that the counts cover only the program's probes.
    #[inline]
    pub(crate) const fn is_counted(self) -> bool {
        self.ty() > ty::LIFECYCLE
    }
}

/// How many [`optional`] bits are set. Uses a table, because baseline x86-64 has no `popcnt`.
#[inline]
const fn optional_words(bits: u64) -> usize {
    const SHIFT: u32 = optional::ALL.trailing_zeros();
    const COUNTS: &[u8] = &{
        let (mut counts, mut index) = ([0; (optional::ALL >> SHIFT) as usize + 1], 0);
        while index < counts.len() {
            counts[index] = index.count_ones() as u8;
            index += 1;
        }
        counts
    };
    COUNTS[((bits & optional::ALL) >> SHIFT) as usize] as usize
}

/// OCaml's length mark: the top byte of the last of a custom payload's `len / 8 + 1` words.
#[inline]
pub(crate) const fn custom_length_mark(len: usize) -> u64 {
    (7 - len as u64 % 8) << 56
}

/// The length in bytes of a custom payload, or `None` if its length mark is invalid.
#[inline]
pub(crate) fn custom_length(payload: &[u64]) -> Option<usize> {
    let unused = (payload.last()? >> 56) as usize;
    (unused < 8).then(|| payload.len() * 8 - 1 - unused)
}

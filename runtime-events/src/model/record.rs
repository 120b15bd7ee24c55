//! One record, borrowed from the reader's copy of its block.

use std::sync::Arc;
use std::{fmt, slice};

use super::{Event, Match, Tag, Thread};
use crate::format::catalog::EventKind;
use crate::format::record::{Header, PREFIX_WORDS, custom_length, flag, optional, ty};
use crate::payload::{DecodeError, EventPayload, Value, kind_of};

/// In the duration word of an end whose begin the reader never saw.
pub(crate) const UNKNOWN_DURATION: u64 = u64::MAX;

/// What a record says of its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RecordKind {
    /// It happened.
    Unit,
    /// It happened, with an integer. A language runtime's counters are of this kind.
    Int,
    /// It happened, with a payload.
    Custom,
    /// A span, or a language runtime's phase, began.
    Begin,
    /// A poll of an async span returned `Pending`.
    Suspend,
    /// An async span is polled again.
    Resume,
    /// A span ended.
    End,
    /// A step in the life of the process or thread.
    Lifecycle,
    /// A language runtime's counts of allocations by size.
    Alloc,
}

impl RecordKind {
    /// The variant's name in lower case, as `rte dump` prints it.
    #[must_use]
    pub const fn name(self) -> &'static str {
        match self {
            Self::Unit => "unit",
            Self::Int => "int",
            Self::Custom => "custom",
            Self::Begin => "begin",
            Self::Suspend => "suspend",
            Self::Resume => "resume",
            Self::End => "end",
            Self::Lifecycle => "lifecycle",
            Self::Alloc => "alloc",
        }
    }
}

/// One occurrence of an event. It borrows from the cursor, and so lasts until the next read.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The header, the time and whatever follows. Nothing past the time has been checked.
    pub(crate) words: &'a [u64],
    pub(crate) event: &'a Arc<Event>,
    pub(crate) thread: &'a Thread,
}

impl<'a> Record<'a> {
    /// The event's name.
    #[inline]
    #[must_use]
    pub fn name(&self) -> &'a str {
        self.event.name()
    }

    /// What the record says of its event.
    #[inline]
    #[must_use]
    pub fn kind(&self) -> RecordKind {
        let continued = self.header().has(flag::CONTINUED);
        match self.header().ty() {
            ty::BEGIN if continued => RecordKind::Resume,
            ty::END if continued => RecordKind::Suspend,
            ty::BEGIN | ty::PHASE_BEGIN => RecordKind::Begin,
            ty::END | ty::PHASE_END | ty::CLOSE => RecordKind::End,
            ty::UNIT => RecordKind::Unit,
            ty::INT | ty::COUNTER => RecordKind::Int,
            ty::LIFECYCLE => RecordKind::Lifecycle,
            ty::ALLOC => RecordKind::Alloc,
            _ => RecordKind::Custom,
        }
    }

    /// When it was written, in `CLOCK_MONOTONIC` nanoseconds.
    #[inline]
    #[must_use]
    pub fn time_ns(&self) -> u64 {
        self.words[1]
    }

    /// The process's id, as the process itself sees it.
    #[inline]
    #[must_use]
    pub fn pid(&self) -> u32 {
        self.thread.pid
    }

    /// The thread's id, or in an OCaml program the domain's number.
    #[inline]
    #[must_use]
    pub fn tid(&self) -> u32 {
        self.thread.tid
    }

    /// The thread's name as the system keeps it, which is at most 15 bytes on Linux.
    #[inline]
    #[must_use]
    pub fn thread_name(&self) -> &'a str {
        &self.thread.name
    }

    /// On an end, the time since the span began; on a suspend, the length of that poll.
    ///
    /// It is there even if the begin was lost, except in an OCaml program.
    #[inline]
    #[must_use]
    pub fn duration_ns(&self) -> Option<u64> {
        self.optional(optional::WALL).or_else(|| self.poll_ns())
    }

    /// On the end of an async span, the time inside its polls.
    #[inline]
    #[must_use]
    pub fn busy_ns(&self) -> Option<u64> {
        self.optional(optional::BUSY)
    }

    /// On the end of an async span, how often it was polled.
    #[inline]
    #[must_use]
    pub fn polls(&self) -> Option<u64> {
        self.optional(optional::POLLS)
    }

    /// On an end, the bytes allocated inside the span, if `files::alloc` counted any.
    #[inline]
    #[must_use]
    pub fn allocated_bytes(&self) -> Option<u64> {
        self.optional(optional::ALLOCATED)
    }

    /// On a begin or resume of a `files::tokio` task, the time since it was spawned or woken.
    #[inline]
    #[must_use]
    pub fn scheduled_ns(&self) -> Option<u64> {
        self.optional(optional::SCHEDULED)
    }

    /// Which async span the record belongs to. The number is unique in its process.
    #[inline]
    #[must_use]
    pub fn instance(&self) -> Option<u64> {
        self.optional(optional::INSTANCE)
    }

    /// Whether the payload was too large, and so was shortened or left out.
    #[inline]
    #[must_use]
    pub fn truncated(&self) -> bool {
        self.header().has(flag::TRUNCATED | flag::OMITTED)
    }

    /// Whether this ends a span that returned `Err`, where the probe records that.
    #[inline]
    #[must_use]
    pub fn failed(&self) -> bool {
        self.header().has(flag::FAILED)
    }

    /// Whether this ends an async span that was dropped before it finished.
    #[inline]
    #[must_use]
    pub fn cancelled(&self) -> bool {
        self.header().has(flag::CANCELLED)
    }

    /// Whether this ends a span that unwound.
    #[inline]
    #[must_use]
    pub fn panicked(&self) -> bool {
        self.header().has(flag::PANICKED)
    }

    /// The integer of an int record, or the process or thread id in a lifecycle record.
    #[inline]
    #[must_use]
    pub fn int(&self) -> Option<i128> {
        let is_int = matches!(self.header().ty(), ty::INT | ty::COUNTER | ty::LIFECYCLE);
        let word = *self.payload_words().first().filter(|_| is_int)?;
        Some(if self.event.is_signed { (word as i64).into() } else { word.into() })
    }

    /// The encoded payload: for an OCaml program's custom event, the bytes that its encoder gave.
    #[inline]
    #[must_use]
    pub fn bytes(&self) -> &'a [u8] {
        bytes_in(self.payload_words(), self.header(), self.header().ty()).unwrap_or_default()
    }

    /// The record as a tag: an `#[events]` module's `Tag`, or one event type. `None` if it is of
    /// another event.
    ///
    /// # Errors
    ///
    /// If the name matches but the payload does not. The error names the event and the field.
    #[inline(always)]
    pub fn decode<T: Tag>(&self) -> Result<Option<T::Of<'a>>, DecodeError> {
        T::decode(self)
    }

    /// The payload, if its type was declared under the same name as `P`, whatever the event's name.
    ///
    /// # Errors
    ///
    /// If the types have one name but do not match.
    #[inline]
    pub fn payload<P: EventPayload>(&self) -> Result<Option<P::Of<'a>>, DecodeError> {
        if self.carries_payload() { self.read_as::<P>(Match::TypeName) } else { Ok(None) }
    }

    /// The payload, decoded by the schema in the file. [`Value::Unit`] if there is none.
    ///
    /// # Errors
    ///
    /// If the payload or the schema is damaged.
    pub fn value(&self) -> Result<Value, DecodeError> {
        if let Some(buckets) = self.alloc_buckets() {
            return Ok(Value::Sequence(
                buckets.iter().map(|&n| Value::Unsigned(n.into())).collect(),
            ));
        }
        let is_bare_lifecycle = self.kind() == RecordKind::Lifecycle && self.int().is_none();
        if !self.carries_payload() || self.omitted() || is_bare_lifecycle {
            return Ok(Value::Unit);
        }
        let schema = self.event.schema.as_ref().map_err(Clone::clone);
        schema.and_then(|it| it.decode(self.bytes())).map_err(|error| error.in_event(self.name()))
    }

    #[inline]
    pub(crate) fn header(&self) -> Header {
        Header(self.words[0])
    }

    #[inline]
    fn optional(&self, bit: u64) -> Option<u64> {
        if !self.header().has(bit) {
            return None;
        }
        self.words.get(self.header().optional_index(bit)?).copied()
    }

    #[inline]
    pub(crate) fn payload_words(&self) -> &'a [u64] {
        self.words.get(self.header().payload_index()..).unwrap_or_default()
    }

    /// Whether this is the kind of record that holds its event's payload.
    #[inline]
    fn carries_payload(&self) -> bool {
        !matches!(self.kind(), RecordKind::Suspend | RecordKind::Resume | RecordKind::End)
    }

    #[inline]
    pub(crate) fn read_as<P: EventPayload>(
        &self,
        by: Match,
    ) -> Result<Option<P::Of<'a>>, DecodeError> {
        let Some(plan) = self.event.plan::<P>(by)? else { return Ok(None) };
        let bytes = self.usual_bytes::<P>(by).map_or_else(|| self.unusual_bytes(), Ok)?;
        plan.decode::<P>(bytes).map(Some).map_err(|error| error.in_event(self.name()))
    }

    /// The payload, if this is the kind of record that a `P` is written as, with no optional word.
    #[inline(always)]
    pub(crate) fn usual_bytes<P: EventPayload>(&self, by: Match) -> Option<&'a [u8]> {
        let expected = match const { kind_of::<P>() } {
            _ if by == Match::Span => ty::BEGIN,
            EventKind::Unit => ty::UNIT,
            EventKind::Int => ty::INT,
            _ => ty::CUSTOM,
        };
        let (&[header, _], words) = self.words.split_first_chunk::<PREFIX_WORDS>()?;
        let is_usual =
            Header(header).ty() == expected && !Header(header).has(optional::ALL | flag::OMITTED);
        if is_usual { bytes_in(words, Header(header), expected) } else { None }
    }

    #[inline(never)]
    fn unusual_bytes(self) -> Result<&'a [u8], DecodeError> {
        let cause = "its payload was too large to record, and was left out";
        if self.omitted() {
            Err(DecodeError::custom(cause).in_event(self.name()))
        } else {
            Ok(self.bytes())
        }
    }
}

/// The payload in `words`, which follow the optional ones in a record of this type.
#[inline(always)]
fn bytes_in(words: &[u64], header: Header, ty: u8) -> Option<&[u8]> {
    // SAFETY: these are the bytes of `words`, borrowed for as long, and any byte is a `u8`.
    let bytes = unsafe { slice::from_raw_parts(words.as_ptr().cast(), size_of_val(words)) };
    let len = match ty {
        ty::INT | ty::COUNTER | ty::LIFECYCLE => size_of::<u64>(),
        ty::CUSTOM => custom_length(words)?,
        ty::BEGIN | ty::EXTENDED_CUSTOM => header.small() as usize,
        ty::ALLOC => bytes.len(),
        _ => 0,
    };
    bytes.get(..len)
}

/// For `tools`, with no promise of stability.
#[doc(hidden)]
impl<'a> Record<'a> {
    #[inline]
    pub fn thread(&self) -> &'a Thread {
        self.thread
    }

    #[inline]
    pub fn event(&self) -> &'a Arc<Event> {
        self.event
    }

    /// Whether [`value`](Self::value) has anything to show.
    #[inline]
    pub fn has_payload(&self) -> bool {
        !self.bytes().is_empty() || (self.kind() == RecordKind::Custom && !self.omitted())
    }

    /// Whether the payload was left out.
    #[inline]
    pub fn omitted(&self) -> bool {
        self.header().has(flag::OMITTED)
    }

    /// On a suspend or an end: the time since its begin in this ring, which it thereby identifies.
    #[inline]
    pub fn poll_ns(&self) -> Option<u64> {
        if !matches!(self.header().ty(), ty::END | ty::PHASE_END) {
            return None;
        }
        match self.optional(optional::DURATION) {
            Some(UNKNOWN_DURATION) => None,
            long => long.or(Some(self.header().small())),
        }
    }

    /// Whether this is an end outside any poll, which matches no begin in its ring.
    #[inline]
    pub fn is_close(&self) -> bool {
        self.header().ty() == ty::CLOSE
    }

    #[inline]
    pub fn parent(&self) -> Option<u64> {
        self.optional(optional::PARENT)
    }

    #[inline]
    pub fn alloc_buckets(&self) -> Option<&'a [u64]> {
        (self.header().ty() == ty::ALLOC).then(|| self.payload_words())
    }
}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("name", &self.name())
            .field("kind", &self.kind())
            .field("time_ns", &self.time_ns())
            .field("tid", &self.tid())
            .field("value", &self.value())
            .finish_non_exhaustive()
    }
}

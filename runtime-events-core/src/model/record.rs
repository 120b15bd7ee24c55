//! One record, borrowed from the reader's copy of its block.

use std::fmt;
use std::sync::Arc;

use super::{Event, Match, Tag, Thread};
use crate::format::bytes_of;
use crate::format::catalog::EventKind;
use crate::format::record::{Header, PREFIX_WORDS, custom_length, flag, optional, ty};
use crate::payload::{DecodeError, EventPayload, Value, kind_of};

/// The duration stored in an end record whose begin the reader never saw.
pub(crate) const UNKNOWN_DURATION: u64 = u64::MAX;

/// The kind of a [`Record`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum RecordKind {
    /// An event without a payload.
    Unit,
    /// An event with an integer. A language runtime's counters are of this kind.
    Int,
    /// An event with any other payload.
    Custom,
    /// A span, or a language runtime's phase, began.
    Begin,
    /// A poll of an async span returned `Pending`.
    Suspend,
    /// An async span is being polled again.
    Resume,
    /// A span ended.
    End,
    /// A lifecycle event of the process or thread, such as a start, a fork or a pause.
    Lifecycle,
    /// A language runtime's allocation counts by size.
    Alloc,
}

impl RecordKind {
    /// By a record's type, then by whether it is continued. A table is faster than a `match`.
    const BY_TYPE: [[Self; 2]; 32] = {
        let (mut kinds, mut ty) = ([[Self::Custom; 2]; 32], 0);
        while ty < 32 {
            kinds[ty as usize] = match ty {
                ty::BEGIN => [Self::Begin, Self::Resume],
                ty::END => [Self::End, Self::Suspend],
                ty::PHASE_BEGIN => [Self::Begin; 2],
                ty::PHASE_END | ty::CLOSE => [Self::End; 2],
                ty::UNIT => [Self::Unit; 2],
                ty::INT | ty::COUNTER => [Self::Int; 2],
                ty::LIFECYCLE => [Self::Lifecycle; 2],
                ty::ALLOC => [Self::Alloc; 2],
                _ => [Self::Custom; 2],
            };
            ty += 1;
        }
        kinds
    };

    /// Returns the variant's name in lower case, as `rte dump` prints it.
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

/// One occurrence of an event. A record borrows from its cursor, so it lasts until the next read.
/// To keep one, call [`to_owned_record`](Self::to_owned_record).
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// These three follow from `words`. Analyses ask for them many times for each record.
    header: Header,
    kind: RecordKind,
    time_ns: u64,
    /// The header, the timestamp and the remaining words, which have not been validated.
    pub(crate) words: &'a [u64],
    pub(crate) event: &'a Arc<Event>,
    pub(crate) thread: &'a Thread,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(crate) fn new(words: &'a [u64], event: &'a Arc<Event>, thread: &'a Thread) -> Self {
        let &[header, time_ns] = words.first_chunk().unwrap_or(&[0; PREFIX_WORDS]);
        let header = Header(header);
        let kinds = &RecordKind::BY_TYPE[usize::from(header.ty())];
        let kind = kinds[usize::from(header.has(flag::CONTINUED))];
        Self { header, kind, time_ns, words, event, thread }
    }

    /// The event's name.
    #[inline]
    #[must_use]
    pub fn name(&self) -> &'a str {
        self.event.name()
    }

    /// The record's kind, such as an int event or the end of a span.
    #[inline]
    #[must_use]
    pub fn kind(&self) -> RecordKind {
        self.kind
    }

    /// When the record was written, in nanoseconds of the system's monotonic clock: on Linux,
    /// `CLOCK_MONOTONIC`.
    #[inline]
    #[must_use]
    pub fn time_ns(&self) -> u64 {
        self.time_ns
    }

    /// The process id, in the process's own pid namespace.
    #[inline]
    #[must_use]
    pub fn pid(&self) -> u32 {
        self.thread.pid
    }

    /// The thread id or, in an OCaml program, the domain number.
    #[inline]
    #[must_use]
    pub fn tid(&self) -> u32 {
        self.thread.tid
    }

    /// The thread's name, up to 72 bytes. Where Rust's own cannot be read safely, this is the
    /// operating system's, which is at most 15 bytes on Linux.
    #[inline]
    #[must_use]
    pub fn thread_name(&self) -> &'a str {
        &self.thread.name
    }

    /// For an end, the time since the span began. For a suspend, the duration of that poll.
    ///
    /// The duration is available even if the begin was lost, except in an OCaml program. A
    /// `tracing` span lasts until its last exit, which may be long before its end is recorded.
    #[inline]
    #[must_use]
    pub fn duration_ns(&self) -> Option<u64> {
        self.optional(optional::WALL).or_else(|| self.poll_ns())
    }

    /// For the end of an async span, the total time spent in its polls.
    #[inline]
    #[must_use]
    pub fn busy_ns(&self) -> Option<u64> {
        self.optional(optional::BUSY)
    }

    /// For the end of an async span, the number of times it was polled. `None` for a `tracing`
    /// span, whose polls cannot be told from its other entries.
    #[inline]
    #[must_use]
    pub fn polls(&self) -> Option<u64> {
        self.recorded_polls().filter(|_| !self.event.is_tracing_span())
    }

    /// For an end, the bytes allocated inside the span, if `sources::alloc` counted any.
    #[inline]
    #[must_use]
    pub fn allocated_bytes(&self) -> Option<u64> {
        self.optional(optional::ALLOCATED)
    }

    /// For a begin or resume of a `sources::tokio` task, the time since it was spawned or woken.
    #[inline]
    #[must_use]
    pub fn scheduled_ns(&self) -> Option<u64> {
        self.optional(optional::SCHEDULED)
    }

    /// The id of the async span instance that the record belongs to, unique within the process.
    #[inline]
    #[must_use]
    pub fn instance(&self) -> Option<u64> {
        self.optional(optional::INSTANCE).filter(|&instance| instance != 0)
    }

    /// For a begin, the [instance](Self::instance) of the span's parent, if that is not simply the
    /// innermost span open on this thread: a `tracing` span may name its parent.
    ///
    /// Nesting is not stored in records. `runtime_events_analysis::spans` works it out, and gives
    /// every span's parent.
    #[inline]
    #[must_use]
    pub fn parent(&self) -> Option<u64> {
        self.optional(optional::PARENT).filter(|&instance| instance != 0)
    }

    /// Whether this begins a span that says it has no parent, whatever is open around it.
    #[inline]
    #[must_use]
    pub fn is_root(&self) -> bool {
        self.optional(optional::PARENT) == Some(0)
    }

    /// Whether the payload was too large, and so was shortened or left out.
    #[inline]
    #[must_use]
    pub fn truncated(&self) -> bool {
        self.header().has(flag::TRUNCATED | flag::OMITTED)
    }

    /// Whether this record ends a span that returned `Err`, if the span's probe records errors.
    #[inline]
    #[must_use]
    pub fn failed(&self) -> bool {
        self.header().has(flag::FAILED)
    }

    /// Whether this record ends an async span whose future was dropped before it finished.
    /// `tracing` does not report that, so this is false for its spans.
    #[inline]
    #[must_use]
    pub fn cancelled(&self) -> bool {
        self.header().has(flag::CANCELLED)
    }

    /// Whether this record ends a span that was unwound by a panic.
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

    /// The encoded payload. For an OCaml program's custom event, the bytes that its encoder wrote.
    #[inline]
    #[must_use]
    pub fn bytes(&self) -> &'a [u8] {
        bytes_in(self.payload_words(), self.header(), self.header().ty()).unwrap_or_default()
    }

    /// Decodes the record as `T`: an `#[events]` module's `Tag`, or one event type. Returns `None`
    /// if the record belongs to another event.
    ///
    /// # Errors
    ///
    /// Fails if the name matches but the payload does not. The error names the event and the field.
    #[inline(always)]
    pub fn decode<T: Tag>(&self) -> Result<Option<T::Of<'a>>, DecodeError> {
        T::decode(self)
    }

    /// Decodes the payload if its type has the same name as `P`, whatever the event's name.
    ///
    /// # Errors
    ///
    /// Fails if the types have the same name but do not match.
    #[inline]
    pub fn payload<P: EventPayload>(&self) -> Result<Option<P::Of<'a>>, DecodeError> {
        if self.carries_payload() { self.read_as::<P>(Match::TypeName) } else { Ok(None) }
    }

    /// Decodes the payload with the schema in the file. Returns [`Value::Unit`] if there is none.
    ///
    /// # Errors
    ///
    /// Fails if the payload or the schema is damaged.
    #[cfg_attr(on_demand, inline)]
    pub fn value(&self) -> Result<Value, DecodeError> {
        if let Some(buckets) = self.alloc_buckets() {
            let counts = buckets.iter().map(|&count| Value::Unsigned(count.into()));
            return Ok(Value::Sequence(counts.collect()));
        }
        let is_bare_lifecycle = self.kind() == RecordKind::Lifecycle && self.int().is_none();
        if !self.carries_payload() || self.omitted() || is_bare_lifecycle {
            return Ok(Value::Unit);
        }
        let schema = self.event.schema.as_ref().map_err(Clone::clone);
        let value = schema.and_then(|schema| schema.decode(self.bytes()));
        value.map_err(|error| error.in_event(self.name()))
    }

    #[inline]
    pub(crate) fn header(&self) -> Header {
        self.header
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

    /// The fast path: the payload, if the record has `P`'s usual type and no optional words.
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

    #[cfg_attr(on_demand, inline)]
    #[cfg_attr(not(on_demand), inline(never))]
    fn unusual_bytes(self) -> Result<&'a [u8], DecodeError> {
        let cause = "its payload was too large to record, and was left out";
        if self.omitted() {
            Err(DecodeError::custom(cause).in_event(self.name()))
        } else {
            Ok(self.bytes())
        }
    }
}

/// The payload bytes in `words`, which follow the optional words in a record of type `ty`.
#[inline(always)]
fn bytes_in(words: &[u64], header: Header, ty: u8) -> Option<&[u8]> {
    let bytes = bytes_of(words);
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

    /// Whether the payload was too large, and was left out.
    #[inline]
    pub fn omitted(&self) -> bool {
        self.header().has(flag::OMITTED)
    }

    /// For a suspend or an end, the time since its begin in this ring, which identifies that begin.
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

    /// Whether this is an end outside any poll, which has no matching begin in its ring.
    #[inline]
    pub fn is_close(&self) -> bool {
        self.header().ty() == ty::CLOSE
    }

    /// For the end of an async span, how many pairs of a begin and an end it wrote.
    #[inline]
    pub fn recorded_polls(&self) -> Option<u64> {
        self.optional(optional::POLLS)
    }

    /// For an end, how long before this record the span ended.
    #[inline]
    pub fn close_delay_ns(&self) -> u64 {
        self.optional(optional::CLOSE_DELAY).filter(|_| self.is_close()).unwrap_or(0)
    }

    /// Whether this holds fields that were added to an open span, and so is no event.
    #[inline]
    pub fn is_late_fields(&self) -> bool {
        self.header().has(optional::INSTANCE) && self.kind() == RecordKind::Custom
    }

    /// For the late fields of a sync span, when that span began, if the writer knew.
    #[inline]
    pub fn sync_span_begin_ns(&self) -> Option<u64> {
        self.time_ns()
            .checked_sub(self.optional(optional::SPAN_AGE).filter(|_| self.is_late_fields())?)
    }

    /// Whether this ends a span that one of its children outlived.
    #[inline]
    pub fn is_outlived(&self) -> bool {
        self.header().has(flag::OUTLIVED)
    }

    /// Whether this ends a span whose guard was held across an await, or a poll that was left open
    /// and really ended at an unknown earlier time.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.header().has(flag::HELD)
    }

    #[inline]
    pub fn alloc_buckets(&self) -> Option<&'a [u64]> {
        (self.header().ty() == ty::ALLOC).then(|| self.payload_words())
    }
}

impl fmt::Debug for Record<'_> {
    #[cfg_attr(on_demand, inline)]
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

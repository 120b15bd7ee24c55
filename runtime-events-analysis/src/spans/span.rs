//! One span instance.

use runtime_events::tools::Event;
use runtime_events::{Record, RecordKind, Value};

/// Fields recorded later are kept up to this many times an instance.
const MAX_FIELD_RECORDS: usize = 64;

/// Tells a span instance from the others of its process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanId(pub u64);

impl SpanId {
    /// The id of an async span follows from its instance, so any record can name it.
    pub fn of_instance(instance: u64) -> Self {
        Self(instance | 1 << 63)
    }
}

/// How a span or a poll ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// It returned `Err`.
    Failed,
    Cancelled,
    Panicked,
    /// A poll after which the async span went on.
    Suspended,
    /// It is open, or was when its thread or process ended or reading stopped.
    Unfinished,
    /// Its end was not seen, and may have been among lost records.
    Lost,
}

impl Outcome {
    #[inline]
    pub(super) fn of(end: &Record<'_>) -> Self {
        match () {
            () if end.kind() == RecordKind::Suspend => Self::Suspended,
            () if end.panicked() => Self::Panicked,
            () if end.cancelled() => Self::Cancelled,
            () if end.failed() => Self::Failed,
            () => Self::Done,
        }
    }

    /// The word for it in every output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Panicked => "panicked",
            Self::Suspended => "suspended",
            Self::Unfinished => "unfinished",
            Self::Lost => "lost",
        }
    }

    /// Whether the end was seen, so that the duration is true and not a lower bound.
    pub fn is_measured(self) -> bool {
        !matches!(self, Self::Unfinished | Self::Lost)
    }
}

/// A span instance, or one poll of an async one. A poll has the id of its span.
#[derive(Clone)]
pub struct Span {
    pub event: &'static Event,
    pub id: SpanId,
    /// The span that it began in, or that the program named as its parent.
    pub parent: Option<SpanId>,
    pub begin_ns: u64,
    /// Where the outcome is not measured, the last time at which it is known to have been open.
    pub end_ns: u64,
    /// The time in which it was its thread's innermost span, gaps left out.
    pub self_ns: u64,
    /// What it adds to the total of its name: recursion is counted once.
    pub total_ns: u64,
    pub allocated_bytes: Option<u64>,
    pub outcome: Outcome,
    /// Loss touched it: self time, fields or parent may be missing.
    pub partial: bool,
    /// It ended while a span that began in it was open: its guard was dropped out of order.
    pub outlived: bool,
    /// Set on an async span and on its polls.
    pub task: Option<Task>,
    pub(super) detail: Option<Box<Detail>>,
}

/// The figures of an async span, or of one poll.
#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    pub instance: u64,
    /// The time inside polls.
    pub busy_ns: u64,
    pub polls: u64,
    /// The time from wakes to polls, where the program records it.
    pub scheduled_ns: Option<u64>,
}

/// What most spans lack, kept out of line.
#[derive(Clone, Default)]
pub(super) struct Detail {
    fields: Vec<Value>,
}

impl Span {
    #[inline]
    pub(super) fn open(event: &'static Event, id: SpanId, begin_ns: u64) -> Self {
        Self {
            event,
            id,
            parent: None,
            begin_ns,
            end_ns: begin_ns,
            self_ns: 0,
            total_ns: 0,
            allocated_bytes: None,
            outcome: Outcome::Unfinished,
            partial: false,
            outlived: false,
            task: None,
            detail: None,
        }
    }

    pub fn name(&self) -> &'static str {
        self.event.name()
    }

    /// For an async span, its wall time.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.begin_ns)
    }

    /// The payload of its begin, then those recorded later. Empty unless the sink asks for detail.
    pub fn fields(&self) -> &[Value] {
        self.detail.as_ref().map_or(&[], |detail| &detail.fields)
    }

    pub(super) fn add_fields(&mut self, record: &Record<'_>) {
        if record.has_payload() && self.fields().len() < MAX_FIELD_RECORDS {
            match record.value() {
                Ok(value) => self.detail.get_or_insert_default().fields.push(value),
                Err(_) => self.partial = true,
            }
        }
    }
}

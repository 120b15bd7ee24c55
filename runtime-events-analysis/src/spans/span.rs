//! One span instance, as the engine emits it.

use std::rc::Rc;

use runtime_events::tools::{Incident, KeptStep, Thread};
use runtime_events::{Record, RecordKind, Value};
use serde::Serialize;

use super::fields::{Fields, SHORT_BYTES};
use super::slots::Slot;
use crate::rows::SpanEvent;

/// Identifies a span instance within its process, for one reading of the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct SpanId(#[doc(hidden)] pub u64);

impl SpanId {
    /// The id of the async span whose records have this [`Record::instance`].
    #[inline]
    pub fn of_instance(instance: u64) -> Self {
        Self(instance | 1 << 63)
    }

    pub(crate) fn instance(self) -> Option<u64> {
        self.0.checked_sub(1 << 63)
    }
}

/// How a span ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The span ended normally.
    Done,
    /// The function returned `Err`.
    Failed,
    /// The future was dropped before it finished.
    Cancelled,
    /// A panic unwound through the span.
    Panicked,
    /// Only for a poll: the future returned `Pending`.
    #[doc(hidden)]
    Suspended,
    /// The span was still open when its thread or process ended, or when reading stopped.
    Unfinished,
    /// The end was not seen, and may have been among lost records.
    Lost,
}

impl Outcome {
    #[inline(always)]
    pub(super) fn of(end: &Record<'_>) -> Self {
        match () {
            () if end.kind() == RecordKind::Suspend => Self::Suspended,
            () if end.panicked() => Self::Panicked,
            () if end.cancelled() => Self::Cancelled,
            () if end.failed() => Self::Failed,
            () => Self::Done,
        }
    }

    pub(crate) fn of_step(step: &KeptStep) -> Self {
        match () {
            () if step.panicked() => Self::Panicked,
            () if step.cancelled() => Self::Cancelled,
            () if step.failed() => Self::Failed,
            () => Self::Done,
        }
    }

    /// The variant's name in lower case, as in JSON.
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

    /// Whether the end was seen. Otherwise the span's duration is only a lower bound.
    #[inline]
    pub fn is_measured(self) -> bool {
        !matches!(self, Self::Unfinished | Self::Lost)
    }
}

/// A span instance, or one poll of an async span. A poll has the id of its span.
#[derive(Clone)]
pub struct Span {
    pub event: SpanEvent,
    pub id: SpanId,
    /// The span that this one began in, or that the program named as its parent.
    pub parent: Option<SpanId>,
    pub begin_ns: u64,
    /// If the end was not seen, the last time at which the span is known to have been open.
    pub end_ns: u64,
    /// The time for which this was its thread's innermost span, not counting gaps.
    pub self_ns: u64,
    /// The part that other instances of its name count, because of recursion.
    pub(super) repeated: Amount,
    pub allocated_bytes: Option<u64>,
    pub outcome: Outcome,
    /// Some of its records were lost, so self time, fields or parent may be missing.
    pub partial: bool,
    /// The span ended before a span that began inside it: its guard was dropped out of order.
    pub ended_before_child: bool,
    /// A child ended after this span.
    pub is_outlived: bool,
    /// This span's guard was held across an await. A poll with this mark was left open on its
    /// thread, and really ended at an unknown earlier time.
    pub was_held: bool,
    /// A descendant that runs elsewhere, or whose guard was held. `tracing` closes this span only
    /// after that one, so if this span is unfinished, it may really have ended.
    pub kept_open_by: Option<SpanEvent>,
    /// How many spans were open on its thread when this sync span or poll began.
    pub depth: u32,
    /// Set on an async span and on its polls.
    pub async_info: Option<AsyncInfo>,
    /// The slot of a sync span or a poll, while it is on its thread's stack.
    pub(crate) slot: Slot,
    /// Boxed, because most spans have no fields.
    pub(super) fields: Option<Box<Fields>>,
}

/// What only an async span or a poll has.
#[derive(Clone, Copy, Debug, Default)]
pub struct AsyncInfo {
    pub instance: u64,
    /// The time inside polls.
    pub(crate) busy_ns: u64,
    pub(super) is_busy_time_unknown: bool,
    /// The part of `busy_ns` that other instances of its name count, because of recursion.
    pub(super) repeated_busy_ns: u64,
    /// The number of recorded polls, which for a `tracing` span includes its other entries.
    pub(crate) polls: u64,
    /// The time from wakes to polls, if the program records it.
    pub scheduled_ns: Option<u64>,
    /// The slot of the whole async span, which its polls share.
    pub(crate) slot: Slot,
}

/// An incident of a history, with its events as rows.
pub struct KeptIncident {
    pub incident: Incident,
    /// One for each of its steps.
    pub spans: Vec<KeptSpan>,
    /// One for each frame around it, and for each of its culprit's.
    pub around: Vec<SpanEvent>,
    pub culprit: Vec<SpanEvent>,
    pub short_call: Option<SpanEvent>,
    /// Whether no ring has lost a record since it began, so that it tells nothing new.
    pub is_whole_in_rings: bool,
}

pub struct KeptSpan {
    pub thread: Rc<Thread>,
    pub span: Span,
    /// False if the sink has had this instance already, from the rings or in another incident.
    pub is_new: bool,
}

/// Time and allocated bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub ns: u64,
    pub bytes: u64,
}

impl Amount {
    pub const ALL: Self = Self { ns: u64::MAX, bytes: u64::MAX };

    #[inline]
    pub fn plus(self, more: Self) -> Self {
        Self { ns: self.ns.saturating_add(more.ns), bytes: self.bytes.saturating_add(more.bytes) }
    }

    pub fn since(self, then: Self) -> Self {
        Self { ns: self.ns.saturating_sub(then.ns), bytes: self.bytes.saturating_sub(then.bytes) }
    }
}

impl Span {
    #[inline(always)]
    pub(super) fn open(event: SpanEvent, id: SpanId, begin_ns: u64) -> Self {
        Self {
            event,
            id,
            parent: None,
            begin_ns,
            end_ns: begin_ns,
            self_ns: 0,
            repeated: Amount::default(),
            allocated_bytes: None,
            outcome: Outcome::Unfinished,
            partial: false,
            ended_before_child: false,
            is_outlived: false,
            was_held: false,
            kept_open_by: None,
            depth: 0,
            async_info: None,
            slot: Slot::default(),
            fields: None,
        }
    }

    #[inline(always)]
    pub(super) fn on_stack(
        event: SpanEvent,
        (id, slot): (SpanId, Slot),
        begin_ns: u64,
        instance: Option<u64>,
    ) -> Self {
        let poll = |instance| AsyncInfo { instance, polls: 1, ..AsyncInfo::default() };
        Self { async_info: instance.map(poll), slot, ..Self::open(event, id, begin_ns) }
    }

    /// The recorded name. Reports show [`SpanEvent::label`].
    pub fn name(&self) -> &str {
        self.event.name()
    }

    /// Whether this is an async span or one of its polls.
    #[inline]
    pub fn is_async(&self) -> bool {
        self.async_info.is_some()
    }

    /// The slot of the whole async span. For a sync span, it identifies none.
    #[inline]
    pub(crate) fn async_slot(&self) -> Slot {
        self.async_info.map_or_else(Slot::default, |info| info.slot)
    }

    /// For an async span, this is wall time: it includes the time between polls.
    #[inline]
    pub fn duration_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.begin_ns)
    }

    /// The time inside an async span's polls, if that is known.
    #[inline]
    pub fn busy_ns(&self) -> Option<u64> {
        self.async_info.filter(|info| !info.is_busy_time_unknown).map(|info| info.busy_ns)
    }

    /// How often an async span was polled, if that is known.
    #[inline]
    pub fn polls(&self) -> Option<u64> {
        self.async_info.filter(|_| !self.event.is_tracing_span()).map(|info| info.polls)
    }

    /// What this instance adds to the time of its name. Recursive calls count once.
    #[inline]
    pub fn total_ns(&self) -> u64 {
        self.duration_ns().saturating_sub(self.repeated.ns)
    }

    /// Like [`Self::total_ns`], for the time inside polls.
    #[inline]
    pub fn total_busy_ns(&self) -> Option<u64> {
        Some(self.busy_ns()?.saturating_sub(self.async_info?.repeated_busy_ns))
    }

    /// Like [`Self::total_ns`], for allocated bytes.
    #[inline]
    pub fn total_bytes(&self) -> Option<u64> {
        self.allocated_bytes.map(|bytes| bytes.saturating_sub(self.repeated.bytes))
    }

    /// The payload of the begin, then those recorded later. Empty unless the sink needs fields.
    pub fn fields(&self) -> &[Value] {
        self.fields.as_ref().map_or(&[], |fields| &fields.payloads)
    }

    /// Roughly the memory that the fields take.
    pub fn field_bytes(&self) -> usize {
        self.fields.as_ref().map_or(0, |fields| fields.bytes)
    }

    /// The fields, if they are large enough to be shortened.
    pub(super) fn large_fields(&mut self) -> Option<&mut Fields> {
        self.fields.as_deref_mut().filter(|fields| fields.bytes > SHORT_BYTES)
    }

    /// Puts the fields that the history has kept before any that were read from the rings.
    pub(crate) fn add_earlier_fields(&mut self, earlier: Vec<Value>) -> usize {
        let later = self.fields.take().map(|fields| fields.payloads).unwrap_or_default();
        let payloads = earlier.into_iter().chain(later);
        payloads.map(|value| self.fields.get_or_insert_default().push(value)).sum()
    }

    /// Returns the memory that this added, or 0 if the fields are still small.
    pub(super) fn add_fields(&mut self, record: &Record<'_>) -> usize {
        if record.has_payload() {
            match record.value() {
                Ok(value) => return self.fields.get_or_insert_default().push(value),
                Err(_) => self.partial = true,
            }
        }
        0
    }
}

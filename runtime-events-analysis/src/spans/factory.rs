//! Gives each new span its id and slot, and holds what the spans of all threads share.

use std::collections::HashMap;

use runtime_events::tools::{KeptFields, KeptStep, Thread};

use super::limits::Overflow;
use super::recursion::Links;
use super::slots::{Slot, SlotPool};
use super::span::{Span, SpanId};
use crate::collections::DenseMap;
use crate::rows::{Rows, SpanEvent};

#[derive(Default)]
pub(super) struct SpanFactory {
    pub rows: Rows,
    last_id: u64,
    pub slots: SlotPool,
    pub links: Links,
    /// The size of the large fields that were read since open spans were last checked.
    pub large_field_bytes: usize,
    pub overflow: Overflow,
    /// The rows that have had a guard held across an await, by event key.
    pub held: DenseMap<usize, SpanEvent>,
    /// A span whose end has just been read, although not all of its polls have.
    pub incomplete: Option<u64>,
    /// By process and identity, the fields of slow spans whose begins the rings may have lost.
    pub kept_fields: HashMap<(usize, (u64, u64)), Vec<KeptFields>>,
}

impl SpanFactory {
    pub fn new(is_endless: bool) -> Self {
        Self { rows: Rows::new(is_endless), ..Self::default() }
    }

    pub fn next_id(&mut self) -> SpanId {
        self.last_id += 1;
        SpanId(self.last_id)
    }

    /// A span for a thread's stack, or a poll if there is an `instance`.
    pub fn open(&mut self, event: SpanEvent, begin_ns: u64, instance: Option<u64>) -> Span {
        let identity = self.identify(instance);
        Span::on_stack(event, identity, begin_ns, instance)
    }

    #[inline(always)]
    pub fn identify(&mut self, instance: Option<u64>) -> (SpanId, Slot) {
        self.last_id += u64::from(instance.is_none());
        (instance.map_or(SpanId(self.last_id), SpanId::of_instance), self.slots.acquire())
    }

    /// Gives a span that has ended the fields that were lost with its begin, if they were kept.
    #[cold]
    pub fn restore_fields(&mut self, thread: &Thread, span: &mut Span) {
        let instance = span.async_info.map(|info| info.instance);
        let key = (thread.process, KeptStep::identity_of(span.begin_ns, instance, thread.tid));
        if let Some(fields) = self.kept_fields.remove(&key) {
            span.add_earlier_fields(fields.iter().filter_map(KeptFields::value).collect());
        }
    }
}

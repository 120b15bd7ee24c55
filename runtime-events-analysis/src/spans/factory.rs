//! Gives each new span its id and slot, and holds what the spans of all threads share.

use super::limits::Overflow;
use super::recursion::Links;
use super::slots::SlotPool;
use super::span::{AsyncInfo, Span, SpanId};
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
}

impl SpanFactory {
    pub fn new(is_endless: bool) -> Self {
        Self { rows: Rows::new(is_endless), ..Self::default() }
    }

    /// A span for a thread's stack, or a poll if there is an `instance`.
    #[inline(always)]
    pub fn open(&mut self, event: SpanEvent, begin_ns: u64, instance: Option<u64>) -> Span {
        self.last_id += u64::from(instance.is_none());
        let id = instance.map_or(SpanId(self.last_id), SpanId::of_instance);
        let poll = |instance| AsyncInfo { instance, polls: 1, ..AsyncInfo::default() };
        let slot = self.slots.acquire();
        Span { async_info: instance.map(poll), slot, ..Span::open(event, id, begin_ns) }
    }
}

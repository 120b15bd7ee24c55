//! Gives each new span its event, id and slot, and holds what the spans of all threads share.

use std::rc::Rc;
use std::sync::Arc;

use runtime_events::tools::Event;

use super::limits::Overflow;
use super::recursion::Links;
use super::slots::SlotPool;
use super::span::{AsyncInfo, Span, SpanEvent, SpanId};

/// How many names an endless run keeps. Spans of later names are all called [`OTHER_NAMES`].
const MAX_NAMES: usize = 1 << 14;
const OTHER_NAMES: &str = "(other)";

#[derive(Default)]
pub(super) struct SpanFactory {
    /// By event key. Holding an event keeps the reader from reusing its key for another name.
    events: Vec<Option<SpanEvent>>,
    names_left: usize,
    last_id: u64,
    pub slots: SlotPool,
    pub links: Links,
    /// The size of the large fields that were read since open spans were last checked.
    pub large_field_bytes: usize,
    pub overflow: Overflow,
}

impl SpanFactory {
    pub fn new(is_endless: bool) -> Self {
        let names_left = if is_endless { MAX_NAMES } else { usize::MAX };
        Self { names_left, ..Self::default() }
    }

    /// A span for a thread's stack, or a poll if there is an `instance`.
    #[inline(always)]
    pub fn open(&mut self, event: &Arc<Event>, begin_ns: u64, instance: Option<u64>) -> Span {
        self.last_id += u64::from(instance.is_none());
        let id = instance.map_or(SpanId(self.last_id), SpanId::of_instance);
        let poll = |instance| AsyncInfo { instance, polls: 1, ..AsyncInfo::default() };
        let (event, slot) = (self.event(event), self.slots.acquire());
        Span { async_info: instance.map(poll), slot, ..Span::open(event, id, begin_ns) }
    }

    #[inline]
    pub fn event(&mut self, event: &Arc<Event>) -> SpanEvent {
        self.events.get(event.key()).cloned().flatten().unwrap_or_else(|| self.add_event(event))
    }

    #[cold]
    fn add_event(&mut self, event: &Arc<Event>) -> SpanEvent {
        self.events.resize(self.events.len().max(event.key() + 1), None);
        let kept = match self.names_left {
            0 => Arc::new(event.placeholder(OTHER_NAMES)),
            _ => Arc::clone(event),
        };
        self.names_left = self.names_left.saturating_sub(1);
        self.events[event.key()].insert(SpanEvent(Rc::new((kept.key(), kept)))).clone()
    }
}

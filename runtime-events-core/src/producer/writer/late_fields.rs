//! Writes the fields that are added to a span after its begin.

use super::current;
use super::events::{fill, payload_parts};
use super::span::SpanGuard;
use super::thread::this_thread;
use crate::format::file::word;
use crate::format::record::{Header, optional, ty};
use crate::payload::Encoded;
use crate::producer::file::catalog::EventId;
use crate::producer::file::history::NoteId;

/// The open span that late fields are for. If it is too deep for the ring's stack, both numbers are
/// 0, and readers use their own stack.
#[derive(Clone, Copy)]
pub struct Target {
    /// 0 for a sync span.
    instance: u64,
    /// Identifies a sync span or a poll on this thread.
    begin_ns: u64,
    /// The note of an async span that `begin_ns` does not identify.
    note: NoteId,
}

impl Target {
    /// The innermost span or poll that this thread is recording.
    #[inline(never)]
    pub fn innermost() -> Option<Self> {
        let writer = &this_thread().writer;
        if writer.has_hidden_spans() {
            return Some(Self::of_instance(0, NoteId::NONE));
        }
        writer.open_frames().next_back().map(|(label, begin_ns)| Self {
            instance: label.instance(),
            begin_ns,
            note: NoteId::NONE,
        })
    }

    /// The guard's span, if that is being recorded.
    #[inline]
    pub fn of(guard: &SpanGuard) -> Option<Self> {
        let is_recorded = current::IS_COMPILED_IN && !current::is_from_parent(guard.begin_ns);
        is_recorded.then_some(Self { instance: 0, begin_ns: guard.begin_ns, note: NoteId::NONE })
    }

    pub(crate) fn of_instance(instance: u64, note: NoteId) -> Self {
        Self { instance, begin_ns: 0, note }
    }

    /// Adds an event's payload to the span's fields, in the history alone.
    #[cfg(feature = "tracing")]
    #[cold]
    pub(crate) fn keep(self, event: EventId, payload: Encoded<'_>) {
        let (thread, (description, words)) = (this_thread(), payload_parts(payload));
        let header = Header::new(ty::EXTENDED_CUSTOM, event.0).with(description);
        thread.with_busy_mark(|| {
            let lane = thread.history.lane().filter(|_| event != EventId::REFUSED)?;
            lane.add_fields(
                (self.instance, self.note, self.begin_ns),
                (header, words),
                thread.peek_ns(),
            );
            Some(())
        });
    }

    #[inline(never)]
    pub(crate) fn add(self, event: EventId, fields: Encoded<'_>) {
        if event == EventId::REFUSED {
            return current::count(word::DROPPED_NO_EVENT, 1);
        }
        let (description, fields) = payload_parts(fields);
        let has_age = self.instance == 0 && self.begin_ns != 0;
        let bits = description | optional::INSTANCE | if has_age { optional::SPAN_AGE } else { 0 };
        let header = Header::new(ty::EXTENDED_CUSTOM, event.0).with(bits);
        let thread = this_thread();
        if let Some(open) = thread.open(header.payload_index() + fields.len(), 1) {
            if let Some(lane) = thread.history.lane() {
                let span = (self.instance, self.note, self.begin_ns);
                lane.add_fields(span, (header, fields), open.time_ns);
            }
            let words = [self.instance, open.time_ns.saturating_sub(self.begin_ns)];
            fill(open, header, &words[..=has_age.into()], fields);
        }
    }
}

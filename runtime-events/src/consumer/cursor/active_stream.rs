//! The stream that a cursor is reading, held where the fast path reaches it without a look-up.

use std::mem;

use super::event::EventTable;
use super::item::Thread;
use super::record::Record;
use super::sources::Sources;
use super::stream::{Peeked, Stream};

/// A stream and its process's events. Until they are put back, the sources have empty ones in
/// their places, and must not be read from.
pub(crate) struct InHand {
    stream: Stream,
    events: EventTable,
}

impl InHand {
    pub(crate) fn take(sources: &mut Sources, index: usize) -> Self {
        let place = &mut sources.streams[index];
        let thread =
            Thread { name: String::new(), info: place.thread.info.clone(), ..place.thread };
        let stream = mem::replace(place, Stream::new(thread, None));
        let events = mem::take(&mut sources.processes[stream.thread.process].events);
        Self { stream, events }
    }

    pub(crate) fn put_back(self, sources: &mut Sources) {
        let (ring, process) = (self.stream.thread.ring, self.stream.thread.process);
        sources.processes[process].events = self.events;
        sources.streams[ring] = self.stream;
    }

    #[inline(always)]
    pub(crate) fn peek(&self) -> Option<Peeked> {
        self.stream.peek(&self.events)
    }

    #[inline(always)]
    pub(crate) fn take_peeked(&mut self, peeked: Peeked) -> Option<Record<'_>> {
        self.stream.take_peeked(peeked, &self.events)
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.stream.is_drained()
    }
}

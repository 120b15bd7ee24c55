//! The stream that a cursor is reading, moved to where the fast path needs no look-up.

use std::mem;

use crate::consumer::process::item_stream::{ItemStream, Peeked};
use crate::consumer::reader::open_files::Reader;
use crate::model::{EventTable, Record, Thread};

/// A stream and its process's events. Until `put_back`, the reader holds empty placeholders for
/// both, and must not be read from.
pub(crate) struct ActiveStream {
    stream: ItemStream,
    events: EventTable,
}

impl ActiveStream {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn take(reader: &mut Reader, index: usize) -> Self {
        let slot = &mut reader.streams[index];
        let thread = Thread { name: String::new(), info: slot.thread.info.clone(), ..slot.thread };
        let stream = mem::replace(slot, ItemStream::new(thread, None));
        let events = mem::take(&mut reader.processes[stream.thread.process].events);
        Self { stream, events }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn put_back(self, reader: &mut Reader) {
        let (ring, process) = (self.stream.thread.ring, self.stream.thread.process);
        reader.processes[process].events = self.events;
        reader.streams[ring] = self.stream;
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

//! The stream that a cursor is reading, moved to where the fast path needs no look-up.

use std::mem;

use crate::consumer::process::item_stream::{ItemStream, Peeked};
use crate::consumer::reader::open_files::OpenFiles;
use crate::model::{EventTable, Record, Thread};

/// A stream and its process's events. Until `put_back`, `OpenFiles` holds empty placeholders for
/// both, and must not be read from.
pub(crate) struct ActiveStream {
    stream: ItemStream,
    events: EventTable,
}

impl ActiveStream {
    pub(crate) fn take(files: &mut OpenFiles, index: usize) -> Self {
        let place = &mut files.streams[index];
        let thread =
            Thread { name: String::new(), info: place.thread.info.clone(), ..place.thread };
        let stream = mem::replace(place, ItemStream::new(thread, None));
        let events = mem::take(&mut files.processes[stream.thread.process].events);
        Self { stream, events }
    }

    pub(crate) fn put_back(self, files: &mut OpenFiles) {
        let (ring, process) = (self.stream.thread.ring, self.stream.thread.process);
        files.processes[process].events = self.events;
        files.streams[ring] = self.stream;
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

//! One pass over all that a cursor can read now.

use std::ops::ControlFlow::{Break, Continue};

use runtime_events::tools::Reader;
use runtime_events::{Cursor, Error};

use crate::spans::{Engine, ItemSink, SpanSink};

/// Items in one step. This bounds the spans that an iterator holds ahead of its caller.
const STEP_ITEMS: usize = 4096;

pub(super) struct Pass<S> {
    pub reader: Reader,
    pub engine: Engine<S, Error>,
    /// Until the first step, the error that the cursor still had to report, if any.
    start: Option<Result<(), Error>>,
}

impl<S: SpanSink<Error>> Pass<S> {
    pub fn new(cursor: Cursor, sink: S) -> Self {
        let (reader, start) = cursor.into_reader();
        Self { reader, engine: Engine::new(sink, false), start: Some(start) }
    }

    /// Reads some items, and returns whether the pass is complete.
    pub fn step(&mut self) -> Result<bool, Error> {
        if let Some(start) = self.start.take() {
            start?;
            self.reader.copy_ahead()?;
        }
        let (mut items, mut delivered) = (0, Ok(()));
        self.reader.poll(Engine::<S, Error>::ORDER, |item| {
            items += 1;
            delivered = self.engine.item(&item);
            if delivered.is_ok() && items < STEP_ITEMS { Continue(()) } else { Break(()) }
        })?;
        delivered?;
        if items == STEP_ITEMS {
            return Ok(false);
        }
        self.engine.caught_up()?;
        for process in 0..self.reader.processes().len() {
            self.engine.opened(process, &mut self.reader)?;
            self.engine.closed(process, &mut self.reader)?;
        }
        Ok(true)
    }
}

//! Reads a [`Cursor`] through the span engine.

mod instances;

use std::ops::ControlFlow::{Break, Continue};

use runtime_events::tools::Reader;
use runtime_events::{Cursor, Error};

pub use self::instances::{SpanInstance, Spans, spans};
use crate::spans::{Engine, SpanSink};

/// Items in one step. This bounds the spans that an iterator holds ahead of its caller.
const STEP_ITEMS: usize = 4096;

/// Keeps other crates from implementing [`Analysis`]: they cannot name this trait.
pub trait Sealed {}

/// An analysis that [`analyze`] can run, or a tuple of two or three. Tuples may be nested.
///
/// This trait is sealed. To write an analysis of your own, use [`spans()`].
pub trait Analysis: Sealed + SpanSink<Error> {
    /// What the analysis finds. For a tuple, a tuple of reports.
    type Report;

    #[doc(hidden)]
    fn finish(self, reader: &Reader) -> Self::Report;
}

/// Reads all that `cursor` can read now, in one pass, and returns the report of `analysis`.
///
/// It does not wait for a running process to write more. Lost records are no error: the reports
/// mark what they affect as `partial`.
///
/// # Errors
///
/// Fails if a file has been truncated or cannot be read.
pub fn analyze<A: Analysis>(cursor: Cursor, mut analysis: A) -> Result<A::Report, Error> {
    let mut pass = Pass::new(cursor, &mut analysis);
    while !pass.step()? {}
    let cursor = pass.cursor;
    Ok(analysis.finish(cursor.reader()))
}

impl<A: Analysis, B: Analysis> Sealed for (A, B) {}

impl<A: Analysis, B: Analysis> Analysis for (A, B) {
    type Report = (A::Report, B::Report);

    fn finish(self, reader: &Reader) -> Self::Report {
        (self.0.finish(reader), self.1.finish(reader))
    }
}

impl<A: Analysis, B: Analysis, C: Analysis> Sealed for (A, B, C) {}

impl<A: Analysis, B: Analysis, C: Analysis> Analysis for (A, B, C) {
    type Report = (A::Report, B::Report, C::Report);

    fn finish(self, reader: &Reader) -> Self::Report {
        (self.0.finish(reader), self.1.finish(reader), self.2.finish(reader))
    }
}

struct Pass<S> {
    pub cursor: Cursor,
    pub engine: Engine<S, Error>,
    has_started: bool,
}

impl<S: SpanSink<Error>> Pass<S> {
    pub fn new(cursor: Cursor, sink: S) -> Self {
        Self { cursor, engine: Engine::new(sink, false), has_started: false }
    }

    /// Reads some items, and returns whether the pass is complete.
    pub fn step(&mut self) -> Result<bool, Error> {
        if !std::mem::replace(&mut self.has_started, true) {
            self.cursor.reader_mut().copy_ahead()?;
            self.engine.prepare(self.cursor.reader_mut())?;
        }
        let (mut items, mut delivered) = (0, Ok(()));
        self.cursor.poll_items(Engine::<S, Error>::ORDER, |item| {
            items += 1;
            delivered = match Engine::<S, Error>::of_ocaml(&item) {
                Some(record) => self.engine.ocaml_record(record, &mut |_| true),
                None => self.engine.item(&item),
            };
            if delivered.is_ok() && items < STEP_ITEMS { Continue(()) } else { Break(()) }
        })?;
        delivered?;
        if items == STEP_ITEMS {
            return Ok(false);
        }
        self.engine.caught_up()?;
        let reader = self.cursor.reader_mut();
        for process in 0..reader.processes().len() {
            self.engine.opened(process, reader)?;
            self.engine.closed(process, reader)?;
        }
        Ok(true)
    }
}
